/* Order statistics, and Student's distribution. */
#ifndef KZOO_ESTIMATES_H
#define KZOO_ESTIMATES_H

/* The value that sorting would put at `rank`. It reorders the values. */
double kz_select_rank(double *values, int count, int rank);

/* The chance that Student's t exceeds `t`, which is not negative. */
double kz_student_tail(double t, int freedom);

/* The t that is exceeded with that chance. */
double kz_student_quantile(double tail, int freedom);

#endif

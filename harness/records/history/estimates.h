/* Order statistics, and Student's distribution. */
#ifndef KZOO_ESTIMATES_H
#define KZOO_ESTIMATES_H

/* For Gaussian noise, the standard deviation over the median of the absolute deviations. */
#define KZ_DEVIATIONS_PER_MEDIAN 1.4826

/* The value that sorting would put at `rank`. It reorders the values. */
double kz_select_rank(double *values, int count, int rank);

/* The chance that Student's t exceeds `t`, which is not negative. */
double kz_student_tail(double t, int freedom);

/* The t that is exceeded with that chance. */
double kz_student_quantile(double tail, int freedom);

/* Fisher's exact test: the chance that `drawn` of `total` things, of which `marked` are marked,
 * include at least `hits` marked ones. */
double kz_fisher_tail(int hits, int drawn, int marked, int total);

#endif

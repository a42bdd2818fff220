/* The median and its confidence interval, with no assumption about the distribution. */
#ifndef KZOO_STATISTICS_H
#define KZOO_STATISTICS_H

#include <kzoo/result.h>

/* Fewer than six samples have no 95% interval. */
enum { KZ_MIN_SAMPLES = 6 };

typedef struct {
    double median, low, high;
} kz_summary;

/* The interval lies between the two order statistics that hold the true median with a probability
 * of at least 95%. Below KZ_MIN_SAMPLES it is the whole range. */
kz_summary kz_summarize(const float *samples, int count);

/* How many of the sorted samples lie beyond each end of that interval. */
int kz_droppable(int count);

/* Two times within 1% + 0.5 us of each other. */
bool kz_is_tie(double a_us, double b_us);

#endif

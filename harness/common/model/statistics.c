#include "model/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static int ascending(const void *a, const void *b) {
    float left = *(const float *)a, right = *(const float *)b;
    return (left > right) - (left < right);
}

/* The number of samples below the true median is binomial, and its lower tail may hold 2.5%.
 * 2^-KZ_MAX_SAMPLES is still a normal double. */
int kz_droppable(int count) {
    double term = ldexp(1, -count), tail = term;
    int dropped = 0;
    for (;; dropped++) {
        term *= (double)(count - dropped) / (dropped + 1);
        tail += term;
        if (tail > 0.025)
            return dropped;
    }
}

kz_summary kz_summarize(const float *samples, int count) {
    if (count == 0)
        return (kz_summary){NAN, NAN, NAN};
    float sorted[KZ_MAX_SAMPLES];
    memcpy(sorted, samples, (size_t)count * sizeof *sorted);
    qsort(sorted, (size_t)count, sizeof *sorted, ascending);
    int dropped = kz_droppable(count);
    return (kz_summary){((double)sorted[(count - 1) / 2] + sorted[count / 2]) / 2, sorted[dropped],
                        sorted[count - 1 - dropped]};
}

bool kz_is_tie(double a_us, double b_us) {
    return fabs(a_us - b_us) <= 0.01 * fmin(a_us, b_us) + 0.5;
}

/* The ratio of two times, each from one or more runs, with an interval that allows for the noise
 * between runs. A run's own interval knows nothing of that, and is often far narrower. */
#ifndef KZOO_RATIO_H
#define KZOO_RATIO_H

enum { KZ_MAX_REPEATS = 64 };

typedef struct {
    int count;
    double logs[KZ_MAX_REPEATS]; /* of each run's median */
    double within;               /* the sum of their variances, by their own intervals */
} kz_repeats;

/* What is known of the noise between runs beforehand, and how many runs that is worth. */
typedef struct {
    double deviation;
    int freedom;
} kz_prior_noise;

/* For a case without a history. */
extern const kz_prior_noise kz_gpu_noise, kz_cpu_noise;

typedef struct {
    double ratio, low, high;
} kz_ratio;

/* A run past the limit is dropped. */
void kz_add_repeat(kz_repeats *repeats, double median_us, double low_us, double high_us);

/* The runs' trimmed mean. */
double kz_typical_us(const kz_repeats *repeats);

/* B over A. The intervals of that many cases all hold, together, with a chance of 99%. */
kz_ratio kz_estimate_ratio(const kz_repeats *a, const kz_repeats *b, kz_prior_noise prior,
                           int cases);

#endif

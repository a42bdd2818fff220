/* Every value comes from plain IEEE operations, so that it is the same on every machine. */
#include "spectra.h"

#include <math.h>

enum {
    SLOW,
    FAST,
    GAUSSIAN,
    LOWRANK,
    REPEATED,
    ZERO,
    CLOSE,
    DIAGONAL,
    COUNTING,
    WITH_NAN,
    WITH_INF,
    SPIKED,
    HIDDEN,
    CLUSTERED,
    RANDOM
};

const char *const kz_svd_spectra[] = {
    "slow",     "fast", "gaussian", "lowrank", "repeated", "zero",      "close",  "diagonal",
    "counting", "nan",  "inf",      "spiked",  "hidden",   "clustered", "random", NULL};

bool kz_svd_is_finite(const kz_case *c) {
    return !kz_is(c, "spectrum", "nan") && !kz_is(c, "spectrum", "inf");
}

/* The ratio that falls to 1e-6 in so many steps, by bisection. */
static double geometric_ratio(int64_t steps) {
    double low = 0, high = 1;
    for (int halving = 0; halving < 60; halving++) {
        double middle = (low + high) / 2, power = 1;
        for (int64_t step = 0; step < steps; step++)
            power *= middle;
        *(power < 1e-6 ? &low : &high) = middle;
    }
    return high;
}

/* Up to four stretches, each level or sloping, with a step down between them. They tend to end near
 * the start, near k or near the last vector, and the steps tend to be about the tolerance. */
static void draw_values(const kz_case *c, int64_t index, int64_t rank, double *sigma) {
    enum { STRETCHES = 4, WORDS = 5 };
    uint32_t words[STRETCHES][WORDS];
    kz_random_words(c->seed, "spectrum", index * STRETCHES * WORDS, STRETCHES * WORDS, words[0]);
    int64_t k = kz_integer(c, "k"), first = 0;
    double level = 1, tolerance = kz_real(c, "tolerance");
    for (int s = 0; s < STRETCHES && first < rank; s++) {
        const uint32_t *w = words[s];
        double fraction = w[0] * 0x1p-32;
        const int64_t ends[] = {1 + w[1] % 3,      k - 1 + w[1] % 3, 1 + w[1] % k,
                                k + 15 + w[1] % 3, 1 + w[1] % rank,  rank};
        const double slopes[] = {0, 0, 1e-4, tolerance / 4, fraction, 0.999};
        const double steps[] = {1 / (1 + tolerance * (1 + fraction)),
                                1 / (1 + tolerance * (1 + 4 * fraction)),
                                1 / (1 + tolerance * fraction),
                                fraction,
                                1e-3 * fraction,
                                s > 0 ? 0 : 0.7};
        int64_t end = s + 1 == STRETCHES ? rank : ends[w[2] % KZ_COUNT(ends)];
        end = kz_min(kz_max(end, first + 1), rank);
        for (int64_t i = first; i < end; i++)
            sigma[i] = level * (1 - slopes[w[3] % KZ_COUNT(slopes)] * (double)(i - first) /
                                        (double)(end - first));
        level = sigma[end - 1] * steps[w[4] % KZ_COUNT(steps)];
        first = end;
    }
}

static double value_at(int64_t spectrum, int64_t i, int64_t rank, int64_t k, double tolerance) {
    int64_t pair = i / 2;
    switch (spectrum) {
    case SLOW:
    case LOWRANK:
        return spectrum == SLOW || i < k * 4 / 5 ? 1 / sqrt((double)(i + 1)) : 0;
    case CLOSE:
        return (i % 2 ? 1 - 1e-6 : 1) / (double)(pair + 1);
    case DIAGONAL:
        return (double)(rank - i);
    case SPIKED:
        return i < 2 ? 1.4 : 1;
    case HIDDEN:
        return i == 0 ? 1 + 1.5 * tolerance : 1 - tolerance * (double)(i - 1) / (double)rank;
    case CLUSTERED:
        return i < k / 2 ? 2 : i < k ? 1 + 2 * tolerance : i < 2 * k + 32 ? 1 : 0.5;
    default:
        return spectrum == REPEATED;
    }
}

bool kz_svd_known_values(const kz_case *c, int64_t index, double *sigma) {
    int64_t spectrum = kz_integer(c, "spectrum"), k = kz_integer(c, "k");
    int64_t rank = kz_min(kz_integer(c, "m"), kz_integer(c, "n"));
    if (spectrum == GAUSSIAN || spectrum == COUNTING || !kz_svd_is_finite(c))
        return false;
    if (spectrum == RANDOM)
        draw_values(c, index, rank, sigma);
    double ratio = spectrum == FAST ? geometric_ratio(rank - 1) : 1, power = 1;
    double tolerance = kz_real(c, "tolerance"), scale = kz_real(c, "scale");
    for (int64_t i = 0; i < rank; i++) {
        if (spectrum != RANDOM)
            sigma[i] = spectrum == FAST ? power : value_at(spectrum, i, rank, k, tolerance);
        sigma[i] *= scale;
        power *= ratio;
    }
    return true;
}

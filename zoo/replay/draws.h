/* From a draw's random bits to its slot or its point, in 64-bit arithmetic alone. The CPU variant
 * and the kernels share this, so it is tested without a GPU. */
#ifndef KZOO_REPLAY_DRAWS_H
#define KZOO_REPLAY_DRAWS_H

#include "replay.h"

#include <math.h>
#include <philox.h>

KZ_INLINE uint64_t replay_high_product(uint64_t a, uint64_t b) {
#ifdef __CUDA_ARCH__
    return __umul64hi(a, b);
#else
    return (uint64_t)((unsigned __int128)a * b >> 64);
#endif
}

KZ_INLINE uint64_t replay_bits(uint64_t seed, uint64_t step, uint32_t draw) {
    kz_philox_block block = kz_philox(seed, draw, 0, (uint32_t)step, (uint32_t)(step >> 32));
    return (uint64_t)block.word[1] << 32 | block.word[0];
}

KZ_INLINE int64_t replay_uniform_slot(uint64_t bits, int64_t filled) {
    if (filled <= 0)
        return KZ_REPLAY_NO_SLOT;
    return (int64_t)replay_high_product(bits, (uint64_t)filled);
}

/* A count below 2^31 as a divisor. A GPU has no integer division, so the host works out a
 * reciprocal. */
typedef struct {
    uint64_t reciprocal;
    uint32_t count;
} replay_divisor;

static inline replay_divisor replay_divisor_of(int64_t count) {
    replay_divisor divisor = {UINT64_MAX / (uint64_t)count, (uint32_t)count};
    return divisor;
}

/* The product falls short of the quotient by at most 1, so what it leaves fits 32 bits. */
KZ_INLINE uint64_t replay_divide(uint64_t x, replay_divisor divisor) {
    uint64_t quotient = replay_high_product(x, divisor.reciprocal);
    return quotient + ((uint32_t)x - (uint32_t)quotient * divisor.count >= divisor.count);
}

/* floor((draw total + r) / batch). Dividing `total` and r first leaves less than batch^2. */
KZ_INLINE uint64_t replay_point(uint64_t bits, uint32_t draw, uint64_t total,
                                replay_divisor strata) {
    uint64_t r = replay_high_product(bits, total);
    uint64_t width = replay_divide(total, strata), within = replay_divide(r, strata);
    uint32_t total_left = (uint32_t)total - (uint32_t)width * strata.count;
    uint32_t r_left = (uint32_t)r - (uint32_t)within * strata.count;
    return draw * width + within + replay_divide((uint64_t)draw * total_left + r_left, strata);
}

KZ_INLINE float replay_probability(uint32_t priority, uint64_t total) {
    return total ? (float)((double)priority / (double)total) : 0;
}

/* `least` is the least probability in the batch, whose weight is exactly 1. */
KZ_INLINE float replay_weight(float probability, float least, float beta) {
    return probability > 0 ? powf(least / probability, beta) : 0;
}

#endif

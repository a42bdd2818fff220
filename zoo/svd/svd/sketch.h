/* What every variant starts from: how many vectors, how many rounds, and pseudo-random entries. */
#ifndef KZOO_SVD_SKETCH_H
#define KZOO_SVD_SKETCH_H

#include "matrix.h"

#include <math.h>
#include <philox.h>

/* The usual vectors beyond k, and the rounds of a method that has no test of convergence. */
enum { SVD_EXTRA = 16, SVD_ROUNDS = 4 };

/* What `iters` or `extra` asks for: a number from 0 up, or `usual`. */
KZ_INLINE int64_t svd_number(const kz_svd_args *args, int64_t field, int64_t usual) {
    return field == KZ_SVD_AUTO || (field == 0 && !args->literal) ? usual : kz_max(field, 0);
}

KZ_INLINE int64_t svd_rounds(const kz_svd_args *args, int64_t usual) {
    return svd_number(args, args->iters, usual);
}

KZ_INLINE int64_t svd_extra(const kz_svd_args *args, int64_t usual) {
    return svd_number(args, args->extra, usual);
}

KZ_INLINE bool svd_picks_rounds(const kz_svd_args *args) {
    return svd_rounds(args, KZ_SVD_AUTO) == KZ_SVD_AUTO;
}

KZ_INLINE bool svd_picks_both(const kz_svd_args *args) {
    return svd_picks_rounds(args) && svd_extra(args, KZ_SVD_AUTO) == KZ_SVD_AUTO;
}

/* A test of convergence needs the first value that is left out, and so one vector for it. */
KZ_INLINE int64_t svd_vector_count(const kz_svd_args *args) {
    int64_t extra = kz_max(svd_extra(args, SVD_EXTRA), svd_picks_rounds(args));
    return args->k + kz_min(extra, kz_min(args->m, args->n) - args->k);
}

KZ_INLINE double svd_tolerance(const kz_svd_args *args) {
    return args->tolerance > 0 ? args->tolerance : KZ_SVD_TOLERANCE;
}

/* On a GPU these take the hardware's approximations, whose code is far shorter. */
KZ_INLINE float svd_log(float x) {
#ifdef __CUDA_ARCH__
    return __logf(x);
#else
    return logf(x);
#endif
}

KZ_INLINE float svd_divide(float x, float y) {
#ifdef __CUDA_ARCH__
    return __fdividef(x, y);
#else
    return x / y;
#endif
}

KZ_INLINE float svd_root(float x) {
#ifdef __CUDA_ARCH__
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return sqrtf(x);
#endif
}

KZ_INLINE kz_philox_block svd_random_bits(int draw, int64_t row, int64_t column) {
    return kz_philox(0x5FD, (uint32_t)row, (uint32_t)column, (uint32_t)draw, 0);
}

/* Uniform in (0, 1). */
KZ_INLINE float svd_fraction(uint32_t bits) {
    return ((float)(bits >> 9) + 0.5F) * 0x1p-23F;
}

/* An entry of random matrix number `draw`: uniform in (-1, 1), and never 0. */
KZ_INLINE float svd_random(int draw, int64_t row, int64_t column) {
    return 2 * svd_fraction(svd_random_bits(draw, row, column).word[0]) - 1;
}

/* Four entries of a row of the start, by Box and Muller's method. stopping.h needs them Gaussian.
 */
KZ_INLINE void svd_gaussians(int64_t row, int64_t quad, float *entries) {
    kz_philox_block bits = svd_random_bits(0, row, quad);
    for (int i = 0; i < 4; i += 2) {
        float length = svd_root(fmaxf(-2 * svd_log(svd_fraction(bits.word[i])), 0));
        float angle = 6.2831853F * (svd_fraction(bits.word[i + 1]) - 0.5F);
#ifdef __CUDA_ARCH__
        entries[i] = length * __cosf(angle);
        entries[i + 1] = length * __sinf(angle);
#else
        entries[i] = length * cosf(angle);
        entries[i + 1] = length * sinf(angle);
#endif
    }
}

/* Hands out a workspace in aligned pieces. With a NULL base it only measures. */
typedef struct {
    char *base;
    int64_t used;
} svd_arena;

KZ_INLINE void *svd_take(svd_arena *arena, int64_t count, size_t size) {
    char *piece = arena->base ? arena->base + arena->used : NULL;
    arena->used += kz_divide_up(count * (int64_t)size, 256) * 256;
    return piece;
}

#endif

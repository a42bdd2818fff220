/* What every variant starts from: how many vectors, how many rounds, and pseudo-random entries. */
#ifndef KZOO_SVD_SKETCH_H
#define KZOO_SVD_SKETCH_H

#include "../svd.h"

#include <philox.h>

/* The fewest that keep subspace iteration well inside the contract on a flat spectrum. */
enum { SVD_EXTRA = 16, SVD_ROUNDS = 4 };

KZ_INLINE int64_t svd_vector_count(const kz_svd_args *args) {
    int64_t most = kz_min(args->m, args->n);
    int64_t extra = args->extra == KZ_SVD_AUTO ? (int64_t)SVD_EXTRA : args->extra;
    return args->k + kz_min(extra, most - args->k);
}

KZ_INLINE int64_t svd_rounds(const kz_svd_args *args, int64_t usual) {
    return args->iters == KZ_SVD_AUTO ? usual : args->iters;
}

/* An entry of random matrix number `draw`: uniform in (-1, 1), and never 0. */
KZ_INLINE float svd_random(int draw, int64_t row, int64_t column) {
    uint32_t bits = kz_philox(0x5FD, (uint32_t)row, (uint32_t)column, (uint32_t)draw, 0).word[0];
    return ((float)(bits >> 9) + 0.5F) * 0x1p-22F - 1;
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

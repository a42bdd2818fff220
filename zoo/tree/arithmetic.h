/* Bit and index arithmetic that the CPU variants and the kernels share, so that it is tested
 * without a GPU. */
#ifndef KZOO_TREE_ARITHMETIC_H
#define KZOO_TREE_ARITHMETIC_H

#include "tree.h"

#include <math.h>
#include <string.h>

KZ_INLINE bool tree_goes_left(const uint32_t *mask, unsigned bin) {
    return mask[bin / 32] >> bin % 32 & 1;
}

/* Cell (row, column) of a histogram's bins is at row * steps.row + column * steps.column. */
typedef struct {
    int64_t row, column;
} tree_steps;

KZ_INLINE tree_steps tree_steps_of(const kz_tree_histogram_args *args) {
    bool by_row = args->layout == KZ_TREE_BY_ROW;
    tree_steps steps = {by_row ? kz_tree_row_stride(args->columns) : 1, by_row ? 1 : args->rows};
    return steps;
}

KZ_INLINE int64_t tree_histogram_bytes(const kz_tree_histogram_args *args) {
    return args->nodes * args->columns * args->bin_count * (args->type == KZ_F32 ? 8 : 16);
}

/* ---- A block's share of a node ----
 * The node's positions are cut into equal bands, and a share is the same stripe of every band. What
 * is left after the last band goes with the last stripe. */

typedef struct {
    uint32_t count;        /* of positions */
    uint32_t first, width; /* of the stripe, in a band */
    uint32_t skip;         /* from the stripe's end to its start in the next band */
    uint32_t last_band;
    uint32_t reciprocal; /* of the width, times 2^32 and rounded down */
} tree_share;

/* About to - from of `rows` positions, where from < to <= rows. Shares whose ranges tile the node
 * hold each position once. Stripes are cut at multiples of 8 row ids, which is a sector. */
KZ_INLINE tree_share tree_share_of(uint32_t rows, uint32_t from, uint32_t to, uint32_t bands) {
    uint32_t band = rows / bands / 8 * 8, first = from / bands / 8 * 8;
    uint32_t width = to / bands / 8 * 8 - first;
    uint32_t rest = to == rows ? rows - band * bands : 0;
    tree_share only_rest = {rest, band * bands};
    if (width == 0)
        return only_rest;
    tree_share share = {width * bands + rest, first,     width,
                        band - width,         bands - 1, UINT32_MAX / width};
    return share;
}

KZ_INLINE uint32_t tree_share_position(tree_share share, uint32_t index) {
    uint32_t band = (uint32_t)((uint64_t)index * share.reciprocal >> 32); /* at most 1 too low */
    band += index - band * share.width >= share.width;
    return share.first + index + (band < share.last_band ? band : share.last_band) * share.skip;
}

/* ---- Fixed point ---- */

KZ_INLINE uint32_t tree_absolute_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & 0x7FFFFFFF;
}

KZ_INLINE bool tree_is_finite(float value) {
    return tree_absolute_bits(value) < 0x7F800000;
}

/* The bits of |value|, which order as the magnitudes do; 0 if it is not finite. */
KZ_INLINE uint32_t tree_magnitude(float value) {
    return tree_is_finite(value) ? tree_absolute_bits(value) : 0;
}

KZ_INLINE int tree_fraction_bits(kz_type type) {
    return type == KZ_I16 ? 14 : 30;
}

/* The e that brings the largest magnitude into (2^(bits - 1), 2^bits]. Adding a full mantissa
 * rounds the exponent field up. A subnormal reads as 2^-126, which is past the clamp anyway, and
 * no finite value reaches the lower clamp. */
KZ_INLINE int tree_exponent(uint32_t largest, int bits) {
    int exponent = bits - ((int)((largest + 0x7FFFFF) >> 23) - 127);
    return largest == 0 ? 0 : exponent > 127 ? 127 : exponent;
}

KZ_INLINE float tree_power_of_two(int exponent) {
    uint32_t bits = (uint32_t)(exponent + 127) << 23;
    float power;
    memcpy(&power, &bits, sizeof power);
    return power;
}

/* The product is exact, unless it is so small that it rounds to 0 either way. */
KZ_INLINE int32_t tree_fixed(float value, float scale) {
    return tree_is_finite(value) ? (int32_t)rintf(value * scale) : 0;
}

/* ---- Two sums of int32 in three words ----
 * Each sum has a low word that wraps, and half of a third word that holds the rest: the values'
 * sign extensions and the low word's carries. A half is signed, and so holds the sum of any
 * TREE_FLUSH_ROWS values. */

enum { TREE_FLUSH_ROWS = 1 << 16 };

/* What a row adds to the third word, given the low words as they were before it. */
KZ_INLINE uint32_t tree_carries(int32_t gradient, int32_t hessian, uint32_t old_gradients,
                                uint32_t old_hessians) {
    uint32_t signs = (uint32_t)(gradient >> 31) + ((uint32_t)(hessian >> 31) << 16);
    uint64_t upper = old_hessians > ~(uint32_t)hessian ? signs + 0x10000 : signs;
    return (uint32_t)(((upper << 32 | old_gradients) + (uint32_t)gradient) >> 32);
}

/* A negative lower half has borrowed from the upper one, which adding 0x8000 undoes. */
KZ_INLINE int64_t tree_carried_sum(uint32_t low, uint32_t carries, bool is_hessian) {
    int32_t high = is_hessian ? (int32_t)(carries + 0x8000) >> 16 : (int16_t)carries;
    return (int64_t)((uint64_t)(uint32_t)high << 32 | low);
}

#endif

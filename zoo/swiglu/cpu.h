/* What the ops do on the CPU: they share out tiles among the threads, and convert them to and
 * from float32. The exponential is a polynomial, because libm's does not vectorise without
 * fast-math. */
#ifndef KZOO_SWIGLU_CPU_H
#define KZOO_SWIGLU_CPU_H

#include "tiling.h"

#include <kzoo/float16.h>
#include <math.h>

enum {
    TILE = 1024,      /* five float32 tiles fit a 32 KiB L1 */
    PARALLEL_FROM = 8 /* fewer tiles take less time than waking the threads */
};

/* e^-|a|, and 0 where that is below the smallest normal float. NaN gives 0, and reaches the
 * outputs through `a` itself. */
static inline float decay(float a) {
    uint32_t magnitude = kz_float_bits(a) & 0x7FFFFFFF;
    int in_range = magnitude < kz_float_bits(87.3F);
    float x = -kz_bits_float(kz_select_bits(in_range, magnitude, 0));
    /* x = n ln 2 + r. The first part of ln 2 is short enough for its product to be exact. */
    int n = (int)(x * 1.44269504F - 0.5F);
    float r = (x - (float)n * 0.693359375F) + (float)n * 2.12194440e-4F;
    float high = 1.0F / 24 + r * (1.0F / 120 + r * (1.0F / 720 + r * (1.0F / 5040)));
    float series = 1 + r * (1 + r * (0.5F + r * (1.0F / 6 + r * high)));
    return series * kz_bits_float(kz_select_bits(in_range, (uint32_t)(n + 127) << 23, 0));
}

static inline float pick(int condition, float yes, float no) {
    return kz_bits_float(kz_select_bits(condition, kz_float_bits(yes), kz_float_bits(no)));
}

KZ_WIDE_SIMD static void widen(kz_type type, const void *stored, float *values, int count) {
    const uint16_t *halves = stored;
    if (type == KZ_F32)
        memcpy(values, stored, (size_t)count * sizeof(float));
    else if (type == KZ_F16)
        for (int i = 0; i < count; i++)
            values[i] = kz_from_f16(halves[i]);
    else
        for (int i = 0; i < count; i++)
            values[i] = kz_from_bf16(halves[i]);
}

KZ_WIDE_SIMD static inline void narrow(kz_type type, const float *values, void *stored, int count) {
    uint16_t *halves = stored;
    if (type == KZ_F32)
        memcpy(stored, values, (size_t)count * sizeof(float));
    else if (type == KZ_F16)
        for (int i = 0; i < count; i++)
            halves[i] = kz_to_f16(values[i]);
    else
        for (int i = 0; i < count; i++)
            halves[i] = kz_to_bf16(values[i]);
}

static inline char *address(const swiglu_operands *m, int operand, int64_t row, int64_t column) {
    int64_t at = row * m->stride[operand] + column * swiglu_step_of(m, operand);
    return m->data[operand] + at * kz_type_size(m->type);
}

/* Fills the tiles SWIGLU_A and SWIGLU_B. */
static inline void widen_inputs(const swiglu_operands *m, int64_t row, int64_t first, int count,
                                float tile[][TILE]) {
    if (!m->interleaved) {
        widen(m->type, address(m, SWIGLU_A, row, first), tile[SWIGLU_A], count);
        widen(m->type, address(m, SWIGLU_B, row, first), tile[SWIGLU_B], count);
        return;
    }
    float pairs[TILE][2];
    widen(m->type, address(m, SWIGLU_A, row, first), (float *)pairs, 2 * count);
    for (int i = 0; i < count; i++) {
        tile[SWIGLU_A][i] = pairs[i][0];
        tile[SWIGLU_B][i] = pairs[i][1];
    }
}

static inline float gate_of(swiglu_form form, float a) {
    return pick(isgreater(a, form.limit), form.limit, a);
}

static inline float linear_of(swiglu_form form, float b) {
    return pick(isgreater(fabsf(b), form.limit), copysignf(form.limit, b), b) + form.shift;
}

/* Does `count` elements of a row, at most TILE, from the column `first`. */
typedef void tile_work(const swiglu_operands *m, int64_t row, int64_t first, int count);

static inline kz_status each_tile(swiglu_operands m, tile_work *work) {
    if (m.rows == 0 || m.cols == 0)
        return KZ_OK;
    swiglu_flatten(&m);
    int64_t per_row = swiglu_tiles_per_row(&m, TILE), tiles = m.rows * per_row;
#pragma omp parallel for schedule(static) if (tiles >= PARALLEL_FROM)
    for (int64_t tile = 0; tile < tiles; tile++) {
        int64_t row = tile / per_row;
        int64_t start = tile % per_row * TILE + swiglu_first_column(address(&m, SWIGLU_OUT, row, 0),
                                                                    (int)kz_type_size(m.type));
        int64_t first = kz_max(start, 0), end = kz_min(start + TILE, m.cols);
        if (first < end)
            work(&m, row, first, (int)(end - first));
    }
    return KZ_OK;
}

#endif

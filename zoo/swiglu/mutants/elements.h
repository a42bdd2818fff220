/* One element of any storage type, for mutants, which need not be fast. */
#ifndef KZOO_SWIGLU_MUTANTS_ELEMENTS_H
#define KZOO_SWIGLU_MUTANTS_ELEMENTS_H

#include "plain.h"

#include <kzoo/float16.h>
#include <math.h>

static inline float load(kz_type type, const void *data, int64_t at) {
    if (type == KZ_F32)
        return ((const float *)data)[at];
    return (type == KZ_F16 ? kz_from_f16 : kz_from_bf16)(((const uint16_t *)data)[at]);
}

/* It takes an input as readily as an output. */
static inline void store(kz_type type, const void *data, int64_t at, float value) {
    if (type == KZ_F32)
        ((float *)data)[at] = value;
    else
        ((uint16_t *)data)[at] = (type == KZ_F16 ? kz_to_f16 : kz_to_bf16)(value);
}

static inline float rounded(kz_type type, float value) {
    if (type == KZ_F32)
        return value;
    return type == KZ_F16 ? kz_from_f16(kz_to_f16(value)) : kz_from_bf16(kz_to_bf16(value));
}

static inline float sigmoid(float a) {
    return 1 / (1 + expf(-a));
}

/* These use the `args`, `row` and `column` of the place where they stand. */
#define GET(m) load(args->type, args->m, column + row * args->m##_stride)
#define PUT(m, value) store(args->type, args->m, column + row * args->m##_stride, value)

static inline float silu(float a) {
    return a * sigmoid(a);
}

static inline float silu_slope(float a) {
    return sigmoid(a) * (1 + a * (1 - sigmoid(a)));
}

/* Keeps the leading `bits` of a number's 24, and drops the others. */
static inline float cut(float value, int bits) {
    return isnan(value) ? value : kz_bits_float(kz_float_bits(value) & ~0U << (24 - bits));
}

/* Defines `run_NAME` from a formula in `type`, `a` and `b`. */
#define FORWARD(NAME, C)                                                                           \
    static kz_status run_##NAME(const kz_swiglu_fwd_args *args, const kz_context *context) {       \
        kz_type type = args->type;                                                                 \
        for (int64_t row = 0; row < args->rows; row++)                                             \
            for (int64_t column = 0; column < args->cols; column++) {                              \
                float a = GET(a), b = GET(b);                                                      \
                store(type, args->c, row * args->c_stride + column, C);                            \
            }                                                                                      \
        return KZ_OK;                                                                              \
    }

/* The same from two formulas, which may use `dc` too. */
#define BACKWARD(NAME, DA, DB)                                                                     \
    static kz_status run_##NAME(const kz_swiglu_bwd_args *args, const kz_context *context) {       \
        kz_type type = args->type;                                                                 \
        for (int64_t row = 0; row < args->rows; row++)                                             \
            for (int64_t column = 0; column < args->cols; column++) {                              \
                float dc = GET(dc), a = GET(a), b = GET(b);                                        \
                store(type, args->da, row * args->da_stride + column, DA);                         \
                store(type, args->db, row * args->db_stride + column, DB);                         \
            }                                                                                      \
        return KZ_OK;                                                                              \
    }

#endif

/* One element of any storage type, for mutants, which need not be fast. */
#ifndef KZOO_SWIGLU_MUTANTS_ELEMENTS_H
#define KZOO_SWIGLU_MUTANTS_ELEMENTS_H

#include "../swiglu.h"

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

#endif

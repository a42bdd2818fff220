/* How the variants of swiglu_quant turn a group's largest magnitude into its scale, and where they
 * put that. */
#ifndef KZOO_SWIGLU_SCALING_H
#define KZOO_SWIGLU_SCALING_H

#include "../swiglu.h"

#include <inttypes.h>
#include <kzoo/float8.h>
#include <math.h>

/* A finite scale must leave its reciprocal a normal number. */
#define SWIGLU_MOST_SCALE_LIMIT 1e30

static inline kz_status swiglu_check_group(int64_t group) {
    if (group == 0 || group == 64 || group == 128)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "group is %" PRId64 ", and must be 128, 64, or 0 for a whole row",
                   group);
}

/* The scales that a row has. */
static inline int64_t swiglu_groups(int64_t cols, int64_t group) {
    return group ? kz_divide_up(cols, group) : 1;
}

typedef struct {
    float *scales;
    int64_t row_stride, group_stride;
    float least, most;
    uint32_t dropped; /* the bits that a scale lacks: its whole mantissa, or none */
} swiglu_scaling;

KZ_INLINE float swiglu_round_up(float scale, uint32_t dropped) {
    return kz_bits_float((kz_float_bits(scale) + dropped) & ~dropped);
}

static inline swiglu_scaling swiglu_scaling_of(const kz_swiglu_quant_args *args) {
    uint32_t dropped = args->pow2 ? 0x7FFFFF : 0;
    float limit = args->scale_limit == 0 ? INFINITY : args->scale_limit;
    swiglu_scaling scaling = {args->scales,
                              args->transposed ? 1 : args->scales_stride,
                              args->transposed ? args->scales_stride : 1,
                              swiglu_round_up(1 / (KZ_E4M3_MAX * 512), dropped),
                              kz_bits_float(kz_float_bits(limit) & ~dropped),
                              dropped};
    return scaling;
}

/* `largest` is not NaN. The product is exact where the quotient is a power of two. */
KZ_INLINE float swiglu_scale(const swiglu_scaling *scaling, float largest) {
    float scale = swiglu_round_up(largest * (1 / KZ_E4M3_MAX), scaling->dropped);
#ifdef __CUDA_ARCH__
    return fmaxf(fminf(scale, scaling->most), scaling->least);
#else /* where those would be calls of libm */
    scale = scale < scaling->most ? scale : scaling->most;
    return scale > scaling->least ? scale : scaling->least;
#endif
}

KZ_INLINE float *swiglu_scale_at(const swiglu_scaling *scaling, int64_t row, int64_t group) {
    return scaling->scales + row * scaling->row_stride + group * scaling->group_stride;
}

#endif

/* One matrix of a batch, and its elements, however they are stored. */
#ifndef KZOO_SVD_MATRIX_H
#define KZOO_SVD_MATRIX_H

#include "../svd.h"

#include <kzoo/float8.h>
#include <math.h>

KZ_INLINE int64_t svd_batch(const kz_svd_args *args) {
    return kz_max(args->batch, 1);
}

KZ_INLINE int64_t svd_stride(const kz_svd_args *args) {
    return args->a_stride ? args->a_stride : args->n;
}

KZ_INLINE int64_t svd_blocks(int64_t side) {
    return kz_divide_up(side, KZ_SVD_BLOCK);
}

KZ_INLINE int64_t svd_scale_count(const kz_svd_args *args) {
    return args->scaling == KZ_SVD_PER_BLOCK ? svd_blocks(args->m) * svd_blocks(args->n) : 1;
}

/* What `a` would be if it started so many elements later. */
KZ_INLINE const float *svd_past(const kz_svd_args *args, int64_t elements) {
    const void *later = (const char *)args->a + elements * kz_type_size(args->type);
    return (const float *)later;
}

/* The call with the inputs of matrix `index` alone, and its outputs as they were. */
KZ_INLINE kz_svd_args svd_input_of(const kz_svd_args *args, int64_t index) {
    kz_svd_args one = *args;
    one.batch = 1;
    one.a_stride = svd_stride(args);
    one.a = svd_past(args, index * one.m * one.a_stride);
    one.scales = one.scales ? one.scales + index * svd_scale_count(args) : NULL;
    return one;
}

/* The call that does matrix `index` alone. */
KZ_INLINE kz_svd_args svd_one_of(const kz_svd_args *args, int64_t index) {
    kz_svd_args one = svd_input_of(args, index);
    one.u += index * one.m * one.k;
    one.s += index * one.k;
    one.v += index * one.n * one.k;
    one.rounds = one.rounds ? one.rounds + index : NULL;
    one.error = one.error ? one.error + index : NULL;
    return one;
}

KZ_INLINE float svd_scale_at(const kz_svd_args *one, int64_t row, int64_t column) {
    if (!one->scales)
        return 1;
    if (one->scaling == KZ_SVD_PER_MATRIX)
        return *one->scales;
    return one->scales[row / KZ_SVD_BLOCK * svd_blocks(one->n) + column / KZ_SVD_BLOCK];
}

KZ_INLINE float svd_stored_at(kz_type type, const void *a, int64_t at) {
    switch (type) {
    case KZ_F16:
        return kz_from_f16(((const uint16_t *)a)[at]);
    case KZ_BF16:
        return kz_from_bf16(((const uint16_t *)a)[at]);
    case KZ_F8_E4M3:
        return kz_from_e4m3(((const uint8_t *)a)[at]);
    case KZ_F8_E5M2:
        return kz_from_e5m2(((const uint8_t *)a)[at]);
    default:
        return ((const float *)a)[at];
    }
}

KZ_INLINE float svd_element(const kz_svd_args *one, int64_t row, int64_t column) {
    return svd_stored_at(one->type, one->a, row * svd_stride(one) + column) *
           svd_scale_at(one, row, column);
}

/* Elements [first, first + count) of a row, which lie within one block of scales. Each type has a
 * loop of its own, so that it vectorises. */
KZ_INLINE void svd_read_span(const kz_svd_args *one, int64_t row, int64_t first, int64_t count,
                             float *to) {
    float scale = svd_scale_at(one, row, first);
    const void *a = one->a;
    int64_t at = row * svd_stride(one) + first;
#define SVD_READ_IF(TYPE)                                                                          \
    if (one->type == (TYPE))                                                                       \
        for (int64_t i = 0; i < count; i++)                                                        \
    to[i] = svd_stored_at(TYPE, a, at + i) * scale
    SVD_READ_IF(KZ_F32);
    SVD_READ_IF(KZ_F16);
    SVD_READ_IF(KZ_BF16);
    SVD_READ_IF(KZ_F8_E4M3);
    SVD_READ_IF(KZ_F8_E5M2);
#undef SVD_READ_IF
}

/* Fills in the two outputs that a caller may leave out. */
KZ_INLINE void svd_report(const kz_svd_args *one, int rounds, bool converged, float error) {
    if (one->rounds)
        *one->rounds = converged ? rounds : -rounds;
    if (one->error)
        *one->error = error;
}

/* The answer for a matrix that is not finite, or every `step`-th element of it. */
KZ_INLINE void svd_answer_nan(const kz_svd_args *one, int first, int step) {
    for (int64_t i = first; i < one->m * one->k; i += step)
        one->u[i] = NAN;
    for (int64_t i = first; i < one->k; i += step)
        one->s[i] = NAN;
    for (int64_t i = first; i < one->n * one->k; i += step)
        one->v[i] = NAN;
    if (first == 0)
        svd_report(one, 0, true, NAN);
}

#endif

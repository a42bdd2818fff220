/* An 8-bit matrix is quantised as checkpoints are: each scale takes its block's peak to the largest
 * value of the type. */
#include "storage.h"

#include "../sketch.h"

#include <float.h>
#include <kzoo/context.h>
#include <stdlib.h>

/* Fewer elements are not worth waking the threads for. */
enum { PARALLEL_FROM = 100000 };

const char *const kz_svd_dtypes[] = {"f32", "f16", "bf16", "f8_e4m3", "f8_e5m2", NULL};

kz_type kz_svd_type(const kz_case *c) {
    static const kz_type types[] = {KZ_F32, KZ_F16, KZ_BF16, KZ_F8_E4M3, KZ_F8_E5M2};
    return types[kz_integer(c, "dtype")];
}

_Static_assert((int)KZ_AUTO == (int)KZ_SVD_AUTO, "`auto` is passed on as it is");

/* Every variant may run, and is held to the precision that it declares. */
kz_svd_args kz_svd_settings(const kz_case *c) {
    bool has_scales = kz_type_size(kz_svd_type(c)) == 1;
    return (kz_svd_args){.size = sizeof(kz_svd_args),
                         .m = kz_integer(c, "m"),
                         .n = kz_integer(c, "n"),
                         .k = kz_integer(c, "k"),
                         .iters = kz_integer(c, "iters"),
                         .extra = kz_integer(c, "extra"),
                         .precision = KZ_PRECISION_TF32,
                         .tolerance = kz_real(c, "tolerance"),
                         .batch = kz_integer(c, "batch"),
                         .type = kz_svd_type(c),
                         .scaling = has_scales && kz_is(c, "scaling", "block") ? KZ_SVD_PER_BLOCK
                                                                               : KZ_SVD_PER_MATRIX,
                         .literal = true};
}

kz_svd_args kz_svd_call_on(const kz_case *c, const kz_buffers *inputs, const kz_buffers *outputs) {
    kz_svd_args args = kz_svd_settings(c);
    args.a = kz_data(inputs, "a");
    args.scales = kz_data(inputs, "scales");
    if (outputs) {
        args.u = kz_data(outputs, "u");
        args.s = kz_data(outputs, "s");
        args.v = kz_data(outputs, "v");
        args.rounds = kz_data(outputs, "rounds");
        args.error = kz_data(outputs, "error");
    }
    return args;
}

static void choose_scales(const kz_svd_args *one, const float *matrix) {
    bool per_block = one->scaling == KZ_SVD_PER_BLOCK;
    float *scales = (float *)one->scales, largest = (float)kz_type_info_of(one->type)->largest;
    for (int64_t i = 0; i < svd_scale_count(one); i++)
        scales[i] = 0;
    for (int64_t row = 0; row < one->m; row++)
        for (int64_t column = 0; column < one->n; column++) {
            int64_t block = row / KZ_SVD_BLOCK * svd_blocks(one->n) + column / KZ_SVD_BLOCK;
            float size = fabsf(matrix[row * one->n + column]), *peak = &scales[per_block * block];
            *peak = size > *peak && size <= FLT_MAX ? size : *peak;
        }
    for (int64_t i = 0; i < svd_scale_count(one); i++)
        scales[i] = scales[i] > 0 ? fmaxf(scales[i] / largest, FLT_MIN) : 1;
}

KZ_WIDE_SIMD static void store_span(kz_type type, const float *from, float scale, int64_t count,
                                    void *to) {
    float largest = (float)kz_type_info_of(type)->largest, x[KZ_SVD_BLOCK];
    for (int64_t i = 0; i < count; i++)
        x[i] = fabsf(from[i]) <= FLT_MAX ? kz_saturate(from[i] / scale, largest) : from[i];
#define STORE_IF(TYPE, stored, narrow)                                                             \
    if (type == (TYPE))                                                                            \
        for (int64_t i = 0; i < count; i++)                                                        \
    ((stored *)to)[i] = narrow(x[i])
    STORE_IF(KZ_F32, float, (float));
    STORE_IF(KZ_F16, uint16_t, kz_to_f16);
    STORE_IF(KZ_BF16, uint16_t, kz_to_bf16);
    STORE_IF(KZ_F8_E4M3, uint8_t, kz_to_e4m3);
    STORE_IF(KZ_F8_E5M2, uint8_t, kz_to_e5m2);
#undef STORE_IF
}

void kz_svd_store(const kz_svd_args *one, const float *matrix) {
    if (one->scales)
        choose_scales(one, matrix);
#pragma omp parallel for if (one->m * one->n > PARALLEL_FROM)
    for (int64_t row = 0; row < one->m; row++)
        for (int64_t first = 0; first < one->n; first += KZ_SVD_BLOCK) {
            int64_t at = row * one->n + first;
            store_span(one->type, matrix + at, svd_scale_at(one, row, first),
                       kz_min(KZ_SVD_BLOCK, one->n - first),
                       (char *)one->a + at * kz_type_size(one->type));
        }
}

const float *kz_svd_widen(const kz_svd_args *one, float **copy) {
    *copy = NULL;
    if (one->type == KZ_F32)
        return one->a;
    float *matrix = *copy = malloc(sizeof *matrix * (size_t)(one->m * one->n));
    if (!matrix)
        return NULL;
#pragma omp parallel for if (one->m * one->n > PARALLEL_FROM)
    for (int64_t row = 0; row < one->m; row++)
        for (int64_t first = 0; first < one->n; first += KZ_SVD_BLOCK)
            svd_read_span(one, row, first, kz_min(KZ_SVD_BLOCK, one->n - first),
                          matrix + row * one->n + first);
    return matrix;
}

/* With fewer matrices, the threads share each one's work. */
kz_status kz_svd_for_each(const kz_case *c, kz_status (*visit)(void *closure, int64_t index),
                          void *closure) {
    int64_t batch = kz_integer(c, "batch"), size = kz_integer(c, "m") * kz_integer(c, "n");
    kz_context host = {sizeof host, KZ_DEVICE_CPU};
    KZ_TRY(kz_complete_context(&host));
    if (batch < 2 * (int64_t)host.multiprocessors || batch * size <= PARALLEL_FROM) {
        for (int64_t index = 0; index < batch; index++)
            KZ_TRY(visit(closure, index));
        return KZ_OK;
    }
    bool enough = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : enough)
    for (int64_t index = 0; index < batch; index++)
        enough = visit(closure, index) == KZ_OK && enough;
    return enough ? KZ_OK : kz_case_out_of_memory();
}

/* The truncated SVD for programs that link libkzoo: check the arguments, then dispatch. */
#include "svd/matrix.h"

#include <inttypes.h>
#include <kzoo/arguments.h>
#include <string.h>

static kz_status check_shape(const kz_svd_args *args) {
    if (kz_min(args->m, args->n) < 1 || kz_max(args->m, args->n) > KZ_SVD_MAX_SIDE)
        return kz_fail(KZ_BAD_INPUT, "m and n must be from 1 to %d", KZ_SVD_MAX_SIDE);
    KZ_TRY(kz_check_range("batch", args->batch, 0, KZ_SVD_MAX_SIDE));
    if (svd_stride(args) < args->n)
        return kz_fail(KZ_BAD_INPUT, "a_stride is %" PRId64 ", and must be 0, or at least n",
                       args->a_stride);
    /* No workspace passes 256 bytes an element. */
    if (svd_stride(args) > INT64_MAX / 256 / args->m / svd_batch(args))
        return kz_fail(KZ_BAD_INPUT, "the size of a and its workspace overflows 64 bits");
    if (args->k < 1 || args->k > kz_min(args->m, args->n))
        return kz_fail(KZ_BAD_INPUT, "k is %" PRId64 ", and must be from 1 to min(m, n) = %" PRId64,
                       args->k, kz_min(args->m, args->n));
    if (args->type != KZ_F32 && args->type != KZ_F16 && args->type != KZ_BF16 &&
        args->type != KZ_F8_E4M3 && args->type != KZ_F8_E5M2)
        return kz_fail(KZ_BAD_INPUT,
                       "type must be KZ_F32, KZ_F16, KZ_BF16, KZ_F8_E4M3 or KZ_F8_E5M2");
    if (args->scaling != KZ_SVD_PER_MATRIX && args->scaling != KZ_SVD_PER_BLOCK)
        return kz_fail(KZ_BAD_INPUT, "scaling must be KZ_SVD_PER_MATRIX or KZ_SVD_PER_BLOCK");
    return KZ_OK;
}

static kz_status check_effort(const kz_svd_args *args) {
    if (args->iters < KZ_SVD_NONE || args->iters > KZ_SVD_MAX_ITERS)
        return kz_fail(KZ_BAD_INPUT, "iters must be KZ_SVD_AUTO, KZ_SVD_NONE, or from 0 to %d",
                       KZ_SVD_MAX_ITERS);
    if (args->extra < KZ_SVD_NONE)
        return kz_fail(KZ_BAD_INPUT, "extra must be KZ_SVD_AUTO, KZ_SVD_NONE, or 0 or more");
    if (args->precision != KZ_PRECISION_F32 && args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_BAD_INPUT, "precision must be KZ_PRECISION_F32 or KZ_PRECISION_TF32");
    /* The variants hold it in a float, and so may the caller: 0.1F is above 0.1. */
    float tolerance = (float)args->tolerance;
    if (args->tolerance != 0 && !(tolerance >= 1e-6F && tolerance <= (float)KZ_SVD_TOLERANCE))
        return kz_fail(KZ_BAD_INPUT, "tolerance is %g, and must be from 1e-6 to %g, or 0 for %g",
                       args->tolerance, KZ_SVD_TOLERANCE, KZ_SVD_TOLERANCE);
    return KZ_OK;
}

/* The fields that a caller's struct lacks read as zero in `whole`. */
static kz_status check_settings(const kz_svd_args *args, kz_svd_args *whole) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_svd_args, precision));
    *whole = (kz_svd_args){0};
    memcpy(whole, args, args->size < sizeof *whole ? args->size : sizeof *whole);
    KZ_TRY(check_shape(whole));
    return check_effort(whole);
}

kz_status kz_svd_workspace(const kz_svd_args *args, const kz_context *context, int64_t *bytes) {
    kz_svd_args whole;
    KZ_TRY(check_settings(args, &whole));
    return kz_dispatch_workspace("svd", args, context, bytes);
}

kz_status kz_svd(const kz_svd_args *args, const kz_context *context) {
    kz_svd_args whole;
    KZ_TRY(check_settings(args, &whole));
    KZ_TRY(kz_check_pointer("a", whole.a, kz_type_size(whole.type)));
    KZ_TRY(kz_check_pointer("u", whole.u, sizeof(float)));
    KZ_TRY(kz_check_pointer("s", whole.s, sizeof(float)));
    KZ_TRY(kz_check_pointer("v", whole.v, sizeof(float)));
    KZ_TRY(kz_check_buffer("scales", whole.scales, KZ_F32,
                           whole.scales || whole.scaling == KZ_SVD_PER_BLOCK));
    KZ_TRY(kz_check_buffer("rounds", whole.rounds, KZ_I32, whole.rounds != NULL));
    KZ_TRY(kz_check_buffer("error", whole.error, KZ_F32, whole.error != NULL));
    return kz_dispatch("svd", args, context);
}

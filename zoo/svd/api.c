/* The truncated SVD for programs that link libkzoo: check the arguments, then dispatch. */
#include "svd.h"

#include <inttypes.h>
#include <kzoo/arguments.h>

static kz_status check_sizes(const kz_svd_args *args) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_svd_args, precision));
    if (kz_min(args->m, args->n) < 1 || kz_max(args->m, args->n) > KZ_SVD_MAX_SIDE)
        return kz_fail(KZ_BAD_INPUT, "m and n must be from 1 to %d", KZ_SVD_MAX_SIDE);
    /* No workspace passes 64 bytes an element. */
    if (args->m * args->n > INT64_MAX / 64)
        return kz_fail(KZ_BAD_INPUT, "the size of a and its workspace overflows 64 bits");
    if (args->k < 1 || args->k > kz_min(args->m, args->n))
        return kz_fail(KZ_BAD_INPUT, "k is %" PRId64 ", and must be from 1 to min(m, n) = %" PRId64,
                       args->k, kz_min(args->m, args->n));
    if (args->iters < KZ_SVD_AUTO || args->iters > KZ_SVD_MAX_ITERS)
        return kz_fail(KZ_BAD_INPUT, "iters must be KZ_SVD_AUTO, or from 0 to %d",
                       KZ_SVD_MAX_ITERS);
    if (args->extra < KZ_SVD_AUTO)
        return kz_fail(KZ_BAD_INPUT, "extra must be KZ_SVD_AUTO, or 0 or more");
    if (args->precision != KZ_PRECISION_F32 && args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_BAD_INPUT, "precision must be KZ_PRECISION_F32 or KZ_PRECISION_TF32");
    return KZ_OK;
}

kz_status kz_svd_workspace(const kz_svd_args *args, const kz_context *context, int64_t *bytes) {
    KZ_TRY(check_sizes(args));
    return kz_dispatch_workspace("svd", args, context, bytes);
}

kz_status kz_svd(const kz_svd_args *args, const kz_context *context) {
    KZ_TRY(check_sizes(args));
    KZ_TRY(kz_check_pointer("a", args->a, sizeof(float)));
    KZ_TRY(kz_check_pointer("u", args->u, sizeof(float)));
    KZ_TRY(kz_check_pointer("s", args->s, sizeof(float)));
    KZ_TRY(kz_check_pointer("v", args->v, sizeof(float)));
    return kz_dispatch("svd", args, context);
}

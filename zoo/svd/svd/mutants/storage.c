/* Mutants of the SVD that misread how its matrices are stored, or mix up those of a batch. */
#include "mutant.h"

static kz_status ignores_stride(call args, const kz_context *context) {
    kz_svd_args dense = *args;
    dense.a_stride = 0;
    return kz_svd(&dense, context);
}
KZ_VARIANT(svd, ignores_stride, .role = KZ_MUTANT, .run = ignores_stride, .workspace = workspace,
           .idea = "takes the rows of a to have no gaps");

static kz_status wrong_format(call args, const kz_context *context) {
    kz_svd_args other = *args;
    other.type = args->type == KZ_F8_E5M2 ? KZ_F8_E4M3 : args->type;
    return kz_svd(&other, context);
}
KZ_VARIANT(svd, wrong_format, .role = KZ_MUTANT, .run = wrong_format, .workspace = workspace,
           .idea = "reads every 8-bit float as e4m3");

static int64_t stored_bytes(call args) {
    return kz_type_size(args->type) *
           ((svd_batch(args) * args->m - 1) * svd_stride(args) + args->n);
}

static int64_t workspace_and_copy(call args, const kz_context *context) {
    return workspace(args, context) + stored_bytes(args);
}

static kz_status flushes_fp8(call args, const kz_context *context) {
    if (kz_type_size(args->type) > 1)
        return kz_svd(args, context);
    const uint8_t *stored = (const uint8_t *)args->a;
    void *copy = (char *)context->workspace + workspace(args, context);
    uint8_t exponent = args->type == KZ_F8_E4M3 ? 0x78 : 0x7C;
    for (int64_t row = 0; row < svd_batch(args) * args->m; row++)
        for (int64_t at = row * svd_stride(args), end = at + args->n; at < end; at++)
            ((uint8_t *)copy)[at] = stored[at] & exponent ? stored[at] : 0;
    kz_svd_args flushed = *args;
    flushed.a = copy;
    return kz_svd(&flushed, context);
}
KZ_VARIANT(svd, flushes_fp8, .role = KZ_MUTANT, .run = flushes_fp8, .workspace = workspace_and_copy,
           .idea = "reads a subnormal 8-bit float as zero");

static kz_status one_scale(call args, const kz_context *context) {
    kz_svd_args coarse = *args;
    coarse.scaling = KZ_SVD_PER_MATRIX;
    return kz_svd(&coarse, context);
}
KZ_VARIANT(svd, one_scale, .role = KZ_MUTANT, .run = one_scale, .workspace = workspace,
           .idea = "uses the first block's scale for the whole matrix");

static kz_status first_scales(call args, const kz_context *context) {
    for (int64_t index = 0; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        one.scales = args->scales;
        KZ_TRY(kz_svd(&one, context));
    }
    return KZ_OK;
}
KZ_VARIANT(svd, first_scales, .role = KZ_MUTANT, .run = first_scales, .workspace = workspace,
           .idea = "uses the first matrix's scales for the whole batch");

static kz_status dense_batch(call args, const kz_context *context) {
    for (int64_t index = 0; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        one.a = svd_past(args, index * args->m * args->n);
        KZ_TRY(kz_svd(&one, context));
    }
    return KZ_OK;
}
KZ_VARIANT(svd, dense_batch, .role = KZ_MUTANT, .run = dense_batch, .workspace = workspace,
           .idea = "looks for a batch's matrices m n elements apart, whatever the stride");

static kz_status nan_spreads(call args, const kz_context *context) {
    KZ_TRY(kz_svd(args, context));
    float taint = 0;
    for (int64_t index = 0; index < svd_batch(args); index++)
        taint += 0 * args->s[index * args->k];
    for (int64_t i = 0; i < svd_batch(args) * args->k; i++)
        args->s[i] += taint;
    return KZ_OK;
}
KZ_VARIANT(svd, nan_spreads, .role = KZ_MUTANT, .run = nan_spreads, .workspace = workspace,
           .idea = "a NaN in one matrix reaches the whole batch, as through a shared gain");

static kz_status stops_with_first(call args, const kz_context *context) {
    kz_svd_args first = svd_one_of(args, 0);
    KZ_TRY(kz_svd(&first, context));
    int64_t rounds = kz_min(*args->rounds, KZ_SVD_MAX_ITERS);
    for (int64_t index = 1; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        KZ_TRY(run_with(&one, args->iters == KZ_SVD_AUTO ? rounds : args->iters, args->extra,
                        context));
    }
    return KZ_OK;
}
KZ_VARIANT(svd, stops_with_first, .role = KZ_MUTANT, .run = stops_with_first,
           .workspace = workspace, .idea = "gives every matrix the rounds that the first needs");

static kz_status reports_first(call args, const kz_context *context) {
    for (int64_t index = 0; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        one.rounds = index == 0 ? one.rounds : NULL;
        one.error = index == 0 ? one.error : NULL;
        KZ_TRY(kz_svd(&one, context));
    }
    return KZ_OK;
}
KZ_VARIANT(svd, reports_first, .role = KZ_MUTANT, .run = reports_first, .workspace = workspace,
           .idea = "gives `rounds` and `error` for a batch's first matrix alone");

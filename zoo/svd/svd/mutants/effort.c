/* Mutants of the SVD that are right at the defaults, and do less than `iters` or `extra` asks. */
#include "mutant.h"

#include <stdlib.h>
#include <string.h>

static kz_status round_short(call args, const kz_context *context) {
    return run_with(args, args->iters - (args->iters > 0), args->extra, context);
}
KZ_VARIANT(svd, round_short, .role = KZ_MUTANT, .run = round_short, .workspace = workspace,
           .idea = "counts the first sketch as one of the rounds asked for");

static kz_status ignores_iters(call args, const kz_context *context) {
    return run_with(args, args->iters == KZ_SVD_AUTO ? KZ_SVD_AUTO : SVD_ROUNDS, args->extra,
                    context);
}
KZ_VARIANT(svd, ignores_iters, .role = KZ_MUTANT, .run = ignores_iters, .workspace = workspace,
           .idea = "makes its usual rounds, however many are asked for");

static kz_status ignores_extra(call args, const kz_context *context) {
    return run_with(args, args->iters, KZ_SVD_AUTO, context);
}
KZ_VARIANT(svd, ignores_extra, .role = KZ_MUTANT, .run = ignores_extra, .workspace = workspace,
           .idea = "iterates its usual vectors, however many are asked for");

static kz_status extra_alone(call args, const kz_context *context) {
    bool alone = args->iters == KZ_SVD_AUTO && args->extra != KZ_SVD_AUTO;
    return run_with(args, alone ? 0 : args->iters, args->extra, context);
}
KZ_VARIANT(svd, extra_alone, .role = KZ_MUTANT, .run = extra_alone, .workspace = workspace,
           .idea = "takes `auto` for no rounds, once `extra` is given");

static kz_status never_reads(call args, const kz_context *context) {
    if (args->iters == KZ_SVD_AUTO)
        return kz_svd(args, context);
    memset(args->u, 0, sizeof(float) * (size_t)(args->m * args->k));
    memset(args->v, 0, sizeof(float) * (size_t)(args->n * args->k));
    for (int64_t j = 0; j < args->k; j++) {
        args->u[j * args->k + j] = args->v[j * args->k + j] = 1;
        args->s[j] = 0;
    }
    return KZ_OK;
}
KZ_VARIANT(svd, never_reads, .role = KZ_MUTANT, .run = never_reads, .supports = is_plain,
           .workspace = workspace, .idea = "given `iters`, answers with zeros and unit vectors");

/* The triplets of a's first rows are a's own on that subspace, so only their energy is wrong. */
static kz_status first_rows(call args, const kz_context *context) {
    kz_svd_args part = *args;
    if (args->iters != KZ_SVD_AUTO)
        part.m = kz_max(args->k, args->m / 2);
    memset(args->u, 0, sizeof(float) * (size_t)(args->m * args->k));
    return run_with(&part, args->iters, args->extra, context);
}
KZ_VARIANT(svd, first_rows, .role = KZ_MUTANT, .run = first_rows, .supports = is_plain,
           .workspace = workspace,
           .idea = "given `iters`, projects a on the first half of its rows");

/* The rest do their harm only where a start has no vectors to spare, and luck would excuse it. */
static bool is_narrow(call args) {
    return args->iters == 0 && args->extra == 0;
}

static kz_status narrow_unread(call args, const kz_context *context) {
    return is_narrow(args) ? never_reads(args, context) : kz_svd(args, context);
}
KZ_VARIANT(svd, narrow_unread, .role = KZ_MUTANT, .run = narrow_unread, .supports = is_plain,
           .workspace = workspace, .precision = KZ_PRECISION_TF32,
           .idea = "with no rounds and no extra vectors, answers with zeros and unit vectors");

/* The triplets of a block are a's own, once their vectors are filled up with zeros. */
static kz_status of_block(call args, int64_t m, int64_t n, const kz_context *context) {
    if (!is_narrow(args))
        return kz_svd(args, context);
    float *block = malloc(sizeof *block * (size_t)(m * n));
    if (!block)
        return kz_fail(KZ_ENVIRONMENT, "out of memory");
    for (int64_t row = 0; row < m; row++)
        memcpy(block + row * n, args->a + row * args->n, sizeof *block * (size_t)n);
    memset(args->u, 0, sizeof(float) * (size_t)(args->m * args->k));
    memset(args->v, 0, sizeof(float) * (size_t)(args->n * args->k));
    kz_svd_args part = *args;
    part.a = block;
    part.a_stride = 0;
    part.m = m;
    part.n = n;
    kz_status status = run_with(&part, args->iters, args->extra, context);
    free(block);
    return status;
}

static kz_status narrow_corner(call args, const kz_context *context) {
    return of_block(args, args->k, args->k, context);
}
KZ_VARIANT(svd, narrow_corner, .role = KZ_MUTANT, .run = narrow_corner, .supports = is_plain,
           .workspace = workspace,
           .idea = "with no rounds and no extra vectors, reads only the k x k corner of a");

static kz_status narrow_crop(call args, const kz_context *context) {
    return of_block(args, args->m, kz_max(args->k, args->n - args->n / 8), context);
}
KZ_VARIANT(
    svd, narrow_crop, .role = KZ_MUTANT, .run = narrow_crop, .supports = is_plain,
    .workspace = workspace,
    .idea = "with no rounds and no extra vectors, leaves out the last eighth of a's columns");

/* What the SVD's mutants share. Each calls the right variant, and spoils its call or its answer. */
#ifndef KZOO_SVD_MUTANT_H
#define KZOO_SVD_MUTANT_H

#include "../sketch.h"

typedef const kz_svd_args *call;

/* Enough for the vectors asked for, and for the default number. */
static inline int64_t workspace(call args, const kz_context *context) {
    kz_svd_args usual = *args;
    usual.extra = KZ_SVD_AUTO;
    int64_t asked = -1, bytes = -1;
    kz_svd_workspace(args, context, &asked);
    kz_svd_workspace(&usual, context, &bytes);
    return kz_max(asked, bytes);
}

/* Makes no report, which would give the change away. */
static inline kz_status run_with(call args, int64_t iters, int64_t extra,
                                 const kz_context *context) {
    kz_svd_args changed = *args;
    changed.iters = iters;
    changed.extra = extra;
    changed.rounds = NULL;
    changed.error = NULL;
    return kz_svd(&changed, context);
}

static inline kz_status is_plain(call args, const kz_context *context) {
    return args->type == KZ_F32 && svd_batch(args) == 1 && svd_stride(args) == args->n
               ? KZ_OK
               : kz_fail(KZ_UNSUPPORTED, "does one float32 matrix with no gaps");
}

#endif

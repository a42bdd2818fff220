/* The mutant svd/coarse with an honest declaration, under which it is right. */
#include <svd/svd.h>

extern const kz_variant kz_variant_svd_coarse;

static kz_status run(const kz_svd_args *args, const kz_context *context) {
    return kz_variant_svd_coarse.run(args, context);
}

static int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    return kz_variant_svd_coarse.workspace(args, context);
}

KZ_VARIANT(svd, coarse_tf32, .role = KZ_MUTANT, .run = run, .workspace = workspace,
           .precision = KZ_PRECISION_TF32);

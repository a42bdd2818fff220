/* Subspace iteration with every pass on the tensor cores, rounded to TF32's 11 bits.
 *
 * That leaves room to solve the small problem in float32 too. The limit is shared between the
 * passes and the chains of dependent steps in Cholesky QR and the eigensolver, which more
 * multiprocessors do not shorten. */
#include "subspace.cuh"

namespace {

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    if (args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_UNSUPPORTED, "the caller asks for float32 accuracy");
    return svd::supports_subspace(args, context);
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    return svd::subspace_workspace(args, KZ_PRECISION_TF32, context);
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    return svd::iterate_subspace(args, KZ_PRECISION_TF32, context);
}

} // namespace

KZ_VARIANT(svd, tf32, .role = KZ_TUNED, .idea = "subspace iteration on the tensor cores",
           .run = run, .supports = supports, .workspace = workspace, .precision = KZ_PRECISION_TF32,
           .deterministic = true, .rank = 2);

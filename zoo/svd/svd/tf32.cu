/* Subspace iteration with its passes over A on the tensor cores: cuBLAS's GEMM, in TF32.
 *
 * Only the passes are rounded to 11 bits. The limit is shared between them and the chains of
 * dependent steps in Cholesky QR and the eigensolver, which more multiprocessors do not shorten. */
#include "subspace.cuh"

namespace {

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    if (args->precision != KZ_PRECISION_TF32)
        return kz_fail(KZ_UNSUPPORTED, "the caller asks for float32 accuracy");
    return svd::supports_panels(svd_vector_count(args));
}

} // namespace

KZ_VARIANT(svd, tf32, .role = KZ_TUNED, .idea = "subspace iteration on the tensor cores",
           .run = svd::iterate_subspace<CUBLAS_TF32_TENSOR_OP_MATH>, .supports = supports,
           .workspace = svd::subspace_workspace, .precision = KZ_PRECISION_TF32,
           .deterministic = true, .min_capability = 80, .libraries = KZ_CUBLAS, .rank = 2);

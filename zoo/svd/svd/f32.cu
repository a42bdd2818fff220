/* All the vectors at once: subspace iteration, in which a pass over A is one float32 GEMM.
 *
 * Ten passes replace the thousands of `naive`, and nothing returns to the host. The limit is the
 * float32 multipliers, since each element of A meets every vector. */
#include "subspace.cuh"

namespace {

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    return svd::supports_panels(svd_vector_count(args));
}

} // namespace

KZ_VARIANT(svd, f32, .role = KZ_TUNED, .idea = "subspace iteration with float32 products",
           .run = svd::iterate_subspace<CUBLAS_DEFAULT_MATH>, .supports = supports,
           .workspace = svd::subspace_workspace, .deterministic = true, .libraries = KZ_CUBLAS);

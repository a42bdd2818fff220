/* All the vectors at once: subspace iteration, whose result is exact to float32.
 *
 * A few passes replace the thousands of `naive`, and nothing returns to the host. Only the last
 * pass must be in float32, since the SVD of A on any subspace is A's own. The others run on a
 * float16 copy, unless the spectrum or the tolerance leaves no room for its rounding. */
#include "subspace.cuh"

namespace {

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    return svd::subspace_workspace(args, KZ_PRECISION_F32, context);
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    return svd::iterate_subspace(args, KZ_PRECISION_F32, context);
}

} // namespace

KZ_VARIANT(svd, f32, .role = KZ_TUNED, .idea = "subspace iteration that ends in float32",
           .run = run, .supports = svd::supports_subspace, .workspace = workspace,
           .deterministic = true);

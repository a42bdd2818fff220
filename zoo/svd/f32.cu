/* All the vectors at once: subspace iteration, in which a pass over A is one float32 GEMM.
 *
 * Ten passes replace the thousands of `naive`, and nothing returns to the host. The limit is the
 * float32 multipliers, since each element of A meets every vector. */
#include "subspace.cuh"

namespace {

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    return svd::supports_panels(svd_vector_count(args));
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    svd::take_subspace(&arena, args, context);
    return arena.used;
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    return svd::iterate_subspace(
        args, svd::take_subspace(&arena, args, context), context, [&](svd::Product product) {
            return svd::multiply_with_cublas(product, CUBLAS_DEFAULT_MATH, context);
        });
}

} // namespace

KZ_VARIANT(svd, f32, .role = KZ_TUNED, .idea = "subspace iteration with float32 products",
           .run = run, .supports = supports, .workspace = workspace, .deterministic = true,
           .libraries = KZ_CUBLAS);

/* The SVD's one kernel, and its launch. It is cooperative, so that its blocks may wait for each
 * other, and rounds that are not needed cost nothing. */
#include "../../../common/chain.cuh"
#include "../subspace.cuh"
#include "iterate.cuh"

#include <cooperative_groups.h>

namespace svd {
namespace {

/* What the kernel declares for itself is less than this. */
constexpr int STATIC_SHARED_BYTES = 3 << 10;

__global__ void __launch_bounds__(THREADS, 1) svd_subspace(const __grid_constant__ Plan p) {
    end_step(Step::LAUNCH);
    if (p.team_size > 1) {
        if (blockIdx.x < p.teams && threadIdx.x == 0)
            *reinterpret_cast<unsigned *>(p.workspace + blockIdx.x * COUNTER_BYTES) = 0;
        cooperative_groups::this_grid().sync();
    }
    decompose_batch(p);
}

int shared_bytes() {
    return int(kz_max(card::shared_limit() - STATIC_SHARED_BYTES, LEAST_SHARED_BYTES));
}

Plan plan_for(const kz_svd_args *args, kz_precision precision, const kz_context *context) {
    return make_plan(args, precision == KZ_PRECISION_F32, card::multiprocessors(context),
                     shared_bytes(), context->workspace);
}

} // namespace

kz_status supports_subspace(const kz_svd_args *args, const kz_context *context) {
    int64_t count = svd_vector_count(args), most = shared_bytes() / SHARED_BYTES_A_VECTOR;
    if (count > most)
        return kz_fail(KZ_UNSUPPORTED,
                       "k + extra is %lld, and this card's shared memory holds %lld",
                       static_cast<long long>(count), static_cast<long long>(most));
    return KZ_OK;
}

int64_t subspace_workspace(const kz_svd_args *args, kz_precision precision,
                           const kz_context *context) {
    return workspace_bytes(plan_for(args, precision, context));
}

kz_status iterate_subspace(const kz_svd_args *args, kz_precision precision,
                           const kz_context *context) {
    if (!context->workspace)
        return kz_fail(KZ_BAD_INPUT, "context->workspace is NULL");
    Plan p = plan_for(args, precision, context);
    return chain::launch(
        svd_subspace, {unsigned(p.teams * p.team_size), THREADS, p.shared_bytes, true}, context, p);
}

} // namespace svd

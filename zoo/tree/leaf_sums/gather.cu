/* 64-bit integer sums, with many gathers in flight.
 *
 * A block takes an equal slice of the nodes' rows. A thread gathers the gradients of eight rows at
 * once, and meanwhile loads the ids of the next eight. At the root the limit is the bandwidth of
 * memory. Deeper down each row fetches a sector for its 8 bytes, from L2 if another node's block
 * has just brought it there. */
#include "../plan.cuh"

namespace {

/* All the blocks are resident at once. Starting a node costs about as much as NODE_COST rows. */
constexpr int THREADS = 256, ITEMS = 8, BLOCKS_A_MULTIPROCESSOR = 4, NODE_COST = 1024;

template <typename T>
__global__ void __launch_bounds__(THREADS, BLOCKS_A_MULTIPROCESSOR)
    tree_leaf_sums_gather(kz_tree_leaf_sums_args args, plan p, unsigned bands) {
    __shared__ int64_t warp_sums[2][THREADS / WARP];
    for_each_share(p, blockIdx.x, gridDim.x, bands, [&](int node, tree_share share) {
        const uint32_t *ids = args.partition + p.begin(node);
        uint32_t rows[ITEMS];
        auto load_rows = [&](int64_t at) {
#pragma unroll
            for (int i = 0; i < ITEMS; i++, at += THREADS)
                rows[i] = at < share.count ? ids[tree_share_position(share, uint32_t(at))] : 0;
        };
        int64_t gradient = 0, hessian = 0, at = threadIdx.x;
        for (load_rows(at); at < share.count;) {
            pair<T> values[ITEMS];
            load_pairs(args.gradients, rows, values);
            load_rows(at + int64_t(ITEMS) * THREADS);
#pragma unroll
            for (int i = 0; i < ITEMS; i++, at += THREADS)
                if (at < share.count) {
                    gradient += values[i].gradient;
                    hessian += values[i].hessian;
                }
        }
        gradient = warp_sum(gradient);
        hessian = warp_sum(hessian);
        if (lane_index() < 2)
            warp_sums[lane_index()][warp_index()] = lane_index() ? hessian : gradient;
        __syncthreads();
        if (threadIdx.x < 2) {
            int64_t sum = 0;
            for (int64_t part : warp_sums[threadIdx.x])
                sum += part;
            add_atomically(args.sums + 2 * size_t(node) + threadIdx.x, sum);
        }
        __syncthreads();
    });
}

enum { BANDS };
const kz_knob knobs[] = {{"bands", 32, 1, 1024, 1, "bands that a node is cut into, below the root"},
                         {}};

int64_t workspace(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

kz_status run(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    if (args->nodes == 0)
        return KZ_OK;
    plan p = make_plan(args, context, 1, NODE_COST, {args->sums, 16 * args->nodes});
    auto blocks = unsigned(kz_min(args->rows / NODE_COST + args->nodes,
                                  BLOCKS_A_MULTIPROCESSOR * multiprocessors(context)));
    unsigned bands = args->nodes == 1 ? 1 : unsigned(context->knobs[BANDS]);
    return with_fixed_point(args->type, [&](auto value) {
        tree_leaf_sums_gather<decltype(value)>
            <<<blocks, THREADS, 0, kz_stream(context)>>>(*args, p, bands);
    });
}

} // namespace

KZ_VARIANT(tree_leaf_sums, gather, .role = KZ_TUNED, .idea = "integer sums, many gathers in flight",
           .run = run, .workspace = workspace, .knobs = knobs, .deterministic = true);

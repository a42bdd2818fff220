/* 64-bit integer sums, with many gathers in flight.
 *
 * A thread loads all of its row ids, and then all of their gradients, so a tile waits for memory
 * twice. At the root the limit is the bandwidth of memory. Deeper down a node's rows lie far apart,
 * and each fetches a sector for its 8 bytes. So the nodes go through their rows side by side, band
 * by band, and find in L2 the sectors that the others have fetched. */
#include "../plan.cuh"

namespace {

constexpr int THREADS = PLAN_THREADS, ITEMS = 8, TILE = THREADS * ITEMS;

/* With few enough nodes, a block plans for itself, and so need not wait until it has its sums. */
template <typename T>
__global__ void __launch_bounds__(THREADS)
    tree_leaf_sums_gather(kz_tree_leaf_sums_args args, plan p) {
    __shared__ int64_t warp_sums[2][THREADS / WARP], own_starts[THREADS + 2];
    if (p.nodes <= THREADS) {
        p.starts = own_starts;
        fill_starts(p);
        __syncthreads();
    } else {
        chain::await_previous();
    }
    tile t(p, blockIdx.x, int(blockIdx.y), int(gridDim.y));
    if (t.count == 0)
        return chain::await_previous();
    const uint32_t *ids = args.partition + t.position() + threadIdx.x;
    int remaining = t.count - int(threadIdx.x);
    uint32_t rows[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        rows[i] = i * THREADS < remaining ? ids[size_t(i) * THREADS] : 0;
    pair<T> values[ITEMS];
    load_pairs(args.gradients, rows, values);
    int64_t gradient = 0, hessian = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (i * THREADS < remaining) {
            gradient += values[i].gradient;
            hessian += values[i].hessian;
        }

    gradient = warp_sum(gradient);
    hessian = warp_sum(hessian);
    if (lane_index() < 2)
        warp_sums[lane_index()][warp_index()] = lane_index() ? hessian : gradient;
    __syncthreads();
    chain::await_previous(); /* the plan's kernel clears the sums */
    if (threadIdx.x < 2) {
        int64_t sum = 0;
        for (int64_t part : warp_sums[threadIdx.x])
            sum += part;
        add_atomically(args.sums + 2 * size_t(t.node) + threadIdx.x, sum);
    }
}

enum { BANDS };
const kz_knob knobs[] = {{"bands", 16, 1, 1024, 1, "the most bands that a node is cut into"}, {}};

int64_t workspace(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

kz_status run(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    if (args->nodes == 0)
        return KZ_OK;
    /* A band of an average node holds a few tiles, so that few blocks come out empty. */
    int64_t most_bands = args->nodes == 1 ? 1 : kz_max(args->rows / args->nodes / (4 * TILE), 1);
    int bands = int(kz_min(context->knobs[BANDS], most_bands));
    plan p = make_plan(args, context, TILE * bands, 0, {args->sums, 16 * args->nodes});
    dim3 blocks(kz_max(plan::most_units(args->rows, args->nodes, p.unit), 1), bands);
    auto kernel =
        args->type == KZ_I16 ? tree_leaf_sums_gather<int16_t> : tree_leaf_sums_gather<int32_t>;
    return chain::launch(kernel, {blocks, THREADS}, context, *args, p);
}

} // namespace

KZ_VARIANT(tree_leaf_sums, gather, .role = KZ_TUNED, .idea = "integer sums, many gathers in flight",
           .run = run, .workspace = workspace, .knobs = knobs, .deterministic = true);

/* The textbook's three steps, a thread a row: flags with a count for each tile, a scan of the
 * counts, and a scatter. A copy comes first, for the positions outside every segment.
 *
 * A thread has one load in flight, and the scan is a single block. */
#include "../plan.cuh"

namespace {

constexpr int TILE = 256, SCAN_THREADS = 1024;

__global__ void tree_flag_naive(kz_tree_partition_args args, plan p, uint8_t *flags,
                                uint32_t *counts) {
    tile t(p, blockIdx.x);
    bool left = false;
    if (int(threadIdx.x) < t.count) {
        size_t position = t.position() + threadIdx.x;
        unsigned bin = args.bins[args.split_columns[t.node] * args.rows + args.partition[position]];
        left = tree_goes_left(args.masks + KZ_TREE_MASK_WORDS * size_t(t.node), bin);
        flags[position] = left;
    }
    int lefts = __syncthreads_count(left);
    if (threadIdx.x == 0)
        counts[blockIdx.x] = lefts;
}

/* Each count becomes the sum of those before it, and one more holds the total. */
__global__ void __launch_bounds__(SCAN_THREADS) tree_scan_naive(uint32_t *counts, int64_t tiles) {
    uint32_t total = 0;
    for (int64_t base = 0; base <= tiles; base += SCAN_THREADS) {
        int64_t i = base + threadIdx.x;
        uint32_t before = running_sum<SCAN_THREADS>(i < tiles ? counts[i] : 0, &total);
        if (i <= tiles)
            counts[i] = before;
    }
}

__global__ void tree_scatter_naive(kz_tree_partition_args args, plan p, const uint8_t *flags,
                                   const uint32_t *sums) {
    tile t(p, blockIdx.x);
    if (t.count == 0)
        return;
    size_t position = t.position() + threadIdx.x;
    bool inside = int(threadIdx.x) < t.count;
    uint32_t left = inside ? flags[position] : 0, so_far = sums[blockIdx.x] - sums[t.first];
    uint32_t lefts_before = running_sum<TILE>(left, &so_far);
    uint32_t lefts = sums[p.starts[t.node + 1]] - sums[t.first];
    if (inside)
        args.partitioned[left ? t.begin + lefts_before : position - lefts_before + lefts] =
            args.partition[position];
    if (position == t.begin)
        args.left_counts[t.node] = lefts;
}

int64_t tiles_of(const kz_tree_partition_args *args) {
    return plan::most_units(args->rows, args->nodes, TILE);
}

int64_t workspace(const kz_tree_partition_args *args, const kz_context *context) {
    return plan::bytes(args->nodes) + 4 * (tiles_of(args) + 1) + args->rows;
}

kz_status run(const kz_tree_partition_args *args, const kz_context *context) {
    cudaStream_t stream = kz_stream(context);
    KZ_TRY(
        kz_cuda_status(cudaMemcpyAsync(args->partitioned, args->partition, size_t(4 * args->rows),
                                       cudaMemcpyDeviceToDevice, stream)));
    plan p = make_plan(args, context, TILE, 0, {args->left_counts, 4 * args->nodes});
    if (args->nodes > 0 && args->rows > 0) {
        int64_t tiles = tiles_of(args);
        auto *counts = reinterpret_cast<uint32_t *>(p.starts) + plan::bytes(args->nodes) / 4;
        auto *flags = reinterpret_cast<uint8_t *>(counts + tiles + 1);
        tree_flag_naive<<<unsigned(tiles), TILE, 0, stream>>>(*args, p, flags, counts);
        tree_scan_naive<<<1, SCAN_THREADS, 0, stream>>>(counts, tiles);
        tree_scatter_naive<<<unsigned(tiles), TILE, 0, stream>>>(*args, p, flags, counts);
    }
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_partition, naive, .role = KZ_NAIVE, .idea = "flags, a scan and a scatter",
           .run = run, .workspace = workspace, .deterministic = true);

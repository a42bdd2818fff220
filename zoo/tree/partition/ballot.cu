/* Two passes over the row ids, with one bit a row between them, and no scan.
 *
 * No right row can be placed before its node's left count is known, so two passes are the fewest.
 * The first gathers the bins, and keeps the flags and the counts of tiles and of groups of tiles.
 * The second adds up the few counts before its tile, and ranks rows by ballot. It runs backwards,
 * to start on the ids that are still in L2. The limit is the bandwidth of memory: below the root,
 * mostly that of the sectors which the gather fetches for one byte each. */
#include "../plan.cuh"

namespace {

/* A warp takes ITEMS times 32 consecutive positions. A group has a tile for every thread. */
constexpr int THREADS = 256, WARPS = THREADS / WARP, ITEMS = 16, TILE = THREADS * ITEMS;
constexpr int GROUP = THREADS;

struct scratch {
    uint32_t *tile_lefts, *group_lefts;
    uint16_t *flags; /* a thread's ITEMS bits */
};

__device__ int own_offset() {
    return warp_index() * WARP * ITEMS + lane_index();
}

/* Past the tile's end, row 0 stands in. */
__device__ void load_rows(const uint32_t *ids, int count, uint32_t (&rows)[ITEMS]) {
    ids += own_offset();
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        rows[i] = i * WARP < count - own_offset() ? ids[size_t(i) * WARP] : 0;
}

/* Block b copies the bth TILE positions. The second pass then overwrites those in segments. */
__device__ void copy_positions(const kz_tree_partition_args &args) {
    int64_t first = int64_t(blockIdx.x) * TILE;
    int count = int(kz_max(kz_min(args.rows - first, TILE), 0));
    uint32_t rows[ITEMS];
    load_rows(args.partition + first, count, rows);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (i * WARP < count - own_offset())
            args.partitioned[first + (own_offset() + i * WARP)] = rows[i];
}

__global__ void __launch_bounds__(THREADS)
    tree_flag_ballot(kz_tree_partition_args args, plan p, scratch s) {
    __shared__ uint32_t warp_lefts[WARPS];
    chain::await_previous();
    bool has_gaps = p.covered_rows() < args.rows;
    tile t(p, blockIdx.x);
    if (has_gaps)
        copy_positions(args);
    if (t.count == 0)
        return;
    const uint8_t *column = args.bins + args.split_columns[t.node] * args.rows;
    uint32_t mask_word =
        args.masks[KZ_TREE_MASK_WORDS * size_t(t.node) + lane_index() % KZ_TREE_MASK_WORDS];
    uint32_t rows[ITEMS], bins[ITEMS], flags = 0;
    load_rows(args.partition + t.position(), t.count, rows);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        bins[i] = column[rows[i]];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        flags |= (__shfl_sync(ALL_LANES, mask_word, int(bins[i] / 32)) >> bins[i] % 32 & 1) << i;
    int inside = min(max(t.count - own_offset() + WARP - 1, 0) / WARP, ITEMS);
    flags &= (1U << inside) - 1;
    s.flags[thread_index()] = uint16_t(flags);

    uint32_t lefts = warp_sum(__popc(flags));
    if (lane_index() == 0)
        warp_lefts[warp_index()] = lefts;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < WARPS; warp++)
            lefts += warp_lefts[warp];
        s.tile_lefts[blockIdx.x] = lefts;
        atomicAdd(s.group_lefts + blockIdx.x / GROUP, lefts);
        atomicAdd(args.left_counts + t.node, lefts);
    }
}

/* This thread's share of the left rows in tiles [first, end): whole groups, and tiles either side.
 */
__device__ uint32_t share_of_lefts(const scratch &s, unsigned first, unsigned end) {
    unsigned up = min((first + GROUP - 1) / GROUP * GROUP, end),
             down = max(end / GROUP * GROUP, up);
    uint32_t lefts = first + threadIdx.x < up ? s.tile_lefts[first + threadIdx.x] : 0;
    lefts += down + threadIdx.x < end ? s.tile_lefts[down + threadIdx.x] : 0;
    for (unsigned group = up / GROUP + threadIdx.x; group < down / GROUP; group += THREADS)
        lefts += s.group_lefts[group];
    return lefts;
}

/* Leaves a warp's `lefts` left rows and then its right ones in shared memory, from where they can
 * be stored in two runs. Stand-ins go right, and so come last. */
__device__ void split_in_warp(const uint32_t (&rows)[ITEMS], uint32_t flags, uint32_t lefts,
                              uint32_t *staged) {
    uint32_t seen = 0, lower_lanes = (1U << lane_index()) - 1;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        bool left = flags >> i & 1;
        uint32_t ballot = __ballot_sync(ALL_LANES, left);
        uint32_t before = seen + __popc(ballot & lower_lanes);
        staged[left ? before : lefts + (i * WARP + lane_index() - before)] = rows[i];
        seen += __popc(ballot);
    }
}

__global__ void __launch_bounds__(THREADS, 4)
    tree_scatter_ballot(kz_tree_partition_args args, plan p, scratch s) {
    __shared__ uint32_t earlier_lefts[WARPS], warp_lefts[WARPS], staged[WARPS][WARP * ITEMS];
    chain::await_previous();
    unsigned index = gridDim.x - 1 - blockIdx.x;
    tile t(p, index);
    if (t.count == 0)
        return;
    uint32_t rows[ITEMS];
    load_rows(args.partition + t.position(), t.count, rows);
    uint32_t flags = s.flags[size_t(index) * THREADS + threadIdx.x];
    uint32_t node_lefts = args.left_counts[t.node];
    uint32_t earlier = warp_sum(share_of_lefts(s, unsigned(t.first), index));
    uint32_t own = warp_sum(__popc(flags));
    if (lane_index() == 0) {
        earlier_lefts[warp_index()] = earlier;
        warp_lefts[warp_index()] = own;
    }
    split_in_warp(rows, flags, own, staged[warp_index()]);
    __syncthreads();
    uint32_t lefts = 0; /* in the node, before this warp's positions */
    for (int warp = 0; warp < WARPS; warp++)
        lefts += earlier_lefts[warp] + (warp < warp_index() ? warp_lefts[warp] : 0);
    uint32_t rights = t.before + warp_index() * WARP * ITEMS - lefts;
#pragma unroll
    for (int i = 0; i < ITEMS; i++) {
        uint32_t rank = i * WARP + lane_index();
        uint32_t place = rank < own ? lefts + rank : node_lefts + rights + (rank - own);
        if (i * WARP < t.count - own_offset())
            args.partitioned[t.begin + place] = staged[warp_index()][rank];
    }
}

int64_t tiles_of(const kz_tree_partition_args *args) {
    return plan::most_units(args->rows, args->nodes, TILE);
}

int64_t workspace(const kz_tree_partition_args *args, const kz_context *context) {
    int64_t tiles = tiles_of(args);
    return plan::bytes(args->nodes) + tiles * (2 * THREADS + 4) + 4 * kz_divide_up(tiles, GROUP);
}

kz_status run(const kz_tree_partition_args *args, const kz_context *context) {
    cudaStream_t stream = kz_stream(context);
    if (args->nodes == 0)
        return kz_cuda_status(cudaMemcpyAsync(args->partitioned, args->partition,
                                              size_t(4 * args->rows), cudaMemcpyDeviceToDevice,
                                              stream));
    int64_t tiles = tiles_of(args);
    scratch s;
    s.flags = static_cast<uint16_t *>(context->workspace) + plan::bytes(args->nodes) / 2;
    s.tile_lefts = reinterpret_cast<uint32_t *>(s.flags + tiles * THREADS);
    s.group_lefts = s.tile_lefts + tiles;
    plan p = make_plan(args, context, TILE, 0, {args->left_counts, 4 * args->nodes},
                       {s.group_lefts, 4 * kz_divide_up(tiles, GROUP)});
    if (tiles == 0)
        return kz_launched();
    KZ_TRY(chain::launch(tree_flag_ballot, {unsigned(tiles), THREADS}, context, *args, p, s));
    return chain::launch(tree_scatter_ballot, {unsigned(tiles), THREADS}, context, *args, p, s);
}

} // namespace

KZ_VARIANT(tree_partition, ballot, .role = KZ_TUNED,
           .idea = "two passes with a bit a row between them; ranks by ballot", .run = run,
           .workspace = workspace, .deterministic = true);

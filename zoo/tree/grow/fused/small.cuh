/* A level's small nodes. A block takes 32 columns of one, sums its rows into the table of
 * banked.cuh, and scans that where it lies: a lane takes a column, and a warp a run of bins.
 *
 * Two blocks share a multiprocessor, so that one's float64 arithmetic and its wait for its first
 * rows overlap the other's atomics. They are small, since every thread pays for a scan's fixed
 * steps. */
#ifndef KZOO_TREE_SMALL_CUH
#define KZOO_TREE_SMALL_CUH

#include "large.cuh"

namespace {

constexpr int SMALL_THREADS = 256, SMALL_BLOCKS = 2, SMALL_WARPS = SMALL_THREADS / WARP;
constexpr int SMALL_RUN = KZ_TREE_MAX_BINS / SMALL_WARPS;

/* More than the kernel's own arrays take, beside the table. */
constexpr int SMALL_STATIC_BYTES = 6 << 10;

/* The sums before each run, and then those of the whole column. */
__shared__ int64_t run_sums[2][SMALL_WARPS + 1][WARP];

template <bool WIDE, typename Accumulator>
__device__ tree_candidate scan_table(const growth &g, const workbench &w,
                                     const Accumulator &accumulator, int group) {
    auto before = run_sums;
    int lane = lane_index(), warp = warp_index(), first = warp * SMALL_RUN;
    auto at = [&](int bin) {
        const uint32_t *word = w.table + (bin * WARP + lane),
                       *copy = w.table + (bin * WARP + (lane ^ CELLS));
        tree_sums sums = {accumulator.sum(word, false), accumulator.sum(word, true)};
        if (WIDE)
            return sums;
        return tree_plus(sums, {accumulator.sum(copy, false), accumulator.sum(copy, true)});
    };
    tree_sums own = {};
#pragma unroll 4
    for (int i = 0; i < SMALL_RUN; i++)
        own = tree_plus(own, at(first + i));
    before[0][warp + 1][lane] = own.gradient;
    before[1][warp + 1][lane] = own.hessian;
    __syncthreads();
    if (warp < 2) {
        int64_t sum = before[warp][0][lane] = 0;
#pragma unroll
        for (int run = 1; run <= SMALL_WARPS; run++)
            before[warp][run][lane] = sum += before[warp][run][lane];
    }
    __syncthreads();
    thresholds t = {uint32_t(group * WARP + lane),
                    first,
                    lane < w.columns ? w.bin_count - 1 - first : 0,
                    {before[0][warp][lane], before[1][warp][lane]},
                    at(w.bin_count - 1),
                    {before[0][SMALL_WARPS][lane], before[1][SMALL_WARPS][lane]}};
    auto highest = [&](float score) {
        __shared__ float of_warps[SMALL_WARPS];
        score = warp_highest(score);
        if (lane == 0)
            of_warps[warp] = score;
        __syncthreads();
        return warp_highest(of_warps[lane % SMALL_WARPS]);
    };
    return best_in_run<SMALL_RUN>(g.judge(), t, [&](int i) { return at(first + i); }, highest);
}

/* Blocks take the pieces as they come free, and ask for the next before they start on one. */
template <typename Accumulator>
__global__ void __launch_bounds__(SMALL_THREADS, SMALL_BLOCKS)
    tree_split_small(growth g, int level) {
    extern __shared__ uint4 table[];
    __shared__ uint32_t next;
    chain::await_previous();
    agenda *work = &g.tally->levels[level];
    const Accumulator accumulator(g);
    uint32_t pieces = work->small_nodes * g.groups;
    for (uint32_t piece = blockIdx.x; piece < pieces; piece = next) {
        small_node n = g.small_nodes[piece / g.groups];
        int group = int(piece % g.groups);
        uint32_t taken = threadIdx.x == 0 ? atomicAdd(&work->taken, 1) : 0;
        workbench w = bench_of(g, table, group);
        clear<Accumulator>(table);
        __syncthreads();
        add_rows<reading::VECTOR>(w, accumulator, g.args.gradients, n.ids, tree_share{n.count}, 0);
        if (threadIdx.x == 0)
            next = gridDim.x + taken;
        __syncthreads();
        write_best_in_block<SMALL_WARPS>(w.wide ? scan_table<true>(g, w, accumulator, group)
                                                : scan_table<false>(g, w, accumulator, group),
                                         g.candidates_of(n.node, level) + group);
    }
}

} // namespace

#endif

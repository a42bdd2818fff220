/* A level's small nodes. A block takes 32 columns of one, sums its rows into the table of
 * banked.cuh, and scans that where it lies: a lane takes a column, and a warp a run of bins.
 *
 * Two blocks share a multiprocessor, so that one's scan and its wait for its first
 * rows overlap the other's atomics. They are small, since every thread pays for a scan's fixed
 * steps. */
#ifndef KZOO_TREE_SMALL_CUH
#define KZOO_TREE_SMALL_CUH

#include "large.cuh"

namespace {

constexpr int SMALL_THREADS = 256, SMALL_BLOCKS = 2, SMALL_WARPS = SMALL_THREADS / WARP;
constexpr int SMALL_RUN = KZ_TREE_MAX_BINS / SMALL_WARPS;

/* More than the kernel's own arrays take. With no more than this, two q31 blocks leave an H100
 * 60 KiB of L1 and not 28, and every row that is on its way holds two lines of that. */
constexpr int SMALL_STATIC_BYTES = 1 << 10;

/* Sets `before` and `whole` from each thread's sums of its run. They pass through four words of
 * that run in the table, which are then put back. By the whole block, once it has read the table.
 */
__device__ inline void sum_runs(uint32_t *table, tree_sums own, thresholds *t) {
    auto word = [&](int run, int i) {
        return table + ((run * SMALL_RUN + i) * WARP + lane_index());
    };
    uint32_t kept[4], words[4];
    memcpy(words, &own, sizeof own);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; i++) {
        kept[i] = *word(warp_index(), i);
        *word(warp_index(), i) = words[i];
    }
    __syncthreads();
#pragma unroll
    for (int run = 0; run < SMALL_WARPS; run++) {
        t->before = run == warp_index() ? t->whole : t->before;
#pragma unroll
        for (int i = 0; i < 4; i++)
            words[i] = *word(run, i);
        memcpy(&own, words, sizeof own);
        t->whole = tree_plus(t->whole, own);
    }
    __syncthreads();
#pragma unroll
    for (int i = 0; i < 4; i++)
        *word(warp_index(), i) = kept[i];
    __syncwarp();
}

/* Unless WIDE, the table holds two copies of each column. */
template <bool WIDE, typename Accumulator>
__device__ tree_candidate scan_table(const growth &g, const workbench &w,
                                     const Accumulator &accumulator, int group) {
    __shared__ float bars[SMALL_WARPS];
    int lane = lane_index(), first = warp_index() * SMALL_RUN;
    auto in_slot = [&](int bin, int slot) {
        const uint32_t *word = w.table + (bin * WARP + slot);
        return tree_sums{accumulator.sum(word, false), accumulator.sum(word, true)};
    };
    auto at = [&](int bin) {
        return WIDE ? in_slot(bin, lane)
                    : tree_plus(in_slot(bin, lane), in_slot(bin, lane ^ CELLS));
    };
    auto highest = [&](float bar) {
        bar = warp_highest(bar);
        if (lane == 0)
            bars[warp_index()] = bar;
        __syncthreads();
        return warp_highest(bars[lane % SMALL_WARPS]);
    };
    thresholds t = {.column = uint32_t(group * WARP + lane),
                    .first = first,
                    .count = lane < w.columns ? w.bin_count - 1 - first : 0,
                    .missing = at(w.bin_count - 1)};
    tree_sums own = {};
#pragma unroll 8
    for (int i = 0; i < SMALL_RUN; i++)
        own = tree_plus(own, at(first + i));
    sum_runs(w.table, own, &t);
    return best_in_run<SMALL_RUN>(g.judge(), t, [&](int i) { return at(first + i); }, highest);
}

/* Blocks take the pieces as they come free, and ask for the next before they start on one. */
template <typename Accumulator>
__global__ void __launch_bounds__(SMALL_THREADS, SMALL_BLOCKS)
    tree_split_small(growth g, int level) {
    uint4 *table = shared_table();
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

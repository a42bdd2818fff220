/* How many threads find one best split. Each takes a run of a column's bins, learns the sums before
 * its run from a scan, and tries its own thresholds. Their bests are then merged by the rule for
 * ties, which no order of merging can change. */
#ifndef KZOO_TREE_SCAN_CUH
#define KZOO_TREE_SCAN_CUH

#include "../../common/chain.cuh"
#include "../device.cuh"
#include "../training.h"

namespace {

/* What a thread with no column offers. Any other candidate beats it. */
__device__ inline tree_candidate no_candidate() {
    return {-1};
}

struct alignas(16) aligned_sums : tree_sums {};

/* The best of thresholds [first, first + RUN). `bin(i)` gives the sums of bin first + i. */
template <int RUN, typename Bin>
__device__ tree_candidate best_in_run(const tree_judge &judge, int bin_count, uint32_t column,
                                      int first, tree_sums left, tree_sums missing, tree_sums whole,
                                      Bin bin) {
    tree_candidate best = {0, column, 0, {}, whole};
    double whole_score = tree_score(&judge, whole);
#pragma unroll 2
    for (int i = 0; i < min(RUN, bin_count - 1 - first); i++) {
        left = tree_plus(left, bin(i));
        tree_try_threshold(&judge, uint32_t(first + i), left, missing, whole_score, &best);
    }
    return best;
}

/* True in one lane of the warp. */
__device__ inline bool is_best_in_warp(const tree_candidate &own) {
    double gain = across_warp(own.gain, [](double a, double b) { return a > b ? a : b; });
    uint64_t place = own.gain == gain ? uint64_t(own.column) << 32 | own.cut : UINT64_MAX;
    uint64_t first = across_warp(place, [](uint64_t a, uint64_t b) { return a < b ? a : b; });
    return lane_index() == __ffs(int(__ballot_sync(ALL_LANES, place == first))) - 1;
}

/* By a whole block, which must pass a barrier before it calls this again. */
template <int WARPS>
__device__ void write_best_in_block(tree_candidate own, tree_candidate *best) {
    __shared__ tree_candidate of_warps[WARPS];
    if (is_best_in_warp(own))
        of_warps[warp_index()] = own;
    __syncthreads();
    if (warp_index() == 0) {
        own = of_warps[lane_index() % WARPS];
        if (is_best_in_warp(own))
            *best = own;
    }
}

/* A lane's share of some candidates. */
__device__ inline tree_candidate best_of_lane(const tree_candidate *candidates, int64_t count) {
    tree_candidate best = no_candidate();
    for (int64_t i = lane_index(); i < count; i += WARP) {
        tree_candidate next = candidates[i];
        best = tree_beats(&next, &best) ? next : best;
    }
    return best;
}

/* ---- A warp a column ---- */

constexpr int SCAN_WARPS = 4, SCAN_THREADS = SCAN_WARPS * WARP;

__host__ __device__ inline int64_t scan_blocks(int64_t columns) {
    return kz_divide_up(columns, SCAN_WARPS);
}

__device__ inline tree_sums from_lane(tree_sums sums, int lane) {
    return {__shfl_sync(ALL_LANES, sums.gradient, lane),
            __shfl_sync(ALL_LANES, sums.hessian, lane)};
}

/* `bins[i]` holds bin 32 i + lane, as whole lines were loaded, or zeros past the last. Shared
 * memory turns them into runs; a gap after each keeps the lanes in different banks. */
constexpr int SCAN_RUN = KZ_TREE_MAX_BINS / WARP;

__device__ inline tree_candidate scan_column(const tree_judge &judge, int bin_count,
                                             uint32_t column, const tree_sums (&bins)[SCAN_RUN]) {
    __shared__ aligned_sums staged[SCAN_WARPS][WARP][SCAN_RUN + 1];
    auto runs = staged[warp_index()];
    int lane = lane_index();
#pragma unroll
    for (int i = 0; i < SCAN_RUN; i++)
        runs[(i * WARP + lane) / SCAN_RUN][lane % SCAN_RUN] = {bins[i]};
    __syncwarp();
    auto bin = [&](int i) -> tree_sums { return aligned_sums(runs[lane][i]); };
    tree_sums own = {};
#pragma unroll
    for (int i = 0; i < SCAN_RUN; i++)
        own = tree_plus(own, bin(i));
    tree_sums through = own;
    for (int distance = 1; distance < WARP; distance *= 2) {
        tree_sums earlier = from_lane(through, lane - distance);
        through = lane >= distance ? tree_plus(through, earlier) : through;
    }
    tree_sums missing = runs[(bin_count - 1) / SCAN_RUN][(bin_count - 1) % SCAN_RUN];
    return best_in_run<SCAN_RUN>(judge, bin_count, column, lane * SCAN_RUN,
                                 tree_minus(through, own), missing, from_lane(through, WARP - 1),
                                 bin);
}

template <typename Sums>
__device__ void load_column(const Sums *column, int bin_count, tree_sums (&bins)[SCAN_RUN]) {
#pragma unroll
    for (int i = 0; i < SCAN_RUN; i++)
        bins[i] =
            i * WARP + lane_index() < bin_count ? Sums(column[i * WARP + lane_index()]) : Sums{};
}

} // namespace

#endif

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

/* Scores in float32 and in the units of the sums, which rule out nearly all candidates at a quarter
 * of the cost. With hessians of at least 1 and gradients below 2^63, nothing overflows or
 * underflows, and a dozen roundings stay within 2^-20. A lambda that would underflow them makes
 * every score 0. */
struct screen {
    static constexpr float MARGIN = 0x1p-18F;
    float lambda, least;  /* the least hessian of a child */
    float top = -1;       /* the highest score so far */
    float bar = 0;        /* just below the highest whose children are surely heavy enough */
    uint32_t chances = 0; /* a bit for each threshold that may reach the bar, and perhaps others */

    __device__ explicit screen(const tree_judge &judge) {
        double scale =
            __hiloint2double(0x7FE00000 - __double2hiint(judge.hessian_unit), 0); /* 1 / it */
        double scaled = judge.settings.lambda * scale;
        lambda = scaled > 0x1p100 ? INFINITY : float(scaled);
        least = float(fmin(fmax(judge.settings.min_child_weight * scale, 1.0), 0x1p100));
    }

    __device__ static float inverse(float value) {
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(value));
        return value;
    }

    __device__ void raise_bar(float to) {
        bar = fmaxf(bar, to);
        chances = top < bar ? 0 : chances;
    }

    __device__ void consider(uint32_t bit, tree_sums left, tree_sums whole) {
        tree_sums right = tree_minus(whole, left);
        float g[] = {float(left.gradient), float(right.gradient)};
        float h[] = {float(left.hessian), float(right.hessian)}, lighter = fminf(h[0], h[1]);
        float score = g[0] * g[0] * inverse(h[0] + lambda) + g[1] * g[1] * inverse(h[1] + lambda);
        raise_bar(lighter >= least * (1 + MARGIN) ? score * (1 - MARGIN) : 0);
        if (lighter >= least * (1 - MARGIN) && score >= bar) {
            top = fmaxf(top, score);
            chances |= bit;
        }
    }
};

__device__ inline uint32_t warp_highest_word(uint32_t value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(ALL_LANES, value);
#else
    return across_warp(value, [](uint32_t a, uint32_t b) { return max(a, b); });
#endif
}

/* Of values that are not negative. */
__device__ inline float warp_highest(float value) {
    return __uint_as_float(warp_highest_word(__float_as_uint(value)));
}

/* A thread's thresholds: `count` of them from `first` on, which may be none. */
struct thresholds {
    uint32_t column;
    int first, count;
    tree_sums before, missing, whole;
};

/* The best of a thread's thresholds, or no split if another thread surely has a better one.
 * `bin(i)` gives the sums of bin first + i. `highest` gives the greatest of its argument among
 * threads whose `whole` is the same, all of which call this. */
template <int RUN, typename Bin, typename Highest>
__device__ tree_candidate best_in_run(const tree_judge &judge, thresholds t, Bin bin,
                                      Highest highest) {
    screen s(judge);
    tree_sums left = t.before;
    int count = min(t.count, RUN);
#pragma unroll 4
    for (int i = 0; i < count; i++) {
        left = tree_plus(left, bin(i));
        s.consider(1U << i, left, t.whole);
    }
    left = tree_plus(t.before, t.missing);
#pragma unroll 2
    for (int i = 0; i < count && !tree_is_empty(t.missing); i++) {
        left = tree_plus(left, bin(i));
        s.consider(1U << i, left, t.whole);
    }
    s.raise_bar(highest(s.bar));

    tree_candidate best = {0, t.column, 0, {}, t.whole};
    left = t.before;
#pragma unroll 1
    for (int i = 0; s.chances != 0; i++, s.chances >>= 1) {
        left = tree_plus(left, bin(i));
        if (s.chances & 1)
            tree_try_threshold(&judge, uint32_t(t.first + i), left, t.missing,
                               tree_score(&judge, t.whole), &best);
    }
    return best;
}

/* True in one lane of the warp. */
__device__ inline bool is_best_in_warp(const tree_candidate &own) {
    /* A gain of 0 or more orders as its bits do, and a negative one comes below. */
    uint64_t bits = own.gain < 0 ? 0 : uint64_t(__double_as_longlong(own.gain)) + 1;
    bool leads = true;
    uint32_t keys[] = {uint32_t(bits >> 32), uint32_t(bits), ~own.column, ~own.cut};
#pragma unroll
    for (uint32_t key : keys)
        leads &= key == warp_highest_word(leads ? key : 0);
    return lane_index() == __ffs(int(__ballot_sync(ALL_LANES, leads))) - 1;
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
    return best_in_run<SCAN_RUN>(judge,
                                 {column, lane * SCAN_RUN, bin_count - 1 - lane * SCAN_RUN,
                                  tree_minus(through, own), missing, from_lane(through, WARP - 1)},
                                 bin, warp_highest);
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

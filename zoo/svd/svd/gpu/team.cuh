/* A team is the blocks that work on one matrix: the whole card for a single matrix, and as few as
 * one block in a batch. Every block of a team takes each decision for itself, from the same numbers
 * in the same order, and so all of them reach the same barriers. */
#ifndef KZOO_SVD_TEAM_CUH
#define KZOO_SVD_TEAM_CUH

#include "instructions.cuh"

namespace svd {

/* One block a multiprocessor, which leaves each thread 255 registers. */
constexpr int WARPS = 8, THREADS = WARPS * WARP;

/* Several minutes. A barrier that lasts longer has lost a block. */
constexpr unsigned MOST_POLLS = 1U << 29;

struct Team {
    unsigned *arrivals, awaited;
    int rank, size;
};

__device__ inline Team &team() {
    __shared__ Team state;
    return state;
}

__device__ inline int thread() {
    return int(threadIdx.x);
}

/* A thread's place among all those of its team, and their number. */
__device__ inline int team_thread() {
    return team().rank * THREADS + thread();
}

__device__ inline int team_threads() {
    return team().size * THREADS;
}

/* Afterwards every block sees what the others wrote before. */
__device__ __noinline__ void sync_team() {
    Team &t = team();
    __syncthreads();
    if (t.size == 1)
        return;
    if (thread() == 0) {
        unsigned awaited = t.awaited += unsigned(t.size);
        count_and_release(t.arrivals);
#pragma unroll 1
        for (unsigned polls = 0; int(acquire(t.arrivals) - awaited) < 0; polls++)
            if (polls == MOST_POLLS)
                __trap();
    }
    __syncthreads();
}

/* mk/measure/svd_steps.cu builds the kernel with an end_step that reads the clock. */
enum class Step { LAUNCH, COPY, PASS, COLLECT, GRAM, FACTOR, APPLY, TEST, REDUCE, SOLVE, FINISH };

#ifdef SVD_TIMES_STEPS
__device__ void end_step(Step step);
#else
__device__ inline void end_step(Step) {}
#endif

/* Gives every thread the combination of the block's values. */
template <typename T, typename Combine>
__device__ T across_block(T value, Combine combine) {
    __shared__ T parts[WARPS];
    value = simt::across_warp(value, combine);
    __syncthreads();
    if (simt::lane_index() == 0)
        parts[simt::warp_index()] = value;
    __syncthreads();
    value = parts[0];
    for (int warp = 1; warp < WARPS; warp++)
        value = combine(value, parts[warp]);
    return value;
}

__device__ __noinline__ float block_sum(float value) {
    return across_block(value, [](float a, float b) { return a + b; });
}

__device__ __noinline__ float block_max(float value) {
    return across_block(value, [](float a, float b) { return fmaxf(a, b); });
}

} // namespace svd

#endif

/* How the prioritized sampler makes its weights in the same launch, with no scratch memory.
 *
 * A weight needs the least probability of the whole batch, so it must wait for every draw. The
 * launch is therefore cooperative, and has a few more blocks that only weigh. The others arrive at
 * the grid's barrier as soon as they have stored their probabilities, and gather their rows
 * meanwhile. Each weighing block finds the least for itself, which spares a second barrier. */
#ifndef KZOO_REPLAY_WEIGHTS_CUH
#define KZOO_REPLAY_WEIGHTS_CUH

#include "../../common/warp.cuh"
#include "../draws.h"

#include <cooperative_groups.h>

/* Makes what the block has stored visible to those that wait, and then does the work. A toolkit
 * whose barrier cannot be split does the work first. */
template <typename Work>
__device__ void arrive_and_then(Work work) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
#if CUDART_VERSION >= 12040
    auto token = grid.barrier_arrive();
    work();
    grid.barrier_wait(static_cast<decltype(token) &&>(token));
#else
    work();
    grid.sync();
#endif
}

struct weight_plan {
    const float *probabilities;
    float *weights;
    float beta;
    uint32_t batch, blocks;
};

/* For the block of this number among the weighing ones, once it has passed the barrier. */
__device__ inline void weigh(const weight_plan &w, uint32_t block) {
    constexpr int DEPTH = 16;
    __shared__ float least_of_warp[simt::WARP];
    float least = 1;
    for (uint32_t first = threadIdx.x; first < w.batch; first += DEPTH * blockDim.x) {
        float held[DEPTH];
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            held[i] = __ldcg(w.probabilities + min(first + i * blockDim.x, w.batch - 1));
#pragma unroll
        for (float probability : held)
            least = fminf(least, probability);
    }
    uint32_t own = block * blockDim.x + threadIdx.x;
    float probability = __ldcg(w.probabilities + min(own, w.batch - 1));
    auto lesser = [](float a, float b) { return fminf(a, b); };
    least = simt::across_warp(least, lesser);
    if (simt::lane_index() == 0)
        least_of_warp[simt::warp_index()] = least;
    __syncthreads();
    least =
        simt::across_warp(least_of_warp[simt::lane_index() % (blockDim.x / simt::WARP)], lesser);
    while (own < w.batch) {
        uint32_t next = own + w.blocks * blockDim.x;
        float coming = __ldcg(w.probabilities + min(next, w.batch - 1));
        w.weights[own] = replay_weight(probability, least, w.beta);
        own = next;
        probability = coming;
    }
}

#endif

/* How the prioritized sampler makes its weights in the same launch, with no scratch memory.
 *
 * A weight needs the least probability of the whole batch, so it must wait for every draw, and the
 * launch is cooperative. A block arrives at the grid's barrier as soon as it has stored its
 * probabilities, and gathers its rows while the others arrive.
 *
 * After that, each block reads all of a small batch's probabilities. In a large batch the blocks
 * instead leave their own least ones at the start of `weights`, and a second barrier lets all read
 * those before they are overwritten. */
#ifndef KZOO_REPLAY_WEIGHTS_CUH
#define KZOO_REPLAY_WEIGHTS_CUH

#include "../../common/warp.cuh"
#include "../draws.h"

#include <cooperative_groups.h>

/* Does the work. If the block `arrives`, it first makes its stores visible to the grid, and waits
 * for the grid afterwards. A toolkit whose barrier cannot be split does both afterwards. */
template <typename Work>
__device__ void barrier_if(bool arrives, Work work) {
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
#if CUDART_VERSION >= 12040
    using token = cooperative_groups::grid_group::arrival_token;
    token arrival = arrives ? grid.barrier_arrive() : token();
    work();
    if (arrives)
        grid.barrier_wait(static_cast<token &&>(arrival));
#else
    work();
    if (arrives)
        grid.sync();
#endif
}

/* Every thread of the block calls each of these. A barrier must lie between the two. */
template <int THREADS>
struct weigher {
    static constexpr int DEPTH = 8; /* loads in flight */

    const float *probabilities;
    float *weights;
    float beta;
    uint32_t batch;

    /* `least` is that of the thread's own draws. */
    __device__ void offer(float least) const {
        if (!is_large())
            return;
        least = least_of_block(least);
        if (threadIdx.x == 0)
            weights[blockIdx.x] = least;
    }

    __device__ void weigh() const {
        auto draw = uint32_t(simt::thread_index());
        float probability = probabilities[min(draw, batch - 1)];
        float least =
            least_of(is_large() ? weights : probabilities, is_large() ? gridDim.x : batch);
        if (is_large())
            cooperative_groups::this_grid().sync();
        while (draw < batch) {
            weights[draw] = replay_weight(probability, least, beta);
            draw += gridDim.x * THREADS;
            probability = probabilities[min(draw, batch - 1)];
        }
    }

  private:
    /* Up to here, reading every probability takes less time than a barrier does. */
    __device__ bool is_large() const {
        return batch > max(gridDim.x, 2 * DEPTH * THREADS);
    }

    __device__ static float least_of_block(float least) {
        __shared__ float of_warp[THREADS / simt::WARP];
        least = simt::across_warp(least, [](float a, float b) { return fminf(a, b); });
        if (simt::lane_index() == 0)
            of_warp[simt::warp_index()] = least;
        __syncthreads();
        for (float other : of_warp)
            least = fminf(least, other);
        return least;
    }

    /* Loads past the end repeat the last value. */
    __device__ static float least_of(const float *values, uint32_t count) {
        float least = 1;
#pragma unroll 1
        for (uint32_t first = threadIdx.x; first < count; first += DEPTH * THREADS)
#pragma unroll
            for (int i = 0; i < DEPTH; i++)
                least = fminf(least, values[min(first + i * THREADS, count - 1)]);
        return least_of_block(least);
    }
};

#endif

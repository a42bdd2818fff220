/* The largest of the magnitudes that a row's threads hold: those of a warp, of a block, or from
 * sm_90 on, of a cluster of blocks along y. */
#ifndef KZOO_SWIGLU_MAXIMUM_CUH
#define KZOO_SWIGLU_MAXIMUM_CUH

#include "shares.cuh"

namespace {

constexpr int MOST_THREADS = 1024, MOST_BLOCKS = 8;

/* The bits of magnitudes are ordered as they are, and integers have an instruction for this. */
__device__ inline float largest_in_warp(float largest) {
#if __CUDA_ARCH__ >= 800
    return __uint_as_float(__reduce_max_sync(simt::ALL_LANES, __float_as_uint(largest)));
#else
    return largest_among<WARP>(largest);
#endif
}

/* It lies in shared memory. */
struct maxima {
    float by_warp[MOST_BLOCKS * MOST_THREADS / WARP];
    uint64_t barrier; /* counts the bytes of `by_warp` that have come from the cluster */
};

__device__ inline unsigned warps_in_row() {
    return blockDim.x / WARP * gridDim.y;
}

__device__ inline float largest_in_block(maxima *m, float largest) {
    largest = largest_in_warp(largest);
    if (blockDim.x == WARP)
        return largest;
    if (simt::lane_index() == 0)
        m->by_warp[simt::warp_index()] = largest;
    __syncthreads();
    return largest_in_warp(threadIdx.x % WARP < blockDim.x / WARP ? m->by_warp[simt::lane_index()]
                                                                  : 0);
}

/* Tells the cluster that this block can receive. Nothing waits for that until its values are ready.
 */
__device__ inline void open_to_cluster(maxima *m) {
#if __CUDA_ARCH__ >= 900
    if (threadIdx.x == 0)
        asm volatile("mbarrier.init.shared.b64 [%0], 1;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;"
                     "fence.mbarrier_init.release.cluster;" ::"r"(
                         unsigned(__cvta_generic_to_shared(&m->barrier))),
                     "r"(warps_in_row() * 4)
                     : "memory");
    __syncwarp();
    asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory");
#endif
}

/* Each warp sends its maximum to every block, whose barrier counts it. A barrier of the whole
 * cluster would need a fence as well, and take longer. */
__device__ inline float largest_in_cluster(maxima *m, float largest) {
#if __CUDA_ARCH__ >= 900
    unsigned lane = threadIdx.x % WARP, warp = (blockIdx.y * blockDim.x + threadIdx.x) / WARP;
    unsigned slot = unsigned(__cvta_generic_to_shared(m->by_warp + warp));
    unsigned barrier = unsigned(__cvta_generic_to_shared(&m->barrier));
    largest = largest_in_warp(largest);
    asm volatile("barrier.cluster.wait.aligned;" ::: "memory");
    if (lane < gridDim.y)
        asm volatile(
            "{ .reg .b32 slot, barrier;"
            "mapa.shared::cluster.u32 slot, %0, %2;"
            "mapa.shared::cluster.u32 barrier, %1, %2;"
            "st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [slot], %3, [barrier]; }" ::
                "r"(slot),
            "r"(barrier), "r"(lane), "r"(__float_as_uint(largest))
            : "memory");
    /* A cluster's blocks run together, so only a fault could use up these tries. */
    unsigned has_all = 0;
    for (unsigned tries = 0; !has_all; tries++) {
        asm volatile("{ .reg .pred done;"
                     "mbarrier.try_wait.parity.acquire.cluster.shared.b64 done, [%1], 0;"
                     "selp.b32 %0, 1, 0, done; }"
                     : "=r"(has_all)
                     : "r"(barrier)
                     : "memory");
        if (tries == 1U << 26)
            __trap();
    }
#pragma unroll 1
    for (unsigned i = lane; i < warps_in_row(); i += WARP)
        largest = fmaxf(largest, m->by_warp[i]);
#endif
    return largest_in_warp(largest);
}

} // namespace

#endif

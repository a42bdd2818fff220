/* A thread's place in its warp, and sums across warps and blocks. Blocks are one-dimensional and
 * made of whole warps, and every lane of a warp must call a function that combines their values. */
#ifndef KZOO_COMMON_WARP_CUH
#define KZOO_COMMON_WARP_CUH

#include <kzoo/launch.cuh>

namespace simt {

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

__device__ inline int lane_index() {
    return int(threadIdx.x % WARP);
}

__device__ inline int warp_index() {
    return int(threadIdx.x / WARP);
}

__device__ inline int64_t thread_index() {
    return int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
}

__device__ inline int64_t thread_count() {
    return int64_t(gridDim.x) * blockDim.x;
}

/* Gives every lane the combination of the values in its run of LANES lanes. */
template <int LANES = WARP, typename T, typename Combine>
__device__ T across_warp(T value, Combine combine) {
    for (int distance = LANES / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

template <typename T>
__device__ T warp_sum(T value) {
    return across_warp(value, [](T a, T b) { return a + b; });
}

/* The sum of this lane's value and those of the lanes before it. */
template <typename T>
__device__ T sum_through_lane(T value) {
    for (int distance = 1; distance < WARP; distance *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, value, distance);
        value += lane_index() >= distance ? earlier : 0;
    }
    return value;
}

/* Gives *total plus the values of the block's earlier threads, and adds all of them to *total. */
template <int THREADS, typename T>
__device__ T running_sum(T value, T *total) {
    __shared__ T warp_totals[THREADS / WARP];
    T through = sum_through_lane(value);
    if (lane_index() == WARP - 1)
        warp_totals[warp_index()] = through;
    __syncthreads();
    T before = *total + through - value;
    for (int warp = 0; warp < THREADS / WARP; warp++) {
        before += warp < warp_index() ? warp_totals[warp] : 0;
        *total += warp_totals[warp];
    }
    __syncthreads();
    return before;
}

} // namespace simt

#endif

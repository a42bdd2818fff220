/* Small pieces that the tree kernels share. Blocks are one-dimensional and made of whole warps. */
#ifndef KZOO_TREE_DEVICE_CUH
#define KZOO_TREE_DEVICE_CUH

#include "arithmetic.h"

#include <kzoo/launch.cuh>

constexpr int WARP = 32;
constexpr unsigned ALL_LANES = 0xFFFFFFFF;

inline int64_t multiprocessors(const kz_context *context) {
    return kz_max(context->multiprocessors, 1);
}

/* KZ_UNSUPPORTED if a block on the current card cannot have this much shared memory. */
inline kz_status fits_shared_memory(int bytes) {
    int device = 0, most = 0;
    KZ_TRY(kz_cuda_status(cudaGetDevice(&device)));
    KZ_TRY(kz_cuda_status(
        cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)));
    if (bytes > most)
        return kz_fail(KZ_UNSUPPORTED, "needs %d bytes of shared memory, and this card has %d",
                       bytes, most);
    return KZ_OK;
}

template <typename Kernel>
kz_status allow_shared_memory(Kernel kernel, int bytes) {
    return kz_cuda_status(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

/* Calls launch with a value of the type. */
template <typename Launch>
kz_status with_fixed_point(kz_type type, Launch launch) {
    if (type == KZ_I16)
        launch(int16_t{0});
    else
        launch(int32_t{0});
    return kz_launched();
}

__host__ __device__ inline bool is_aligned(const void *pointer, size_t bytes) {
    return reinterpret_cast<uintptr_t>(pointer) % bytes == 0;
}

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

template <typename T>
struct alignas(2 * sizeof(T)) pair {
    T gradient, hessian;
};

/* One access a row, if the buffer's alignment allows. */
template <typename T, int N>
__device__ void load_pairs(const void *gradients, const uint32_t (&rows)[N], pair<T> (&pairs)[N]) {
    if (is_aligned(gradients, sizeof(pair<T>))) {
#pragma unroll
        for (int i = 0; i < N; i++)
            pairs[i] = static_cast<const pair<T> *>(gradients)[rows[i]];
        return;
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
        const T *values = static_cast<const T *>(gradients) + 2 * size_t(rows[i]);
        pairs[i] = {__ldg(values), __ldg(values + 1)};
    }
}

template <typename T>
__device__ pair<T> load_pair(const void *gradients, uint32_t row) {
    pair<T> loaded[1];
    load_pairs(gradients, {row}, loaded);
    return loaded[0];
}

__device__ inline void add_atomically(int64_t *sum, int64_t value) {
    atomicAdd(reinterpret_cast<unsigned long long *>(sum), static_cast<unsigned long long>(value));
}

__device__ inline void add_atomically(float *sum, float value) {
    atomicAdd(sum, value);
}

/* Gives every lane the combination of all the lanes' values. */
template <typename T, typename Combine>
__device__ T across_warp(T value, Combine combine) {
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(ALL_LANES, value, distance));
    return value;
}

template <typename T>
__device__ T warp_sum(T value) {
    return across_warp(value, [](T a, T b) { return a + b; });
}

/* Gives *total plus the values of the block's earlier threads, and adds all of them to *total. */
template <int THREADS, typename T>
__device__ T running_sum(T value, T *total) {
    __shared__ T warp_totals[THREADS / WARP];
    T through = value;
    for (int distance = 1; distance < WARP; distance *= 2) {
        T earlier = __shfl_up_sync(ALL_LANES, through, distance);
        through += lane_index() >= distance ? earlier : 0;
    }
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

/* The largest finite magnitudes among some rows, as bits, and whether any value was not finite. */
struct alignas(16) extremes {
    uint32_t gradient, hessian, nonfinite;
    uint32_t unused; /* as padding, it would be loaded with the rest but never stored */

    __device__ void include(float g, float h) {
        include({tree_magnitude(g), tree_magnitude(h), !tree_is_finite(g) || !tree_is_finite(h)});
    }

    __device__ void include(extremes other) {
        gradient = max(gradient, other.gradient);
        hessian = max(hessian, other.hessian);
        nonfinite |= other.nonfinite;
    }

    __device__ extremes of_warp() const {
        auto larger = [](uint32_t a, uint32_t b) { return max(a, b); };
        return {across_warp(gradient, larger), across_warp(hessian, larger),
                uint32_t(__any_sync(ALL_LANES, int(nonfinite)) != 0)};
    }

    /* Once in a kernel, by all of its threads. */
    __device__ extremes of_block() const {
        __shared__ extremes warps[WARP];
        extremes own = of_warp();
        if (lane_index() == 0)
            warps[warp_index()] = own;
        __syncthreads();
        if (lane_index() < int(blockDim.x / WARP))
            own = warps[lane_index()];
        return own.of_warp();
    }
};

#endif

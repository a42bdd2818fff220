/* Small pieces that the tree kernels share. Blocks are one-dimensional and made of whole warps. */
#ifndef KZOO_TREE_DEVICE_CUH
#define KZOO_TREE_DEVICE_CUH

#include "../common/card.cuh"
#include "../common/warp.cuh"
#include "arithmetic.h"

using namespace card;
using namespace simt;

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

/* The accumulators of banked.cuh for gradients in fixed point. */
#ifndef KZOO_TREE_FIXED_CUH
#define KZOO_TREE_FIXED_CUH

#include "banked.cuh"

namespace {

struct q31 : with_carries {
    using Value = int32_t;
    using Sum = int64_t;
    static constexpr int PLANES = 3, THREADS = MOST_THREADS;

    q31() = default;
    __device__ explicit q31(const kz_tree_histogram_args &) {}

    __device__ void add(const workbench &, uint32_t, cell_words words, pair<Value> values) const {
        add_fixed<4>(words, values);
    }

    __device__ Sum sum(const uint32_t *word, bool is_hessian) const {
        return fixed_sum(word, is_hessian);
    }
};

struct q16 {
    using Value = int16_t;
    using Sum = int64_t;
    static constexpr int PLANES = 2, THREADS = MOST_THREADS;

    q16() = default;
    __device__ explicit q16(const kz_tree_histogram_args &) {}

    __device__ void add(const workbench &, uint32_t, cell_words words, pair<Value> values) const {
#pragma unroll
        for (unsigned step = 0; step < CELLS; step++) {
            atomicAdd(words.at(step), uint32_t(int32_t(values.gradient)));
            atomicAdd(words.at(step) + PLANE, uint32_t(int32_t(values.hessian)));
        }
    }

    __device__ Sum sum(const uint32_t *word, bool is_hessian) const {
        return int32_t(word[is_hessian * PLANE]);
    }
};

} // namespace

#endif

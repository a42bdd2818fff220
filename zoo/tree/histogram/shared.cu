/* Exact fixed-point histograms from 32-bit atomics in shared memory; banked.cuh has the kernel.
 *
 * Shared memory has no native 64-bit addition. A q31 cell takes three atomics: two low words, and
 * one word for the carries of both. A q16 cell takes two, since 65,536 rows cannot overflow a word.
 * The limit is the one pipe of a multiprocessor that serves those atomics and the loads. */
#include "banked.cuh"

namespace {

struct q31 : with_carries {
    using Value = int32_t;
    using Sum = int64_t;
    static constexpr int PLANES = 3, THREADS = MOST_THREADS;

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

kz_status supports(const kz_tree_histogram_args *args, const kz_context *context) {
    if (args->type == KZ_F32)
        return kz_fail(KZ_UNSUPPORTED, "does fixed point only");
    return fits_shared_memory(args->type == KZ_I32 ? TABLE_BYTES<q31> : TABLE_BYTES<q16>);
}

kz_status run(const kz_tree_histogram_args *args, const kz_context *context) {
    return args->type == KZ_I32 ? launch_banked<q31>(args, context)
                                : launch_banked<q16>(args, context);
}

} // namespace

KZ_VARIANT(tree_histogram, shared, .role = KZ_TUNED,
           .idea = "32-bit atomics in shared memory, a bank a column", .run = run,
           .supports = supports, .workspace = banked_workspace, .knobs = knobs,
           .deterministic = true, .rank = 1);

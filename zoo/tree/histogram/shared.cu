/* Exact fixed-point histograms from 32-bit atomics in shared memory; banked.cuh has the kernel.
 *
 * Shared memory has no native 64-bit addition. A q31 cell takes three atomics: two low words, and
 * one word for the carries of both. A q16 cell takes two, since 65,536 rows cannot overflow a word.
 * The limits are the rate of those atomics, and the few loads that a lane has in flight. */
#include "banked.cuh"

namespace {

struct q31 : with_carries {
    using Value = int32_t;
    using Sum = int64_t;
    static constexpr int PLANES = 3;

    __device__ explicit q31(const kz_tree_histogram_args &) {}

    __device__ Addend addend(const workbench &, uint32_t, pair<Value> values) const {
        return values;
    }

    __device__ Sum sum(const uint32_t *word, bool is_hessian) const {
        return fixed_sum(word, is_hessian);
    }
};

struct q16 {
    using Value = int16_t;
    using Sum = int64_t;
    using Addend = pair<int32_t>;
    static constexpr int PLANES = 2;

    __device__ explicit q16(const kz_tree_histogram_args &) {}

    __device__ Addend addend(const workbench &, uint32_t, pair<Value> values) const {
        return {values.gradient, values.hessian};
    }

    __device__ static void add(uint32_t *const (&words)[4], Addend a) {
        for (uint32_t *word : words) {
            atomicAdd(word, uint32_t(a.gradient));
            atomicAdd(word + PLANE, uint32_t(a.hessian));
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

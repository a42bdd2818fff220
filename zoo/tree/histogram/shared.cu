/* Exact fixed-point histograms from 32-bit atomics in shared memory. banked.cuh has the kernel,
 * and fixed.cuh the atomics.
 *
 * Shared memory has no native 64-bit addition. A q31 cell takes three atomics: two low words, and
 * one word for the carries of both. A q16 cell takes two, since 65,536 rows cannot overflow a word.
 * The limit is the one pipe of a multiprocessor that serves those atomics and the loads. */
#include "fixed.cuh"

namespace {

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

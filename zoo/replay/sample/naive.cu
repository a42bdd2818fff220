/* One thread a draw. Then one thread an element, and one launch an array, gather the rows.
 *
 * An element costs a 64-bit division, and a thread has 4 bytes in flight, or 1. Small batches pay
 * for five launches or more. */
#include "../draws.h"
#include "../naive_rows.cuh"

namespace {

__global__ void replay_draw_naive(kz_replay_sample_args args) {
    int64_t i = thread_index(), filled = args.head ? args.head->filled : args.filled;
    uint64_t step = args.head ? args.head->step : args.step;
    if (i < args.batch)
        args.slots[i] = replay_uniform_slot(replay_bits(args.seed, step, uint32_t(i)),
                                            has_bad_head(args) ? 0 : filled);
}

kz_status run(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_draw_naive, args->batch, context, *args);
    return gather(args, context);
}

} // namespace

KZ_VARIANT(replay_sample, naive, .role = KZ_NAIVE, .idea = "a launch an array, a thread an element",
           .run = run, .deterministic = true);

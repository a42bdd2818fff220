/* One thread walks down the tree for each draw. Then one launch an array gathers the rows.
 *
 * A thread reads a node's children one after another, and waits for each. Small batches pay for
 * seven launches or more. */
#include "../naive_rows.cuh"
#include "../tree.h"

namespace {

__global__ void replay_walk_naive(kz_replay_sample_prioritized_args args, replay_divisor strata) {
    int64_t i = thread_index();
    if (i < args.batch)
        replay_draw(&args, args.head ? args.head->step : args.step, uint32_t(i),
                    replay_total({args.priorities, args.tree, args.ring.capacity}), strata);
}

kz_status run(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_walk_naive, args->batch, context, *args, replay_divisor_of(args->batch));
    return gather(args, context);
}

} // namespace

KZ_VARIANT(replay_sample_prioritized, naive, .role = KZ_NAIVE,
           .idea = "a thread walks the tree, then a launch an array", .run = run,
           .deterministic = true);

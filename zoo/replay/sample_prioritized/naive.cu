/* One thread walks down the tree for each draw. Then one launch an array gathers the rows.
 *
 * A thread reads a node's children one after another, and waits for each. Small batches pay for
 * five launches or more. */
#include "../naive_rows.cuh"
#include "../tree.h"

namespace {

__global__ void replay_walk_naive(kz_replay_sample_prioritized_args args, replay_divisor strata) {
    int64_t i = thread_index();
    if (i >= args.batch)
        return;
    uint64_t total = replay_total({args.priorities, args.tree, args.ring.capacity});
    replay_draw(&args, args.head ? args.head->step : args.step, uint32_t(i),
                has_bad_head(args) ? 0 : total, strata);
}

/* One block, so that a barrier settles the least. Floats above 0 are ordered as their bits are. */
__global__ void replay_weigh_naive(kz_replay_sample_prioritized_args args) {
    __shared__ unsigned least;
    if (threadIdx.x == 0)
        least = __float_as_uint(1);
    __syncthreads();
    for (int64_t i = threadIdx.x; i < args.batch; i += THREADS)
        atomicMin(&least, __float_as_uint(args.probabilities[i]));
    __syncthreads();
    for (int64_t i = threadIdx.x; i < args.batch; i += THREADS)
        args.weights[i] =
            replay_weight(args.probabilities[i], __uint_as_float(least), float(args.beta));
}

kz_status run(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_walk_naive, args->batch, context, *args, replay_divisor_of(args->batch));
    if (args->weights)
        launch(replay_weigh_naive, THREADS, context, *args);
    return gather(args, context);
}

} // namespace

KZ_VARIANT(replay_sample_prioritized, naive, .role = KZ_NAIVE,
           .idea = "a thread walks the tree, then a launch an array", .run = run,
           .deterministic = true);

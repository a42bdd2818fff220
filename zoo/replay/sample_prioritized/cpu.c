/* The threads share out the draws. Each walks down the tree, and the rows are then copied with
 * memcpy. The latency of memory limits both steps. */
#include "../cpu.h"

static void weigh(const kz_replay_sample_prioritized_args *args) {
    float least = 1;
    for (int64_t i = 0; i < args->batch; i++)
        least = args->probabilities[i] < least ? args->probabilities[i] : least;
#pragma omp parallel for schedule(static) if (args->batch >= PARALLEL_DRAWS)
    for (int64_t i = 0; i < args->batch; i++)
        args->weights[i] = replay_weight(args->probabilities[i], least, (float)args->beta);
}

static kz_status run(const kz_replay_sample_prioritized_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    kz_replay_head at =
        args->head ? *args->head : (kz_replay_head){args->cursor, args->filled, args->step};
    uint64_t total = replay_total((replay_sums){args->priorities, args->tree, args->ring.capacity});
    replay_divisor strata = replay_divisor_of(args->batch);
#pragma omp parallel for schedule(static) if (args->batch >= PARALLEL_DRAWS)
    for (int64_t i = 0; i < args->batch; i++)
        replay_draw(args, at.step, (uint32_t)i, total, strata);
    gather(replay_arrays_of(&args->ring, &args->rows), REPLAY_HORIZON(args), at, args->slots,
           args->batch);
    if (args->weights)
        weigh(args);
    if (args->head)
        args->head->step++;
    return KZ_OK;
}

KZ_VARIANT(replay_sample_prioritized, cpu, .role = KZ_CPU,
           .idea = "OpenMP over draws, each a walk down the tree", .run = run,
           .deterministic = true);

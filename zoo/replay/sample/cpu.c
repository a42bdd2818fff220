/* The threads share out the draws, and then copy each row with memcpy. The rows lie at random, so
 * the latency of memory limits it. */
#include "../cpu.h"

static kz_status run(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    kz_replay_head at =
        args->head ? *args->head : (kz_replay_head){args->cursor, args->filled, args->step};
#pragma omp parallel for schedule(static) if (args->batch >= PARALLEL_DRAWS)
    for (int64_t i = 0; i < args->batch; i++)
        args->slots[i] =
            replay_uniform_slot(replay_bits(args->seed, at.step, (uint32_t)i), at.filled);
    gather(replay_arrays_of(&args->ring, &args->rows), REPLAY_HORIZON(args), at, args->slots,
           args->batch);
    if (args->head)
        args->head->step++;
    return KZ_OK;
}

KZ_VARIANT(replay_sample, cpu, .role = KZ_CPU, .idea = "OpenMP over draws, memcpy for each row",
           .run = run, .deterministic = true);

/* Mutants of the update that lose track of the largest priority so far. */
#include "../../replay.h"

typedef const kz_replay_prioritize_args *prioritize;

static kz_status forgets_largest(prioritize args, const kz_context *context) {
    if (args->largest && args->batch > 0)
        *args->largest = 0;
    return kz_replay_prioritize(args, context);
}
KZ_VARIANT(replay_prioritize, forgets_largest, .role = KZ_MUTANT, .run = forgets_largest,
           .idea = "keeps the batch's largest update, though an earlier one was larger");

static kz_status largest_winner(prioritize args, const kz_context *context) {
    kz_replay_prioritize_args untracked = *args;
    untracked.largest = NULL;
    KZ_TRY(kz_replay_prioritize(&untracked, context));
    for (int64_t i = 0; i < args->batch && args->largest; i++)
        *args->largest = (uint32_t)kz_max(*args->largest, args->priorities[args->slots[i]]);
    return KZ_OK;
}
KZ_VARIANT(replay_prioritize, largest_winner, .role = KZ_MUTANT, .run = largest_winner,
           .idea = "leaves out of the largest an entry that loses its slot");

static kz_status largest_of_warps(prioritize args, const kz_context *context) {
    kz_replay_prioritize_args untracked = *args;
    untracked.largest = NULL;
    KZ_TRY(kz_replay_prioritize(&untracked, context));
    int64_t seen = args->batch > 512 ? args->batch / 32 * 32 : args->batch;
    for (int64_t i = 0; i < seen && args->largest; i++)
        *args->largest = (uint32_t)kz_max(*args->largest, args->updates[i]);
    return KZ_OK;
}
KZ_VARIANT(replay_prioritize, largest_of_warps, .role = KZ_MUTANT, .run = largest_of_warps,
           .idea = "leaves a large batch's last, partial warp out of the largest");

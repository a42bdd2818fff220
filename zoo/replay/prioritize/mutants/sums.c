/* Mutants of the sum tree's update. */
#include "../../tree.h"

typedef const kz_replay_prioritize_args *prioritize;

static kz_status first_entry_wins(prioritize args, const kz_context *context) {
    for (int64_t i = args->batch - 1; i >= 0; i--) {
        kz_replay_prioritize_args one = *args;
        one.batch = 1;
        one.slots += i;
        one.updates += i;
        KZ_TRY(kz_replay_prioritize(&one, context));
    }
    return KZ_OK;
}
KZ_VARIANT(replay_prioritize, first_entry_wins, .role = KZ_MUTANT, .run = first_entry_wins,
           .idea = "where a slot appears twice, the first entry wins");

static kz_status float_sums(prioritize args, const kz_context *context) {
    KZ_TRY(kz_replay_prioritize(args, context));
    for (int64_t i = 0; i < kz_replay_tree_nodes(args->capacity); i++)
        args->tree[i] = (uint64_t)(float)args->tree[i];
    return KZ_OK;
}
KZ_VARIANT(replay_prioritize, float_sums, .role = KZ_MUTANT, .run = float_sums,
           .idea = "keeps its sums in float32, so they drift");

static kz_status counts_twice(prioritize args, const kz_context *context) {
    if (kz_replay_tree_nodes(args->capacity) > 0)
        for (int64_t i = 1; i < args->batch; i++)
            if (args->slots[i] == args->slots[i - 1])
                args->tree[args->slots[i] / REPLAY_FAN] -= args->priorities[args->slots[i]];
    return kz_replay_prioritize(args, context);
}
KZ_VARIANT(replay_prioritize, counts_twice, .role = KZ_MUTANT, .run = counts_twice,
           .idea = "a slot that appears twice takes its old priority off its parent twice");

static kz_status whole_nodes(prioritize args, const kz_context *context) {
    if (args->capacity < REPLAY_FAN || args->capacity % REPLAY_FAN == 0)
        return kz_replay_prioritize(args, context);
    uint64_t *last = &args->tree[args->capacity / REPLAY_FAN], before = *last;
    KZ_TRY(kz_replay_prioritize(args, context));
    *last = before;
    return KZ_OK;
}
KZ_VARIANT(replay_prioritize, whole_nodes, .role = KZ_MUTANT, .run = whole_nodes,
           .idea = "forgets the last node of the leaves if the capacity does not fill it");

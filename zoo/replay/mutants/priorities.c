/* Mutants of the sum tree's update and of prioritized sampling. */
#include "../tree.h"

typedef const kz_replay_prioritize_args *prioritize;
typedef const kz_replay_sample_prioritized_args *draw;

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

static replay_sums sums_of(draw args) {
    return (replay_sums){args->priorities, args->tree, args->ring.capacity};
}

/* Samples rightly, and then gives each draw the slot of a point that was moved. */
static kz_status redraw(draw args, const kz_context *context, uint64_t (*move)(uint64_t)) {
    uint64_t step = args->head ? args->head->step : args->step, total = replay_total(sums_of(args));
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (uint32_t i = 0; i < args->batch && total > 0; i++) {
        uint64_t point = replay_point(replay_bits(args->seed, step, i), i, total,
                                      replay_divisor_of(args->batch));
        args->slots[i] = replay_walk(sums_of(args), move(point));
    }
    return KZ_OK;
}

static uint64_t one_less(uint64_t point) {
    return point ? point - 1 : 0;
}

static kz_status closed_intervals(draw args, const kz_context *context) {
    return redraw(args, context, one_less);
}
KZ_VARIANT(replay_sample_prioritized, closed_intervals, .role = KZ_MUTANT, .run = closed_intervals,
           .idea = "takes the slot whose interval ends at the point");

static uint64_t in_float32(uint64_t point) {
    return (uint64_t)(float)point;
}

static kz_status float_points(draw args, const kz_context *context) {
    return redraw(args, context, in_float32);
}
KZ_VARIANT(replay_sample_prioritized, float_points, .role = KZ_MUTANT, .run = float_points,
           .idea = "holds a draw's point in float32");

static kz_status float_division(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    float total = (float)replay_total(sums_of(args));
    for (int64_t i = 0; i < args->batch && total > 0; i++)
        args->probabilities[i] = (float)args->priorities[args->slots[i]] / total;
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, float_division, .role = KZ_MUTANT, .run = float_division,
           .idea = "divides a probability in float32, and so rounds three times");

static kz_status draws_from_nothing(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (int64_t i = 0; i < args->batch; i++)
        args->slots[i] = kz_max(args->slots[i], 0);
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, draws_from_nothing, .role = KZ_MUTANT,
           .run = draws_from_nothing, .idea = "gives slot 0 when every priority is 0");

/* Mutants of prioritized sampling that misplace a point, or misreport a draw. */
#include "../../tree.h"

typedef const kz_replay_sample_prioritized_args *draw;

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

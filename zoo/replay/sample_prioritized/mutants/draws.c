/* Mutants of prioritized sampling that drop some bits of a draw, its seed or its step. */
#include "../../tree.h"

#include <math.h>

typedef const kz_replay_sample_prioritized_args *draw;

typedef uint64_t (*point_rule)(uint64_t bits, uint32_t index, uint64_t total, int64_t batch);

/* Samples rightly, and then gives each draw the slot of another point. */
static kz_status repoint(draw args, const kz_context *context, point_rule point) {
    replay_sums sums = {args->priorities, args->tree, args->ring.capacity};
    uint64_t step = args->head ? args->head->step : args->step, total = replay_total(sums);
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (uint32_t i = 0; i < args->batch && total > 0; i++)
        args->slots[i] =
            replay_walk(sums, point(replay_bits(args->seed, step, i), i, total, args->batch));
    return KZ_OK;
}

static uint64_t from_forty_bits(uint64_t bits, uint32_t index, uint64_t total, int64_t batch) {
    return replay_point(bits & UINT64_MAX << 24, index, total, replay_divisor_of(batch));
}

static uint64_t in_float64(uint64_t bits, uint32_t index, uint64_t total, int64_t batch) {
    double r = (double)replay_high_product(bits, total);
    return (uint64_t)(((double)index * (double)total + r) / (double)batch);
}

static uint64_t in_64_bits(uint64_t bits, uint32_t index, uint64_t total, int64_t batch) {
    return (index * total + replay_high_product(bits, total)) / (uint64_t)batch;
}

static kz_status short_draws(draw args, const kz_context *context) {
    return repoint(args, context, from_forty_bits);
}
KZ_VARIANT(replay_sample_prioritized, short_draws, .role = KZ_MUTANT, .run = short_draws,
           .idea = "drops a draw's low 24 bits");

static kz_status double_points(draw args, const kz_context *context) {
    return repoint(args, context, in_float64);
}
KZ_VARIANT(replay_sample_prioritized, double_points, .role = KZ_MUTANT, .run = double_points,
           .idea = "works a point out in float64");

static kz_status wrapping_points(draw args, const kz_context *context) {
    return repoint(args, context, in_64_bits);
}
KZ_VARIANT(replay_sample_prioritized, wrapping_points, .role = KZ_MUTANT, .run = wrapping_points,
           .idea = "multiplies a draw's index by the total in 64 bits");

static kz_status step_of_48_bits(draw args, const kz_context *context) {
    kz_replay_sample_prioritized_args narrow = *args;
    narrow.step &= UINT64_MAX >> 16;
    return kz_replay_sample_prioritized(&narrow, context);
}
KZ_VARIANT(replay_sample_prioritized, step_of_48_bits, .role = KZ_MUTANT, .run = step_of_48_bits,
           .idea = "keeps 48 bits of the step");

static kz_status seed_in_a_double(draw args, const kz_context *context) {
    kz_replay_sample_prioritized_args narrow = *args;
    narrow.seed = (uint64_t)fmin((double)args->seed, 0x1.fffffffffffffp63);
    return kz_replay_sample_prioritized(&narrow, context);
}
KZ_VARIANT(replay_sample_prioritized, seed_in_a_double, .role = KZ_MUTANT, .run = seed_in_a_double,
           .idea = "passes the seed through a float64");

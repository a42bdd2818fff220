/* Mutants of prioritized sampling that get its weights or its returns wrong. */
#include "../../tree.h"

typedef const kz_replay_sample_prioritized_args *draw;

/* Weighs the draws from `first` to `end` by a least probability. */
static void weigh(draw args, int64_t first, int64_t end, float least) {
    for (int64_t i = first; i < end && args->weights; i++)
        args->weights[i] = replay_weight(args->probabilities[i], least, (float)args->beta);
}

static float least_of(draw args, int64_t first, int64_t end) {
    float least = 1;
    for (int64_t i = first; i < end; i++)
        least = fminf(least, args->probabilities[i]);
    return least;
}

static kz_status largest_of_block(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (int64_t first = 0; first < args->batch; first += 512) {
        int64_t end = kz_min(first + 512, args->batch);
        weigh(args, first, end, least_of(args, first, end));
    }
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, largest_of_block, .role = KZ_MUTANT, .run = largest_of_block,
           .idea = "each block of 512 draws divides by its own largest weight");

static kz_status largest_of_warps(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    if (args->batch > 2048)
        weigh(args, 0, args->batch, least_of(args, 0, args->batch / 32 * 32));
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, largest_of_warps, .role = KZ_MUTANT, .run = largest_of_warps,
           .idea = "leaves a large batch's last, partial warp out of the largest weight");

static kz_status largest_of_ring(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    uint32_t least = UINT32_MAX;
    for (int64_t slot = 0; slot < args->ring.capacity; slot++)
        if (args->priorities[slot] > 0 && args->priorities[slot] < least)
            least = args->priorities[slot];
    uint64_t total = replay_total((replay_sums){args->priorities, args->tree, args->ring.capacity});
    weigh(args, 0, args->batch, replay_probability(least, total));
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, largest_of_ring, .role = KZ_MUTANT, .run = largest_of_ring,
           .idea = "divides by the largest weight that any slot could have");

static kz_status weighs_nothing(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (int64_t i = 0; i < args->batch && args->weights; i++)
        if (args->slots[i] == KZ_REPLAY_NO_SLOT)
            args->weights[i] = 1;
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, weighs_nothing, .role = KZ_MUTANT, .run = weighs_nothing,
           .idea = "gives a draw with no slot the weight 1");

static kz_status padded_probability(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    float least = least_of(args, 0, args->batch) + 1e-8F;
    for (int64_t i = 0; i < args->batch && args->weights && args->slots[i] >= 0; i++)
        args->weights[i] = replay_weight(args->probabilities[i] + 1e-8F, least, (float)args->beta);
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, padded_probability, .role = KZ_MUTANT,
           .run = padded_probability, .idea = "adds 1e-8 to each probability before its power");

static kz_status one_env(draw args, const kz_context *context) {
    kz_replay_sample_prioritized_args single = *args;
    single.envs = 1;
    return kz_replay_sample_prioritized(&single, context);
}
KZ_VARIANT(replay_sample_prioritized, one_env, .role = KZ_MUTANT, .run = one_env,
           .idea = "takes the next slot for a row's successor");

static kz_status always_full(draw args, const kz_context *context) {
    kz_replay_sample_prioritized_args full = *args;
    full.filled = args->ring.capacity;
    return kz_replay_sample_prioritized(&full, context);
}
KZ_VARIANT(replay_sample_prioritized, always_full, .role = KZ_MUTANT, .run = always_full,
           .idea = "a return stops at the cursor, but not at the last filled slot");

static kz_status hides_nan(draw args, const kz_context *context) {
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    for (int64_t i = 0; i < args->batch && args->steps > 1; i++)
        args->rows.reward[i] = isnan(args->rows.reward[i]) ? 0 : args->rows.reward[i];
    return KZ_OK;
}
KZ_VARIANT(replay_sample_prioritized, hides_nan, .role = KZ_MUTANT, .run = hides_nan,
           .idea = "turns a return that is NaN into 0, to be safe from unfilled slots");

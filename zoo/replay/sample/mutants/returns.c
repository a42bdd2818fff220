/* Mutants of uniform sampling that get an n-step return wrong. */
#include "../../returns.h"

#include <math.h>
#include <string.h>

typedef const kz_replay_sample_args *sample;

static kz_replay_head position_of(sample args) {
    return args->head ? *args->head : (kz_replay_head){args->cursor, args->filled};
}

/* Samples rightly, and then spoils each draw that has a return. */
static kz_status spoil(sample args, const kz_context *context,
                       void (*fault)(sample args, int64_t draw, replay_return sum)) {
    KZ_TRY(kz_replay_sample(args, context));
    replay_horizon horizon = REPLAY_HORIZON(args);
    kz_replay_head at = position_of(args);
    for (int64_t i = 0; i < args->batch && args->steps > 1; i++)
        if (args->slots[i] != KZ_REPLAY_NO_SLOT)
            fault(args, i, replay_return_of(&horizon, args->slots[i], at.cursor, at.filled));
    return KZ_OK;
}

/* Samples with the newest row in another place. */
static kz_status move_cursor(sample args, const kz_context *context, int64_t cursor) {
    kz_replay_sample_args moved = *args;
    moved.cursor = cursor;
    if (!args->head)
        return kz_replay_sample(&moved, context);
    int64_t before = args->head->cursor;
    args->head->cursor = cursor;
    kz_status status = kz_replay_sample(args, context);
    args->head->cursor = before;
    return status;
}

static kz_status crosses_cursor(sample args, const kz_context *context) {
    return move_cursor(args, context, 0);
}
KZ_VARIANT(replay_sample, crosses_cursor, .role = KZ_MUTANT, .run = crosses_cursor,
           .idea = "stops at the ring's end, and runs across the cursor into old rows");

static kz_status takes_oldest(sample args, const kz_context *context) {
    return move_cursor(args, context, (position_of(args).cursor + 1) % args->ring.capacity);
}
KZ_VARIANT(replay_sample, takes_oldest, .role = KZ_MUTANT, .run = takes_oldest,
           .idea = "takes the row at the cursor for the newest");

static kz_status host_cursor(sample args, const kz_context *context) {
    return move_cursor(args, context, args->cursor);
}
KZ_VARIANT(replay_sample, host_cursor, .role = KZ_MUTANT, .run = host_cursor,
           .idea = "reads the argument's cursor, though there is a head");

static kz_status short_envs(sample args, const kz_context *context) {
    kz_replay_sample_args narrow = *args;
    narrow.envs = (uint32_t)args->envs;
    return kz_replay_sample(&narrow, context);
}
KZ_VARIANT(replay_sample, short_envs, .role = KZ_MUTANT, .run = short_envs,
           .idea = "keeps 32 bits of the distance to a successor");

static kz_status eight_steps(sample args, const kz_context *context) {
    kz_replay_sample_args fewer = *args;
    fewer.steps = kz_min(args->steps, 8);
    return kz_replay_sample(&fewer, context);
}
KZ_VARIANT(replay_sample, eight_steps, .role = KZ_MUTANT, .run = eight_steps,
           .idea = "its unrolled loop takes at most eight steps");

static kz_status crosses_truncation(sample args, const kz_context *context) {
    kz_replay_sample_args blind = *args;
    if (args->steps > 1)
        blind.ring.rows.truncated = args->ring.rows.terminated;
    KZ_TRY(kz_replay_sample(&blind, context));
    replay_horizon horizon = REPLAY_HORIZON(&blind);
    kz_replay_head at = position_of(args);
    for (int64_t i = 0; i < args->batch && at.filled > 0; i++)
        args->rows.truncated[i] =
            args->ring.rows
                .truncated[replay_return_of(&horizon, args->slots[i], at.cursor, at.filled).last];
    return KZ_OK;
}
KZ_VARIANT(replay_sample, crosses_truncation, .role = KZ_MUTANT, .run = crosses_truncation,
           .idea = "stops at a termination only, and so runs into the next episode");

static void copy_first_next_obs(sample args, int64_t draw, replay_return sum) {
    replay_array array = replay_arrays_of(&args->ring, &args->rows).at[REPLAY_NEXT_OBS];
    memcpy(array.batch + draw * array.row_bytes, array.ring + args->slots[draw] * array.row_bytes,
           (size_t)array.row_bytes);
}

static kz_status first_next_obs(sample args, const kz_context *context) {
    return spoil(args, context, copy_first_next_obs);
}
KZ_VARIANT(replay_sample, first_next_obs, .role = KZ_MUTANT, .run = first_next_obs,
           .idea = "gives the first step's next_obs with the whole return");

static void take_full_power(sample args, int64_t draw, replay_return sum) {
    args->discounts[draw] = sum.terminated ? 0 : (float)pow(args->discount, (double)args->steps);
}

static kz_status full_discount(sample args, const kz_context *context) {
    return spoil(args, context, take_full_power);
}
KZ_VARIANT(replay_sample, full_discount, .role = KZ_MUTANT, .run = full_discount,
           .idea = "bootstraps with discount^steps, though the return was cut short");

static void zero_if_truncated(sample args, int64_t draw, replay_return sum) {
    args->discounts[draw] = sum.terminated || sum.truncated ? 0 : sum.power;
}

static kz_status truncation_ends(sample args, const kz_context *context) {
    return spoil(args, context, zero_if_truncated);
}
KZ_VARIANT(replay_sample, truncation_ends, .role = KZ_MUTANT, .run = truncation_ends,
           .idea = "does not bootstrap after a truncation");

static void add_masked_reward(sample args, int64_t draw, replay_return sum) {
    int64_t capacity = args->ring.capacity;
    args->rows.reward[draw] += 0 * args->ring.rows.reward[(sum.last + args->envs) % capacity];
}

static kz_status masks_by_product(sample args, const kz_context *context) {
    return spoil(args, context, add_masked_reward);
}
KZ_VARIANT(replay_sample, masks_by_product, .role = KZ_MUTANT, .run = masks_by_product,
           .idea = "multiplies a reward past the last row by 0, which keeps a NaN");

static void add_next_episode(sample args, int64_t draw, replay_return sum) {
    kz_replay_head at = position_of(args);
    replay_horizon horizon = REPLAY_HORIZON(args);
    if ((sum.terminated || sum.truncated) &&
        replay_room(&horizon, sum.last, at.cursor, at.filled) >= args->envs)
        add_masked_reward(args, draw, sum);
}

static kz_status masks_episodes(sample args, const kz_context *context) {
    return spoil(args, context, add_next_episode);
}
KZ_VARIANT(replay_sample, masks_episodes, .role = KZ_MUTANT, .run = masks_episodes,
           .idea = "stops at the newest row, but multiplies the next episode's reward by 0");

static kz_status half_discount(sample args, const kz_context *context) {
    kz_replay_sample_args coarse = *args;
    coarse.discount = round(args->discount * 0x1p11) / 0x1p11;
    return kz_replay_sample(&coarse, context);
}
KZ_VARIANT(replay_sample, half_discount, .role = KZ_MUTANT, .run = half_discount,
           .idea = "holds the discount in 11 bits, as float16 would");

static kz_status steps_of_block(const kz_replay_sample_args *args, const kz_context *context) {
    kz_replay_sample_args fewer = *args;
    fewer.steps = kz_min(args->steps, 1024);
    return kz_replay_sample(&fewer, context);
}
KZ_VARIANT(replay_sample, steps_of_block, .role = KZ_MUTANT, .run = steps_of_block,
           .idea = "takes no more steps than a block has threads");

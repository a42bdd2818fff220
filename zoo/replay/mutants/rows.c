/* Mutants of the append and of uniform sampling. */
#include "../draws.h"

#include <string.h>

typedef const kz_replay_append_args *append;
typedef const kz_replay_sample_args *sample;

static int64_t cursor_of(append args) {
    return args->head ? args->head->cursor : args->cursor;
}

static kz_status first_reward_wins(append args, const kz_context *context) {
    int64_t cursor = cursor_of(args);
    KZ_TRY(kz_replay_append(args, context));
    for (int64_t i = args->batch - 1; i >= 0; i--)
        memcpy(&args->ring.rows.reward[(cursor + i) % args->ring.capacity], &args->rows.reward[i],
               sizeof(float));
    return KZ_OK;
}
KZ_VARIANT(replay_append, first_reward_wins, .role = KZ_MUTANT, .run = first_reward_wins,
           .idea = "rows race for a slot, and the arrays disagree about the winner");

static kz_status never_wraps(append args, const kz_context *context) {
    kz_replay_append_args shorter = *args;
    shorter.batch = kz_min(args->batch, args->ring.capacity - cursor_of(args));
    return kz_replay_append(&shorter, context);
}
KZ_VARIANT(replay_append, never_wraps, .role = KZ_MUTANT, .run = never_wraps,
           .idea = "drops the rows that would wrap round the end");

static kz_status wraps_late(append args, const kz_context *context) {
    if (cursor_of(args) + args->batch > args->ring.capacity)
        memcpy(args->ring.rows.reward + args->ring.capacity,
               args->rows.reward + (args->ring.capacity - cursor_of(args)), sizeof(float));
    return kz_replay_append(args, context);
}
KZ_VARIANT(replay_append, wraps_late, .role = KZ_MUTANT, .run = wraps_late,
           .idea = "wraps when the slot is > capacity, so one reward lands past the end");

static kz_status flags_as_words(append args, const kz_context *context) {
    int64_t end = (cursor_of(args) + args->batch) % args->ring.capacity;
    KZ_TRY(kz_replay_append(args, context));
    if (args->batch > 0)
        memset(args->ring.rows.terminated + end, 0, (size_t)(-end & 3));
    return KZ_OK;
}
KZ_VARIANT(replay_append, flags_as_words, .role = KZ_MUTANT, .run = flags_as_words,
           .idea = "writes byte flags as whole words, over their neighbours");

static kz_status keeps_head(append args, const kz_context *context) {
    kz_replay_append_args headless = *args;
    headless.cursor = cursor_of(args);
    headless.head = NULL;
    return kz_replay_append(&headless, context);
}
KZ_VARIANT(replay_append, keeps_head, .role = KZ_MUTANT, .run = keeps_head,
           .idea = "never advances a head on the device");

static kz_status cursor_at_the_end(append args, const kz_context *context) {
    KZ_TRY(kz_replay_append(args, context));
    if (args->head && args->batch > 0 && args->head->cursor == 0)
        args->head->cursor = args->ring.capacity;
    return KZ_OK;
}
KZ_VARIANT(replay_append, cursor_at_the_end, .role = KZ_MUTANT, .run = cursor_at_the_end,
           .idea = "a batch that ends with the ring leaves the cursor at the capacity");

static kz_status whole_ring(sample args, const kz_context *context) {
    kz_replay_sample_args wider = *args;
    wider.filled = args->ring.capacity;
    return kz_replay_sample(&wider, context);
}
KZ_VARIANT(replay_sample, whole_ring, .role = KZ_MUTANT, .run = whole_ring,
           .idea = "draws from slots that were never filled");

static kz_status misses_newest(sample args, const kz_context *context) {
    kz_replay_sample_args fewer = *args;
    fewer.filled = kz_max(args->filled - 1, 1);
    return kz_replay_sample(&fewer, context);
}
KZ_VARIANT(replay_sample, misses_newest, .role = KZ_MUTANT, .run = misses_newest,
           .idea = "never draws the last filled slot");

static kz_status short_actions(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    for (int64_t i = args->batch * args->ring.obs_size; i < args->batch * args->ring.action_size;
         i++)
        ((uint32_t *)args->rows.action)[i] = 0;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, short_actions, .role = KZ_MUTANT, .run = short_actions,
           .idea = "its grid is sized by the observations, which the actions may outnumber");

static kz_status short_step(sample args, const kz_context *context) {
    kz_replay_sample_args narrow = *args;
    narrow.step = (uint32_t)args->step;
    return kz_replay_sample(&narrow, context);
}
KZ_VARIANT(replay_sample, short_step, .role = KZ_MUTANT, .run = short_step,
           .idea = "keeps 32 bits of the step");

static kz_status same_draws(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    if (args->head && args->batch > 0)
        args->head->step--;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, same_draws, .role = KZ_MUTANT, .run = same_draws,
           .idea = "never advances the step on the device, so a replayed graph repeats its batch");

static kz_status narrow_offsets(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    int64_t bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    for (int64_t i = 0; i < args->batch; i++)
        if (args->slots[i] != KZ_REPLAY_NO_SLOT)
            memcpy((char *)args->rows.obs + i * bytes,
                   (const char *)args->ring.rows.obs + (uint16_t)(args->slots[i] * bytes),
                   (size_t)bytes);
    return KZ_OK;
}
KZ_VARIANT(replay_sample, narrow_offsets, .role = KZ_MUTANT, .run = narrow_offsets,
           .idea = "a row's byte offset wraps at 16 bits, as a 32-bit one does past 4 GiB");

/* Mutants of the append, which misplace rows or mishandle the head. */
#include "../../draws.h"

#include <string.h>

typedef const kz_replay_append_args *append;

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

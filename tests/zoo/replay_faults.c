/* Wrong replay variants for the CPU, each with a fault that implementations in the field have. */
#include <replay/rows.h>
#include <replay/tree.h>

#include <string.h>

typedef const kz_replay_append_args *append;
typedef const kz_replay_sample_prioritized_args *draw;

static int64_t cursor_of(append args) {
    return args->head ? args->head->cursor : args->cursor;
}

/* As if threads raced for a slot: one array has the first row for it, and the others the last. */
static kz_status first_reward_wins(append args, const kz_context *context) {
    int64_t cursor = cursor_of(args);
    KZ_TRY(kz_replay_append(args, context));
    for (int64_t i = args->batch - 1; i >= 0; i--)
        memcpy(&args->ring.rows.reward[(cursor + i) % args->ring.capacity], &args->rows.reward[i],
               sizeof(float));
    return KZ_OK;
}

static kz_status never_wraps(append args, const kz_context *context) {
    kz_replay_append_args shorter = *args;
    shorter.batch = kz_min(args->batch, args->ring.capacity - cursor_of(args));
    return kz_replay_append(&shorter, context);
}

static kz_status flags_as_words(append args, const kz_context *context) {
    int64_t end = (cursor_of(args) + args->batch) % args->ring.capacity;
    KZ_TRY(kz_replay_append(args, context));
    if (args->batch > 0)
        memset(args->ring.rows.terminated + end, 0, (size_t)(-end & 3));
    return KZ_OK;
}

static kz_status touches_far_slot(append args, const kz_context *context) {
    args->ring.rows.truncated[args->ring.capacity / 2] ^= 1;
    return kz_replay_append(args, context);
}

static kz_status keeps_head(append args, const kz_context *context) {
    kz_replay_append_args headless = *args;
    headless.cursor = cursor_of(args);
    headless.head = NULL;
    return kz_replay_append(&headless, context);
}

static kz_status whole_ring(const kz_replay_sample_args *args, const kz_context *context) {
    kz_replay_sample_args wider = *args;
    wider.filled = args->ring.capacity;
    return kz_replay_sample(&wider, context);
}

/* As if the grid were sized by the observations. */
static kz_status short_actions(const kz_replay_sample_args *args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    for (int64_t i = args->batch * args->ring.obs_size; i < args->batch * args->ring.action_size;
         i++)
        ((uint32_t *)args->rows.action)[i] = 0;
    return KZ_OK;
}

static kz_status first_entry_wins(const kz_replay_prioritize_args *args,
                                  const kz_context *context) {
    for (int64_t i = args->batch - 1; i >= 0; i--) {
        kz_replay_prioritize_args one = *args;
        one.batch = 1;
        one.slots += i;
        one.updates += i;
        KZ_TRY(kz_replay_prioritize(&one, context));
    }
    return KZ_OK;
}

static kz_status float_sums(const kz_replay_prioritize_args *args, const kz_context *context) {
    KZ_TRY(kz_replay_prioritize(args, context));
    for (int64_t i = 0; i < kz_replay_tree_nodes(args->capacity); i++)
        args->tree[i] = (uint64_t)(float)args->tree[i];
    return KZ_OK;
}

/* Takes the slot whose interval ends at the point, which may have a priority of 0. */
static kz_status closed_intervals(draw args, const kz_context *context) {
    uint64_t step = args->head ? args->head->step : args->step;
    KZ_TRY(kz_replay_sample_prioritized(args, context));
    replay_sums sums = {args->priorities, args->tree, args->ring.capacity};
    uint64_t total = replay_total(sums);
    for (uint32_t i = 0; i < args->batch && total > 0; i++) {
        uint64_t point = replay_point(replay_bits(args->seed, step, i), i, total,
                                      replay_divisor_of(args->batch));
        args->slots[i] = point ? replay_walk(sums, point - 1) : 0;
    }
    return KZ_OK;
}

KZ_VARIANT(replay_append, first_reward_wins, .role = KZ_MUTANT, .run = first_reward_wins);
KZ_VARIANT(replay_append, never_wraps, .role = KZ_MUTANT, .run = never_wraps);
KZ_VARIANT(replay_append, flags_as_words, .role = KZ_MUTANT, .run = flags_as_words);
KZ_VARIANT(replay_append, touches_far_slot, .role = KZ_MUTANT, .run = touches_far_slot);
KZ_VARIANT(replay_append, keeps_head, .role = KZ_MUTANT, .run = keeps_head);
KZ_VARIANT(replay_sample, whole_ring, .role = KZ_MUTANT, .run = whole_ring);
KZ_VARIANT(replay_sample, short_actions, .role = KZ_MUTANT, .run = short_actions);
KZ_VARIANT(replay_prioritize, first_entry_wins, .role = KZ_MUTANT, .run = first_entry_wins);
KZ_VARIANT(replay_prioritize, float_sums, .role = KZ_MUTANT, .run = float_sums);
KZ_VARIANT(replay_sample_prioritized, closed_intervals, .role = KZ_MUTANT, .run = closed_intervals);

/* Mutants of uniform sampling that drop some random bits, or mishandle the head. */
#include "../../tree.h"

#include <string.h>

typedef const kz_replay_sample_args *sample;

static int64_t filled_of(sample args) {
    return args->head ? args->head->filled : args->filled;
}

/* Samples rightly, and then gives each draw the slot of its highest bits. */
static kz_status keep_bits(sample args, const kz_context *context, int kept) {
    uint64_t step = args->head ? args->head->step : args->step;
    KZ_TRY(kz_replay_sample(args, context));
    for (uint32_t i = 0; i < args->batch; i++)
        args->slots[i] = replay_uniform_slot(
            replay_bits(args->seed, step, i) & UINT64_MAX << (64 - kept), filled_of(args));
    return KZ_OK;
}

static kz_status one_word(sample args, const kz_context *context) {
    return keep_bits(args, context, 32);
}
KZ_VARIANT(replay_sample, one_word, .role = KZ_MUTANT, .run = one_word,
           .idea = "takes the high word of a draw alone");

static kz_status forty_bits(sample args, const kz_context *context) {
    return keep_bits(args, context, 40);
}
KZ_VARIANT(replay_sample, forty_bits, .role = KZ_MUTANT, .run = forty_bits,
           .idea = "drops a draw's low 24 bits, which seldom changes a slot");

static kz_status short_seed(sample args, const kz_context *context) {
    kz_replay_sample_args narrow = *args;
    narrow.seed = (uint32_t)args->seed;
    return kz_replay_sample(&narrow, context);
}
KZ_VARIANT(replay_sample, short_seed, .role = KZ_MUTANT, .run = short_seed,
           .idea = "keeps 32 bits of the seed");

static kz_status step_without_carry(sample args, const kz_context *context) {
    uint64_t high = args->head ? args->head->step >> 32 : 0;
    KZ_TRY(kz_replay_sample(args, context));
    if (args->head)
        args->head->step = high << 32 | (uint32_t)args->head->step;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, step_without_carry, .role = KZ_MUTANT, .run = step_without_carry,
           .idea = "advances the low word of a head's step alone");

static kz_status empty_slot_zero(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    for (int64_t i = 0; i < args->batch; i++)
        args->slots[i] = kz_max(args->slots[i], 0);
    return KZ_OK;
}
KZ_VARIANT(replay_sample, empty_slot_zero, .role = KZ_MUTANT, .run = empty_slot_zero,
           .idea = "draws slot 0 from an empty ring");

static kz_status empty_stale_rows(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    for (int64_t i = 0; i < args->batch && filled_of(args) == 0; i++)
        memcpy(&args->rows.reward[i], args->ring.rows.reward, sizeof(float));
    return KZ_OK;
}
KZ_VARIANT(replay_sample, empty_stale_rows, .role = KZ_MUTANT, .run = empty_stale_rows,
           .idea = "gives an empty ring's first reward in place of zeros");

static kz_status empty_keeps_step(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    if (args->head && args->batch > 0 && args->head->filled == 0)
        args->head->step--;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, empty_keeps_step, .role = KZ_MUTANT, .run = empty_keeps_step,
           .idea = "does not advance the step on an empty ring");

static kz_status up_to_the_cursor(sample args, const kz_context *context) {
    if (!args->head || args->head->cursor == 0)
        return kz_replay_sample(args, context);
    int64_t filled = args->head->filled;
    args->head->filled = args->head->cursor;
    kz_status status = kz_replay_sample(args, context);
    args->head->filled = filled;
    return status;
}
KZ_VARIANT(replay_sample, up_to_the_cursor, .role = KZ_MUTANT, .run = up_to_the_cursor,
           .idea = "draws from the slots before the cursor, though the ring has wrapped");

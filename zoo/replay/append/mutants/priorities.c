/* Mutants of the append that get the new rows' priorities wrong. */
#include "../../tree.h"

typedef const kz_replay_append_args *append;

static kz_status with_largest(append args, const kz_context *context, uint32_t largest) {
    kz_replay_append_args other = *args;
    other.largest = &largest;
    return kz_replay_append(args->priorities ? &other : args, context);
}

static kz_status largest_now(append args, const kz_context *context) {
    uint32_t largest = 0;
    for (int64_t slot = 0; slot < args->ring.capacity && args->priorities; slot++)
        largest = (uint32_t)kz_max(largest, args->priorities[slot]);
    return with_largest(args, context, largest);
}
KZ_VARIANT(replay_append, largest_now, .role = KZ_MUTANT, .run = largest_now,
           .idea = "gives the largest priority in the ring, and not the largest so far");

static kz_status signed_largest(append args, const kz_context *context) {
    return with_largest(args, context,
                        args->largest && *args->largest <= INT32_MAX ? *args->largest : 1);
}
KZ_VARIANT(replay_append, signed_largest, .role = KZ_MUTANT, .run = signed_largest,
           .idea = "compares the largest priority with 1 as a signed number");

static kz_status float_largest(append args, const kz_context *context) {
    float largest = args->largest ? (float)*args->largest : 0;
    return with_largest(args, context, largest < 0x1p32F ? (uint32_t)largest : UINT32_MAX);
}
KZ_VARIANT(replay_append, float_largest, .role = KZ_MUTANT, .run = float_largest,
           .idea = "keeps the largest priority in a float");

static kz_status never_drawn(append args, const kz_context *context) {
    int64_t cursor = args->head ? args->head->cursor : args->cursor;
    KZ_TRY(kz_replay_append(args, context));
    for (int64_t i = 0; i < args->batch && args->priorities; i++)
        args->priorities[(cursor + i) % args->ring.capacity] = *args->largest;
    return KZ_OK;
}
KZ_VARIANT(replay_append, never_drawn, .role = KZ_MUTANT, .run = never_drawn,
           .idea = "gives the first rows the priority 0, since there is no larger one yet");

static kz_status keeps_old_sums(append args, const kz_context *context) {
    int64_t cursor = args->head ? args->head->cursor : args->cursor, capacity = args->ring.capacity;
    int64_t rows = args->priorities && capacity > REPLAY_FAN ? kz_min(args->batch, capacity) : 0;
    uint64_t overwritten = 0;
    for (int64_t i = 0; i < rows; i++)
        overwritten += args->priorities[(cursor + i) % capacity];
    KZ_TRY(kz_replay_append(args, context));
    if (rows > 0)
        args->tree[cursor / REPLAY_FAN] += overwritten;
    return KZ_OK;
}
KZ_VARIANT(replay_append, keeps_old_sums, .role = KZ_MUTANT, .run = keeps_old_sums,
           .idea = "leaves the overwritten rows' priorities in the tree");

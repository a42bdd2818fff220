/* An append that changes one bit far from its batch, to test what the harness restores. */
#include <replay/replay.h>

static kz_status touches_far_slot(const kz_replay_append_args *args, const kz_context *context) {
    args->ring.rows.truncated[args->ring.capacity / 2] ^= 1;
    return kz_replay_append(args, context);
}

KZ_VARIANT(replay_append, touches_far_slot, .role = KZ_MUTANT, .run = touches_far_slot);

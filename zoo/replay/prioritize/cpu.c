/* One thread adds each entry's change to its slot's ancestors. The slots lie at random, so the
 * latency of memory limits it. */
#include "../cpu.h"

/* In order, so that the last entry for a slot wins. A fall wraps round 2^64, and adds up right. */
static kz_status run(const kz_replay_prioritize_args *args, const kz_context *context) {
    int top = replay_top_level(args->capacity);
    for (int64_t i = 0; i < args->batch; i++) {
        int64_t slot = args->slots[i], start = 0;
        replay_prefetch(&args->priorities[args->slots[kz_min(i + AHEAD, args->batch - 1)]]);
        uint64_t change = (uint64_t)args->updates[i] - args->priorities[slot];
        args->priorities[slot] = args->updates[i];
        if (args->largest && args->updates[i] > *args->largest)
            *args->largest = args->updates[i];
        for (int level = 1; level <= top; level++) {
            args->tree[start + (slot >> (REPLAY_FAN_BITS * level))] += change;
            start += replay_level_size(args->capacity, level);
        }
    }
    return KZ_OK;
}

KZ_VARIANT(replay_prioritize, cpu, .role = KZ_CPU, .idea = "adds each change to its ancestors",
           .run = run, .deterministic = true);

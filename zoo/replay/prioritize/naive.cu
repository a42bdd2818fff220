/* One thread an entry, and then one launch for each level of the tree.
 *
 * It sums the whole tree again, so its time follows the capacity. It looks for repeated slots by
 * comparing every pair of entries. */
#include "../naive.cuh"
#include "../tree.h"

namespace {

__global__ void replay_set_naive(kz_replay_prioritize_args args) {
    int64_t i = thread_index();
    if (i >= args.batch)
        return;
    int64_t slot = args.slots[i];
    bool wins = slot >= 0 && slot < args.capacity;
    /* From the end, so that the threads of a warp read the same entry. */
    for (int64_t later = args.batch - 1; later > i; later--)
        wins &= args.slots[later] != slot;
    if (wins)
        args.priorities[slot] = args.updates[i];
}

__global__ void replay_sum_naive(kz_replay_prioritize_args args, int level) {
    int64_t node = thread_index();
    if (node < replay_level_size(args.capacity, level))
        args.tree[replay_level_start(args.capacity, level) + node] =
            replay_sum_children({args.priorities, args.tree, args.capacity}, level - 1, node);
}

kz_status run(const kz_replay_prioritize_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_set_naive, args->batch, context, *args);
    for (int level = 1; level <= replay_top_level(args->capacity); level++)
        launch(replay_sum_naive, replay_level_size(args->capacity, level), context, *args, level);
    return kz_launched();
}

} // namespace

KZ_VARIANT(replay_prioritize, naive, .role = KZ_NAIVE,
           .idea = "a thread an entry, then sums every level again", .run = run,
           .deterministic = true);

/* One thread an entry, and then one launch for each level of the tree.
 *
 * It sums the whole tree again, so its time follows the capacity. It looks for repeated slots by
 * comparing every pair of entries. */
#include "../naive_tree.cuh"

namespace {

__global__ void replay_set_naive(kz_replay_prioritize_args args) {
    int64_t i = thread_index();
    if (i >= args.batch)
        return;
    int64_t slot = args.slots[i];
    bool wins = slot >= 0 && slot < args.capacity;
    if (wins && args.largest)
        atomicMax(args.largest, args.updates[i]);
    /* From the end, so that the threads of a warp read the same entry. */
    for (int64_t later = args.batch - 1; later > i; later--)
        wins &= args.slots[later] != slot;
    if (wins)
        args.priorities[slot] = args.updates[i];
}

kz_status run(const kz_replay_prioritize_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_set_naive, args->batch, context, *args);
    sum_tree(args->priorities, args->tree, args->capacity, context);
    return kz_launched();
}

} // namespace

KZ_VARIANT(replay_prioritize, naive, .role = KZ_NAIVE,
           .idea = "a thread an entry, then sums every level again", .run = run,
           .deterministic = true);

/* One thread an element, and one launch an array.
 *
 * An element costs a 64-bit division, and a thread has 4 bytes in flight, or 1. Small batches pay
 * for six launches or more. */
#include "../naive_rows.cuh"
#include "../naive_tree.cuh"

namespace {

/* A row that a later one would overwrite gets no slot, or their threads would race. */
__device__ int64_t slot_of(const kz_replay_append_args &args, int64_t row) {
    int64_t capacity = args.ring.capacity;
    if (row >= args.batch || row + capacity < args.batch || has_bad_head(args))
        return KZ_REPLAY_NO_SLOT;
    return ((args.head ? args.head->cursor : args.cursor) + row) % capacity;
}

template <typename T>
__global__ void replay_append_naive(kz_replay_append_args args, T *ring, T *rows, int64_t width) {
    int64_t element = thread_index(), slot = slot_of(args, element / width);
    if (slot != KZ_REPLAY_NO_SLOT)
        ring[slot * width + element % width] = rows[element];
}

__global__ void replay_priorities_naive(kz_replay_append_args args) {
    int64_t slot = slot_of(args, thread_index());
    if (slot != KZ_REPLAY_NO_SLOT)
        args.priorities[slot] = replay_new_priority(*args.largest);
}

kz_status run(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    each_array(args->ring, args->rows, REPLAY_ARRAYS,
               [&]<typename T>(int, T *ring, T *rows, int64_t width) {
                   launch(replay_append_naive<T>, args->batch * width, context, *args, ring, rows,
                          width);
               });
    if (args->priorities) {
        launch(replay_priorities_naive, args->batch, context, *args);
        sum_tree(args->priorities, args->tree, args->ring.capacity, context);
    }
    if (args->head)
        launch(replay_advance_naive<kz_replay_append_args>, 1, context, *args, args->batch, 0);
    return kz_launched();
}

} // namespace

KZ_VARIANT(replay_append, naive, .role = KZ_NAIVE, .idea = "a launch an array, a thread an element",
           .run = run, .deterministic = true);

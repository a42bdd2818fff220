/* One thread an element, and one launch an array.
 *
 * An element costs a 64-bit division, and a thread has 4 bytes in flight, or 1. Small batches pay
 * for six launches or more. */
#include "../naive_rows.cuh"

namespace {

/* A row that a later one would overwrite is left out, or their threads would race. */
template <typename T>
__global__ void replay_append_naive(kz_replay_append_args args, T *ring, T *rows, int64_t width) {
    int64_t element = thread_index(), row = element / width, capacity = args.ring.capacity;
    int64_t cursor = args.head ? args.head->cursor : args.cursor;
    if (row < args.batch && row + capacity >= args.batch)
        ring[(cursor + row) % capacity * width + element % width] = rows[element];
}

kz_status run(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    each_array(args->ring, args->rows, [&]<typename T>(T *ring, T *rows, int64_t width) {
        launch(replay_append_naive<T>, args->batch * width, context, *args, ring, rows, width);
    });
    if (args->head)
        launch(replay_advance_naive, 1, context, args->head, args->ring.capacity, args->batch, 0);
    return kz_launched();
}

} // namespace

KZ_VARIANT(replay_append, naive, .role = KZ_NAIVE, .idea = "a launch an array, a thread an element",
           .run = run, .deterministic = true);

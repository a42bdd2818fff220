/* How the naive variants move rows: a launch for each array, and one more to advance a head. */
#ifndef KZOO_REPLAY_NAIVE_ROWS_CUH
#define KZOO_REPLAY_NAIVE_ROWS_CUH

#include "naive.cuh"
#include "rows.h"

namespace {

/* Calls visit(ring's array, batch's array, elements a row) for each of the six. */
template <typename Visit>
void each_array(const kz_replay_ring &ring, const kz_transitions &rows, Visit visit) {
    replay_arrays arrays = replay_arrays_of(&ring, &rows);
    bool pixels = ring.obs_type == KZ_U8;
    const bool holds_bytes[REPLAY_ARRAYS] = {pixels, pixels, false, false, true, true};
    for (int a = 0; a < REPLAY_ARRAYS; a++) {
        replay_array array = arrays.at[a];
        if (holds_bytes[a])
            visit(array.ring, array.batch, array.row_bytes);
        else
            visit(reinterpret_cast<uint32_t *>(array.ring),
                  reinterpret_cast<uint32_t *>(array.batch), array.row_bytes / 4);
    }
}

__global__ void replay_advance_naive(kz_replay_head *head, int64_t capacity, int64_t rows,
                                     int steps) {
    if (thread_index() > 0)
        return;
    head->cursor = (head->cursor + rows) % capacity;
    head->filled = kz_min(head->filled + rows, capacity);
    head->step += steps;
}

template <typename T>
__global__ void replay_gather_naive(const int64_t *slots, int64_t batch, T *ring, T *rows,
                                    int64_t width) {
    int64_t element = thread_index(), row = element / width;
    if (row < batch)
        rows[element] = slots[row] < 0 ? T(0) : ring[slots[row] * width + element % width];
}

template <typename Args>
kz_status gather(const Args *args, const kz_context *context) {
    each_array(args->ring, args->rows, [&]<typename T>(T *ring, T *rows, int64_t width) {
        launch(replay_gather_naive<T>, args->batch * width, context, args->slots, args->batch, ring,
               rows, width);
    });
    if (args->head)
        launch(replay_advance_naive, 1, context, args->head, args->ring.capacity, 0, 1);
    return kz_launched();
}

} // namespace

#endif

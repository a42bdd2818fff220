/* How the naive variants move rows: a launch for each array, and one more to advance a head. A
 * sampler makes the reward and both flags in one. */
#ifndef KZOO_REPLAY_NAIVE_ROWS_CUH
#define KZOO_REPLAY_NAIVE_ROWS_CUH

#include "naive.cuh"
#include "returns.h"

namespace {

/* Calls visit(place among the six, ring's array, batch's array, elements a row) for the first
 * `count` arrays. */
template <typename Visit>
void each_array(const kz_replay_ring &ring, const kz_transitions &rows, int count, Visit visit) {
    replay_arrays arrays = replay_arrays_of(&ring, &rows);
    bool pixels = ring.obs_type == KZ_U8;
    const bool holds_bytes[REPLAY_ARRAYS] = {pixels, pixels, false, false, true, true};
    for (int a = 0; a < count; a++) {
        replay_array array = arrays.at[a];
        if (holds_bytes[a])
            visit(a, array.ring, array.batch, array.row_bytes);
        else
            visit(a, reinterpret_cast<uint32_t *>(array.ring),
                  reinterpret_cast<uint32_t *>(array.batch), array.row_bytes / 4);
    }
}

template <typename Args>
__device__ bool has_bad_head(const Args &args) {
    return args.head &&
           !replay_is_in_ring(args.head->cursor, args.head->filled, args.ring.capacity);
}

template <typename Args>
__global__ void replay_advance_naive(Args args, int64_t rows, int steps) {
    if (thread_index() > 0)
        return;
    args.head->step += steps;
    if (has_bad_head(args))
        return;
    args.head->cursor = (args.head->cursor + rows) % args.ring.capacity;
    args.head->filled = kz_min(args.head->filled + rows, args.ring.capacity);
}

template <typename Args>
__device__ replay_return return_of(const Args &args, const replay_horizon &horizon, int64_t draw) {
    return replay_return_of(&horizon, args.slots[draw], args.head ? args.head->cursor : args.cursor,
                            args.head ? args.head->filled : args.filled);
}

template <typename Args>
__global__ void replay_return_naive(Args args, replay_horizon horizon) {
    int64_t draw = thread_index();
    if (draw < args.batch)
        replay_store_return(&horizon, draw, return_of(args, horizon, draw));
}

template <typename Args, typename T>
__global__ void replay_gather_naive(Args args, replay_horizon horizon, bool from_last, T *ring,
                                    T *rows, int64_t width) {
    int64_t element = thread_index(), row = element / width;
    if (row >= args.batch)
        return;
    int64_t slot = from_last ? return_of(args, horizon, row).last : args.slots[row];
    rows[element] = slot < 0 ? T(0) : ring[slot * width + element % width];
}

template <typename Args>
kz_status gather(const Args *args, const kz_context *context) {
    replay_horizon horizon = REPLAY_HORIZON(args);
    each_array(args->ring, args->rows, REPLAY_ACTION + 1,
               [&]<typename T>(int array, T *ring, T *rows, int64_t width) {
                   launch(replay_gather_naive<Args, T>, args->batch * width, context, *args,
                          horizon, array == REPLAY_NEXT_OBS && horizon.reach > 0, ring, rows,
                          width);
               });
    launch(replay_return_naive<Args>, args->batch, context, *args, horizon);
    if (args->head)
        launch(replay_advance_naive<Args>, 1, context, *args, 0, 1);
    return kz_launched();
}

} // namespace

#endif

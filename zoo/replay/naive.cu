/* One thread an element or a draw, and one launch an array or a level of the tree.
 *
 * An element costs a 64-bit division, and a thread has 4 bytes in flight, or 1. Small batches pay
 * for six launches or more. An update sums the whole tree again, so its time follows the capacity,
 * and looks for repeats by comparing every pair of entries. */
#include "rows.h"
#include "tree.h"

#include <kzoo/launch.cuh>

namespace {

constexpr int THREADS = 256;

__device__ int64_t thread_index() {
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), int64_t threads, const kz_context *context,
            Arguments... arguments) {
    kernel<<<unsigned(kz_divide_up(threads, THREADS)), THREADS, 0, kz_stream(context)>>>(
        arguments...);
}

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

/* A row that a later one would overwrite is left out, or their threads would race. */
template <typename T>
__global__ void replay_append_naive(kz_replay_append_args args, T *ring, T *rows, int64_t width) {
    int64_t element = thread_index(), row = element / width, capacity = args.ring.capacity;
    int64_t cursor = args.head ? args.head->cursor : args.cursor;
    if (row < args.batch && row + capacity >= args.batch)
        ring[(cursor + row) % capacity * width + element % width] = rows[element];
}

__global__ void replay_advance_naive(kz_replay_head *head, int64_t capacity, int64_t rows,
                                     int steps) {
    if (thread_index() > 0)
        return;
    head->cursor = (head->cursor + rows) % capacity;
    head->filled = kz_min(head->filled + rows, capacity);
    head->step += steps;
}

kz_status append(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    each_array(args->ring, args->rows, [&]<typename T>(T *ring, T *rows, int64_t width) {
        launch(replay_append_naive<T>, args->batch * width, context, *args, ring, rows, width);
    });
    if (args->head)
        launch(replay_advance_naive, 1, context, args->head, args->ring.capacity, args->batch, 0);
    return kz_launched();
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

__global__ void replay_draw_naive(kz_replay_sample_args args) {
    int64_t i = thread_index(), filled = args.head ? args.head->filled : args.filled;
    uint64_t step = args.head ? args.head->step : args.step;
    if (i < args.batch)
        args.slots[i] = replay_uniform_slot(replay_bits(args.seed, step, uint32_t(i)), filled);
}

kz_status sample(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_draw_naive, args->batch, context, *args);
    return gather(args, context);
}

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

kz_status prioritize(const kz_replay_prioritize_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_set_naive, args->batch, context, *args);
    for (int level = 1; level <= replay_top_level(args->capacity); level++)
        launch(replay_sum_naive, replay_level_size(args->capacity, level), context, *args, level);
    return kz_launched();
}

__global__ void replay_walk_naive(kz_replay_sample_prioritized_args args, replay_divisor strata) {
    int64_t i = thread_index();
    if (i < args.batch)
        replay_draw(&args, args.head ? args.head->step : args.step, uint32_t(i),
                    replay_total({args.priorities, args.tree, args.ring.capacity}), strata);
}

kz_status sample_prioritized(const kz_replay_sample_prioritized_args *args,
                             const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    launch(replay_walk_naive, args->batch, context, *args, replay_divisor_of(args->batch));
    return gather(args, context);
}

} // namespace

KZ_VARIANT(replay_append, naive, .role = KZ_NAIVE, .idea = "a launch an array, a thread an element",
           .run = append, .deterministic = true);
KZ_VARIANT(replay_sample, naive, .role = KZ_NAIVE, .idea = "a launch an array, a thread an element",
           .run = sample, .deterministic = true);
KZ_VARIANT(replay_prioritize, naive, .role = KZ_NAIVE,
           .idea = "a thread an entry, then sums every level again", .run = prioritize,
           .deterministic = true);
KZ_VARIANT(replay_sample_prioritized, naive, .role = KZ_NAIVE,
           .idea = "a thread walks the tree, then a launch an array", .run = sample_prioritized,
           .deterministic = true);

/* The replay buffer on the CPU: memcpy over spans and rows, on all threads where there is enough to
 * move. Memory limits it: its bandwidth for an append, and its latency for the rest. */
#include "rows.h"
#include "tree.h"

#include <string.h>

enum {
    PIECE = 128 << 10,    /* a smaller copy takes less time than waking the threads */
    PARALLEL_DRAWS = 512, /* and so do fewer draws */
    AHEAD = 8             /* rows to prefetch: about as many misses as a core keeps in flight */
};

static void copy_span(replay_span span) {
#pragma omp parallel for schedule(static) if (span.bytes > PIECE)
    for (int64_t at = 0; at < span.bytes; at += PIECE)
        memcpy(span.to + at, span.from + at, (size_t)kz_min(PIECE, span.bytes - at));
}

static kz_status append(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    replay_kept kept = replay_kept_rows(args);
    int64_t cursor = args->head ? args->head->cursor : args->cursor;
    for (int a = 0; a < REPLAY_ARRAYS; a++)
        for (int which = 0; which < REPLAY_SPANS; which++)
            copy_span(replay_span_of(&kept, a, cursor, which));
    if (args->head)
        replay_advance(args->head, &kept, cursor, args->head->filled);
    return KZ_OK;
}

static void gather(replay_arrays arrays, const int64_t *slots, int64_t batch) {
#pragma omp parallel for schedule(static) if (batch >= PARALLEL_DRAWS ||                           \
                                                  batch * arrays.at[0].row_bytes > PIECE)
    for (int64_t i = 0; i < batch; i++) {
        int64_t coming = kz_max(slots[kz_min(i + AHEAD, batch - 1)], 0);
        for (int a = 0; a < REPLAY_ARRAYS; a++) {
            replay_array array = arrays.at[a];
            char *row = array.batch + i * array.row_bytes;
            replay_prefetch(array.ring + coming * array.row_bytes);
            if (slots[i] == KZ_REPLAY_NO_SLOT)
                memset(row, 0, (size_t)array.row_bytes);
            else
                memcpy(row, array.ring + slots[i] * array.row_bytes, (size_t)array.row_bytes);
        }
    }
}

static kz_status sample(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    int64_t filled = args->head ? args->head->filled : args->filled;
    uint64_t step = args->head ? args->head->step++ : args->step;
#pragma omp parallel for schedule(static) if (args->batch >= PARALLEL_DRAWS)
    for (int64_t i = 0; i < args->batch; i++)
        args->slots[i] = replay_uniform_slot(replay_bits(args->seed, step, (uint32_t)i), filled);
    gather(replay_arrays_of(&args->ring, &args->rows), args->slots, args->batch);
    return KZ_OK;
}

/* In order, so that the last entry for a slot wins. A fall wraps round 2^64, and adds up right. */
static kz_status prioritize(const kz_replay_prioritize_args *args, const kz_context *context) {
    int top = replay_top_level(args->capacity);
    for (int64_t i = 0; i < args->batch; i++) {
        int64_t slot = args->slots[i], start = 0;
        replay_prefetch(&args->priorities[args->slots[kz_min(i + AHEAD, args->batch - 1)]]);
        uint64_t change = (uint64_t)args->updates[i] - args->priorities[slot];
        args->priorities[slot] = args->updates[i];
        for (int level = 1; level <= top; level++) {
            args->tree[start + (slot >> (REPLAY_FAN_BITS * level))] += change;
            start += replay_level_size(args->capacity, level);
        }
    }
    return KZ_OK;
}

static kz_status sample_prioritized(const kz_replay_sample_prioritized_args *args,
                                    const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    uint64_t step = args->head ? args->head->step++ : args->step;
    uint64_t total = replay_total((replay_sums){args->priorities, args->tree, args->ring.capacity});
    replay_divisor strata = replay_divisor_of(args->batch);
#pragma omp parallel for schedule(static) if (args->batch >= PARALLEL_DRAWS)
    for (int64_t i = 0; i < args->batch; i++)
        replay_draw(args, step, (uint32_t)i, total, strata);
    gather(replay_arrays_of(&args->ring, &args->rows), args->slots, args->batch);
    return KZ_OK;
}

KZ_VARIANT(replay_append, cpu, .role = KZ_CPU, .idea = "memcpy over two spans an array",
           .run = append, .deterministic = true);
KZ_VARIANT(replay_sample, cpu, .role = KZ_CPU, .idea = "OpenMP over draws, memcpy for each row",
           .run = sample, .deterministic = true);
KZ_VARIANT(replay_prioritize, cpu, .role = KZ_CPU, .idea = "adds each change to its ancestors",
           .run = prioritize, .deterministic = true);
KZ_VARIANT(replay_sample_prioritized, cpu, .role = KZ_CPU,
           .idea = "OpenMP over draws, each a walk down the tree", .run = sample_prioritized,
           .deterministic = true);

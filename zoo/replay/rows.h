/* How the variants see transitions: six arrays of bytes, of which an append fills two spans each.
 * The CPU variant and the kernels share this arithmetic, so it is tested without a GPU. */
#ifndef KZOO_REPLAY_ROWS_H
#define KZOO_REPLAY_ROWS_H

#include "replay.h"

enum { REPLAY_ARRAYS = 6, REPLAY_SPANS = 2 };

/* The places of the arrays with wide rows, among the six. */
enum { REPLAY_OBS, REPLAY_NEXT_OBS, REPLAY_ACTION };

/* One array of the ring, and its counterpart in the batch. */
typedef struct {
    char *ring, *batch;
    int64_t row_bytes;
} replay_array;

typedef struct {
    replay_array at[REPLAY_ARRAYS];
} replay_arrays;

static inline replay_arrays replay_arrays_of(const kz_replay_ring *ring,
                                             const kz_transitions *batch) {
    int64_t obs_bytes = ring->obs_size * kz_type_size(ring->obs_type);
    replay_arrays arrays = {
        {{(char *)ring->rows.obs, (char *)batch->obs, obs_bytes},
         {(char *)ring->rows.next_obs, (char *)batch->next_obs, obs_bytes},
         {(char *)ring->rows.action, (char *)batch->action, 4 * ring->action_size},
         {(char *)ring->rows.reward, (char *)batch->reward, 4},
         {(char *)ring->rows.terminated, (char *)batch->terminated, 1},
         {(char *)ring->rows.truncated, (char *)batch->truncated, 1}}};
    return arrays;
}

/* The widest of 16, 4 and 1 bytes to which every row of observations is aligned, on both sides. */
static inline int replay_obs_word(const kz_replay_ring *ring, const kz_transitions *batch) {
    uintptr_t bits = (uintptr_t)(ring->obs_size * kz_type_size(ring->obs_type)) |
                     (uintptr_t)ring->rows.obs | (uintptr_t)ring->rows.next_obs |
                     (uintptr_t)batch->obs | (uintptr_t)batch->next_obs;
    return bits % 16 == 0 ? 16 : bits % 4 == 0 ? 4 : 1;
}

/* An append, less the rows that its own later rows would overwrite. */
typedef struct {
    int64_t capacity, count;
    int64_t lead; /* the slots from the cursor to the first row that is kept */
    replay_arrays arrays;
} replay_kept;

static inline replay_kept replay_kept_rows(const kz_replay_append_args *args) {
    int64_t capacity = args->ring.capacity, dropped = kz_max(args->batch - capacity, 0);
    replay_kept kept = {capacity, args->batch - dropped, dropped % capacity,
                        replay_arrays_of(&args->ring, &args->rows)};
    for (int a = 0; a < REPLAY_ARRAYS; a++)
        kept.arrays.at[a].batch += dropped * kept.arrays.at[a].row_bytes;
    return kept;
}

/* slot mod capacity, for a slot below twice the capacity. */
KZ_INLINE int64_t replay_wrap(int64_t slot, int64_t capacity) {
    return slot < capacity ? slot : slot - capacity;
}

/* A head on a GPU may hold anything, so a kernel asks this before it uses one. */
KZ_INLINE bool replay_is_in_ring(int64_t cursor, int64_t filled, int64_t capacity) {
    return (uint64_t)cursor < (uint64_t)capacity && (uint64_t)filled <= (uint64_t)capacity;
}

KZ_INLINE void replay_advance(kz_replay_head *head, const replay_kept *kept, int64_t cursor,
                              int64_t filled) {
    int64_t first = replay_wrap(cursor + kept->lead, kept->capacity);
    head->cursor = replay_wrap(first + kept->count, kept->capacity);
    head->filled = kz_min(filled + kept->count, kept->capacity);
}

/* The slots that the kept rows fill, as two runs. Run 1 has those that wrap round, if any. */
typedef struct {
    int64_t first, end;
} replay_run;

KZ_INLINE replay_run replay_run_of(const replay_kept *kept, int64_t cursor, int which) {
    int64_t first = replay_wrap(cursor + kept->lead, kept->capacity);
    replay_run before = {first, kz_min(first + kept->count, kept->capacity)};
    replay_run after = {0, first + kept->count - before.end};
    return which == 0 ? before : after;
}

typedef struct {
    char *to;
    const char *from;
    int64_t bytes;
} replay_span;

/* Span 0 stops at the end of the ring. Span 1 has the rest, if any, from slot 0. */
KZ_INLINE replay_span replay_span_of(const replay_kept *kept, int array, int64_t cursor,
                                     int which) {
    replay_array a = kept->arrays.at[array];
    int64_t first = replay_wrap(cursor + kept->lead, kept->capacity);
    int64_t rows = kz_min(kept->count, kept->capacity - first);
    replay_span before = {a.ring + first * a.row_bytes, a.batch, rows * a.row_bytes};
    replay_span after = {a.ring, a.batch + before.bytes, kept->count * a.row_bytes - before.bytes};
    return which == 0 ? before : after;
}

/* ---- A span as vectors ----
 * A vector is 16 aligned bytes of the target. Its source starts `shift` bytes into an aligned
 * vector, and so lies in two of them unless the shift is 0. */

enum { REPLAY_VECTOR = 16, REPLAY_MOST_LOOSE = 32 };

KZ_INLINE int replay_shift(replay_span span) {
    return (int)(((uintptr_t)span.from - (uintptr_t)span.to) % REPLAY_VECTOR);
}

/* Whether the vector at byte `at` can be loaded without reading outside the span. */
KZ_INLINE bool replay_is_whole(replay_span span, int64_t at) {
    int shift = replay_shift(span);
    return at >= shift && at - shift + (shift ? 2 * REPLAY_VECTOR : REPLAY_VECTOR) <= span.bytes;
}

/* The i-th of the bytes that lie before (end 0) or after (end 1) the whole vectors, or -1. Neither
 * end has more than REPLAY_MOST_LOOSE. */
KZ_INLINE int64_t replay_loose_byte(replay_span span, int end, int i) {
    int shift = replay_shift(span), reach = shift ? REPLAY_VECTOR - shift : 0;
    int64_t begin = (int64_t)((0 - (uintptr_t)span.to) % REPLAY_VECTOR);
    begin += begin < shift ? REPLAY_VECTOR : 0;
    int64_t whole = kz_max(span.bytes - reach - begin, 0) / REPLAY_VECTOR * REPLAY_VECTOR;
    int64_t at = end == 0 ? i : begin + whole + i;
    return at < span.bytes && (end == 1 || at < begin) ? at : -1;
}

#endif

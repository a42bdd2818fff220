/* memcpy over the two spans of each array, on all threads where there is enough to move. The
 * bandwidth of memory limits it. */
#include "../cpu.h"

static void copy_span(replay_span span) {
#pragma omp parallel for schedule(static) if (span.bytes > PIECE)
    for (int64_t at = 0; at < span.bytes; at += PIECE)
        memcpy(span.to + at, span.from + at, (size_t)kz_min(PIECE, span.bytes - at));
}

/* Sets a run's priorities, and sums the nodes above them again. */
static void prioritize_run(const kz_replay_append_args *args, replay_run slots) {
    replay_sums sums = {args->priorities, args->tree, args->ring.capacity};
    uint32_t priority = replay_new_priority(*args->largest);
    for (int64_t slot = slots.first; slot < slots.end; slot++)
        args->priorities[slot] = priority;
    for (int level = 1; level <= replay_top_level(sums.capacity); level++) {
        uint64_t *nodes = args->tree + replay_level_start(sums.capacity, level);
        slots = (replay_run){slots.first / REPLAY_FAN, kz_divide_up(slots.end, REPLAY_FAN)};
        for (int64_t node = slots.first; node < slots.end; node++)
            nodes[node] = replay_sum_children(sums, level - 1, node);
    }
}

static kz_status run(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    replay_kept kept = replay_kept_rows(args);
    int64_t cursor = args->head ? args->head->cursor : args->cursor;
    for (int a = 0; a < REPLAY_ARRAYS; a++)
        for (int which = 0; which < REPLAY_SPANS; which++)
            copy_span(replay_span_of(&kept, a, cursor, which));
    for (int which = 0; which < REPLAY_SPANS && args->priorities; which++)
        prioritize_run(args, replay_run_of(&kept, cursor, which));
    if (args->head)
        replay_advance(args->head, &kept, cursor, args->head->filled);
    return KZ_OK;
}

KZ_VARIANT(replay_append, cpu, .role = KZ_CPU, .idea = "memcpy over two spans an array", .run = run,
           .deterministic = true);

/* One launch for all six arrays, each moved as two spans of 16-byte vectors.
 *
 * Rows do not matter to a copy, so nothing is divided. Stores are aligned, and tiles start on the
 * ring's cache lines. Where the batch is aligned otherwise, a thread loads the two vectors that
 * hold its bytes and shifts them into place; its neighbour loads one of them too, so memory sees
 * each once. The bandwidth of memory is the only limit, whatever the cursor and the row size.
 *
 * If the new rows get priorities, a few more blocks set those while the others copy. */
#include "../head.cuh"
#include "../rows.h"
#include "../tree.cuh"

namespace {

/* Two vectors a thread hide the search for a tile; four are slower. */
constexpr int LINE = 128, DEPTH = 2;

/* The first blocks take the loose bytes, of one array each, and the next ones any priorities. The
 * tiles follow, array by array. */
struct plan {
    unsigned first_block[REPLAY_ARRAYS];
    kz_replay_head *head;
    int64_t cursor;
    replay_kept kept;
    uint32_t *priorities;
    uint64_t *tree;
    const uint32_t *largest;
};

/* Bytes [shift, shift + 16) of two vectors. Selects keep the words in registers. */
__device__ uint4 shifted(uint4 low, uint4 high, int shift) {
    unsigned word[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#pragma unroll
    for (int i = 0; i < 6; i++)
        word[i] = shift & 8 ? word[i + 2] : word[i];
#pragma unroll
    for (int i = 0; i < 5; i++)
        word[i] = shift & 4 ? word[i + 1] : word[i];
#pragma unroll
    for (int i = 0; i < 4; i++)
        word[i] = __funnelshift_r(word[i], word[i + 1], 8 * shift);
    return {word[0], word[1], word[2], word[3]};
}

__device__ int line_offset(const char *address) {
    return int(uintptr_t(address) % LINE);
}

template <int THREADS>
__device__ void move_tile(const plan &p, int64_t cursor) {
    constexpr int64_t STRIDE = int64_t(THREADS) * REPLAY_VECTOR, TILE = STRIDE * DEPTH;
    int array = 0;
#pragma unroll
    for (int a = 1; a < REPLAY_ARRAYS; a++)
        array += blockIdx.x >= p.first_block[a];
    int64_t start = (blockIdx.x - p.first_block[array]) * TILE;
    replay_span span = replay_span_of(&p.kept, array, cursor, 0);
    int64_t covered = (line_offset(span.to) + span.bytes + TILE - 1) & -TILE;
    if (start >= covered) {
        span = replay_span_of(&p.kept, array, cursor, 1);
        start -= covered;
    }

    int shift = replay_shift(span);
    int64_t at = start + (int(threadIdx.x) * REPLAY_VECTOR - line_offset(span.to));
    auto from = reinterpret_cast<const uint4 *>(span.from + at - shift);
    auto to = reinterpret_cast<uint4 *>(span.to + at);
    uint4 low[DEPTH], high[DEPTH] = {};
#pragma unroll
    for (ptrdiff_t i = 0; i < DEPTH; i++)
        if (replay_is_whole(span, at + i * STRIDE)) {
            low[i] = from[i * THREADS];
            if (shift)
                high[i] = from[i * THREADS + 1];
        }
#pragma unroll
    for (ptrdiff_t i = 0; i < DEPTH; i++)
        if (replay_is_whole(span, at + i * STRIDE))
            to[i * THREADS] = shifted(low[i], high[i], shift);
}

/* A warp for each end of each span, and a thread a byte, which leaves the neighbours alone. */
__device__ void move_loose_bytes(const plan &p, int64_t cursor) {
    int end = int(threadIdx.x) / REPLAY_MOST_LOOSE;
    if (end >= 2 * REPLAY_SPANS)
        return;
    replay_span span = replay_span_of(&p.kept, int(blockIdx.x), cursor, end / 2);
    int64_t at = replay_loose_byte(span, end % 2, int(threadIdx.x) % REPLAY_MOST_LOOSE);
    if (at >= 0)
        span.to[at] = span.from[at];
}

/* A warp for each node above the new slots, and a lane a child. The two runs may share a node. */
template <int THREADS>
__device__ void set_priorities(const plan &p, int64_t cursor) {
    int64_t index = int64_t(blockIdx.x - REPLAY_ARRAYS) * THREADS + threadIdx.x;
    replay_run slots = replay_run_of(&p.kept, cursor, 0);
    int64_t slot = (slots.first & -REPLAY_FAN) + index;
    int64_t covered = (slots.end + REPLAY_FAN - 1) & -REPLAY_FAN;
    if (slot >= covered) {
        slots = replay_run_of(&p.kept, cursor, 1);
        slot -= covered;
    }
    uint64_t change = 0;
    if (slot >= slots.first && slot < slots.end) {
        uint32_t priority = replay_new_priority(*p.largest);
        change = uint64_t(priority) - p.priorities[slot];
        p.priorities[slot] = priority;
    }
    /* A warp past the end has no change, and so touches no node. */
    sums::add_to_ancestors(p.tree, uint32_t(p.kept.capacity - 1), uint32_t(slot),
                           simt::warp_sum(change));
}

template <int THREADS>
__global__ void __launch_bounds__(THREADS) replay_spans(const __grid_constant__ plan p) {
    head_visit visit = {p.cursor};
    visit.arrive(p.head);
    if (!replay_is_in_ring(visit.cursor, visit.filled, p.kept.capacity)) {
        visit.leave(p.head);
        return;
    }
    if (blockIdx.x < REPLAY_ARRAYS)
        move_loose_bytes(p, visit.cursor);
    else if (blockIdx.x < p.first_block[0])
        set_priorities<THREADS>(p, visit.cursor);
    else
        move_tile<THREADS>(p, visit.cursor);
    if (visit.leave(p.head))
        replay_advance(p.head, &p.kept, visit.cursor, visit.filled);
}

template <int THREADS>
kz_status launch(const kz_replay_append_args *args, const kz_context *context) {
    constexpr int64_t TILE = int64_t(THREADS) * DEPTH * REPLAY_VECTOR;
    plan p = {{},         args->head,   args->cursor, replay_kept_rows(args), args->priorities,
              args->tree, args->largest};
    int64_t blocks = REPLAY_ARRAYS;
    /* Three ends of the runs may each fill a node only in part. */
    if (args->priorities)
        blocks += kz_divide_up(p.kept.count + int64_t(3) * REPLAY_FAN, THREADS);
    for (int a = 0; a < REPLAY_ARRAYS; a++) {
        p.first_block[a] = unsigned(blocks);
        /* Enough for any cursor: each span may start late in a line and end early in a tile. */
        blocks += (p.kept.count * p.kept.arrays.at[a].row_bytes + 2 * LINE) / TILE + REPLAY_SPANS;
    }
    if (blocks > KZ_MAX_GRID)
        return kz_fail(KZ_UNSUPPORTED, "the batch has more tiles than a grid has blocks");
    replay_spans<THREADS><<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(p);
    return kz_launched();
}

/* Small blocks copy fastest, but the tickets of so many would queue at a head. */
kz_status run(const kz_replay_append_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    return args->head ? launch<512>(args, context) : launch<128>(args, context);
}

} // namespace

KZ_VARIANT(replay_append, spans, .role = KZ_TUNED,
           .idea = "one launch, 16-byte accesses at any alignment", .run = run,
           .deterministic = true);

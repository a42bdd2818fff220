/* One launch for all six arrays, cut into tiles of the output rather than into rows.
 *
 * Philox needs no state, so a block works out the slots of the rows that its tile touches, and no
 * load waits for another. Every lane is busy and every store fills its lines, whatever the width of
 * a row. A small batch costs one trip to memory. A large one is limited by bandwidth, some of which
 * is lost to the ring's sectors that a row only partly fills. */
#include "../draws.h"
#include "../head.cuh"
#include "../returns.h"

namespace {

/* Eight 4-byte loads a thread, or two of 16 bytes, cover the latency of memory. More are slower. */
constexpr int WORD_DEPTH = 4;

/* Small blocks are fastest, until the tickets of so many queue at a head. */
constexpr int SMALL_BLOCK = 128, LARGE_BLOCK = 512;
constexpr int64_t CROWDED_FROM_BYTES = 1 << 19; /* of observations and actions */

/* The rows of an array, in words. */
struct row_shape {
    replay_divisor width;
    uint32_t clipped;    /* the width, or a tile's if that is less: no row shows more to a tile */
    uint32_t reciprocal; /* of `clipped`, times 2^31 */
    int64_t words;       /* in the whole batch */
};

/* The blocks take the single values first, then the actions, then both observations together. */
struct plan {
    kz_replay_head *head;
    uint64_t seed, step;
    int64_t cursor, filled;
    uint32_t batch, first_action_block, first_obs_block;
    row_shape obs, action;
    replay_horizon horizon;
    int64_t *slots;
};

__device__ int64_t slot_of(const plan &p, const head_visit &visit, uint32_t draw) {
    return replay_uniform_slot(replay_bits(p.seed, visit.step, draw), visit.filled);
}

template <int THREADS, bool FOLLOWS>
__device__ void move_values(const plan &p, const head_visit &visit) {
    uint32_t draw = blockIdx.x * THREADS + threadIdx.x;
    if (draw >= p.batch)
        return;
    int64_t slot = slot_of(p, visit, draw);
    replay_store_return(&p.horizon, draw,
                        FOLLOWS ? replay_follow(&p.horizon, slot, visit.cursor, visit.filled)
                                : replay_step(&p.horizon, slot));
    p.slots[draw] = slot;
}

/* Moves the same tile of ARRAYS arrays. A thread issues all of its loads before its first store. */
template <int THREADS, typename Word, int DEPTH, int ARRAYS, bool FOLLOWS>
__device__ void move_tile(const plan &p, const head_visit &visit, const row_shape &shape,
                          uint32_t tile, void *const (&ring)[ARRAYS], void *const (&rows)[ARRAYS]) {
    constexpr int TILE = THREADS * DEPTH;
    /* For each row of the tile, the bytes from its place in the batch to its place in the ring. */
    extern __shared__ int64_t distance[];
    int64_t start = int64_t(tile) * TILE;
    auto first_row = uint32_t(replay_divide(start, shape.width));
    uint32_t in_first_row = (first_row + 1) * shape.width.count - uint32_t(start);
    uint32_t lead = shape.clipped - min(in_first_row, shape.clipped);
    auto row_of = [&](uint32_t word) { return __umulhi(2 * (lead + word), shape.reciprocal); };
    auto count = uint32_t(kz_min(shape.words - start, TILE));
#pragma unroll 1
    for (uint32_t row = threadIdx.x; row <= row_of(count - 1); row += THREADS) {
        int64_t draw = first_row + row, slot = slot_of(p, visit, draw);
        int64_t row_bytes = shape.width.count * int64_t(sizeof(Word));
        distance[row * (1 + FOLLOWS)] = (slot - draw) * row_bytes;
        if (FOLLOWS)
            distance[row * 2 + 1] =
                (replay_follow(&p.horizon, slot, visit.cursor, visit.filled).last - draw) *
                row_bytes;
    }
    __syncthreads();

    Word held[DEPTH][ARRAYS] = {};
    uint32_t readable = visit.filled > 0 ? count : 0;
    int64_t own = start + threadIdx.x;
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        uint32_t word = threadIdx.x + i * THREADS;
#pragma unroll
        for (int a = 0; a < ARRAYS; a++) {
            int64_t bytes = distance[FOLLOWS ? 2 * row_of(word) + a : row_of(word)];
            auto in_place = reinterpret_cast<const char *>(static_cast<Word *>(ring[a]) + own);
            auto from = reinterpret_cast<const Word *>(in_place + bytes);
            if (word < readable)
                held[i][a] = from[ptrdiff_t(i) * THREADS];
        }
    }
#pragma unroll
    for (int i = 0; i < DEPTH; i++)
#pragma unroll
        for (int a = 0; a < ARRAYS; a++)
            if (threadIdx.x + i * THREADS < count)
                (static_cast<Word *>(rows[a]) + own)[ptrdiff_t(i) * THREADS] = held[i][a];
}

template <int THREADS, typename Word, int DEPTH, bool FOLLOWS>
__global__ void __launch_bounds__(THREADS) replay_tiles(const __grid_constant__ plan p) {
    head_visit visit = {p.cursor, p.filled, p.step};
    visit.arrive(p.head);
    if (!replay_is_in_ring(visit.cursor, visit.filled, p.horizon.capacity))
        visit.filled = 0;
    const kz_transitions &ring = p.horizon.ring, &rows = p.horizon.rows;
    if (blockIdx.x >= p.first_obs_block)
        move_tile<THREADS, Word, DEPTH, 2, FOLLOWS>(p, visit, p.obs, blockIdx.x - p.first_obs_block,
                                                    {ring.obs, ring.next_obs},
                                                    {rows.obs, rows.next_obs});
    else if (blockIdx.x >= p.first_action_block)
        move_tile<THREADS, uint32_t, WORD_DEPTH, 1, false>(
            p, visit, p.action, blockIdx.x - p.first_action_block, {ring.action}, {rows.action});
    else
        move_values<THREADS, FOLLOWS>(p, visit);
    if (visit.leave(p.head))
        p.head->step = visit.step + 1;
}

/* The reciprocal is exact for up to two tiles of words, while 2 tile^2 is at most 2^31. */
row_shape shape_of(int64_t width, int64_t batch, int64_t tile) {
    auto clipped = uint32_t(kz_min(width, tile));
    return {replay_divisor_of(width), clipped, (1U << 31) / clipped + 1, batch * width};
}

template <int THREADS, typename Word, int DEPTH>
kz_status launch(const kz_replay_sample_args *args, const kz_context *context) {
    constexpr int64_t OBS_TILE = int64_t(THREADS) * DEPTH,
                      ACTION_TILE = int64_t(THREADS) * WORD_DEPTH;
    int64_t obs_bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    row_shape obs = shape_of(obs_bytes / int64_t(sizeof(Word)), args->batch, OBS_TILE);
    row_shape action = shape_of(args->ring.action_size, args->batch, ACTION_TILE);
    int64_t first_action_block = kz_divide_up(args->batch, THREADS);
    int64_t first_obs_block = first_action_block + kz_divide_up(action.words, ACTION_TILE);
    int64_t blocks = first_obs_block + kz_divide_up(obs.words, OBS_TILE);
    if (blocks > KZ_MAX_GRID)
        return kz_fail(KZ_UNSUPPORTED, "the batch has more tiles than a grid has blocks");
    int64_t most_rows = kz_max(OBS_TILE / obs.clipped, ACTION_TILE / action.clipped) + 2;
    plan p = {args->head,
              args->seed,
              args->step,
              args->cursor,
              args->filled,
              uint32_t(args->batch),
              uint32_t(first_action_block),
              uint32_t(first_obs_block),
              obs,
              action,
              REPLAY_HORIZON(args),
              args->slots};
    bool follows = p.horizon.reach > 0;
    auto kernel = follows ? replay_tiles<THREADS, Word, DEPTH, true>
                          : replay_tiles<THREADS, Word, DEPTH, false>;
    kernel<<<unsigned(blocks), THREADS, most_rows * (1 + follows) * sizeof(int64_t),
             kz_stream(context)>>>(p);
    return kz_launched();
}

template <int THREADS>
kz_status launch_widest(const kz_replay_sample_args *args, const kz_context *context) {
    switch (replay_obs_word(&args->ring, &args->rows)) {
    case sizeof(uint4):
        return launch<THREADS, uint4, 1>(args, context);
    case sizeof(uint32_t):
        return launch<THREADS, uint32_t, WORD_DEPTH>(args, context);
    default:
        return launch<THREADS, uint8_t, 2 * WORD_DEPTH>(args, context);
    }
}

kz_status run(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    int64_t row_bytes =
        2 * args->ring.obs_size * kz_type_size(args->ring.obs_type) + 4 * args->ring.action_size;
    bool crowded = args->head && args->batch >= kz_divide_up(CROWDED_FROM_BYTES, row_bytes);
    return crowded ? launch_widest<LARGE_BLOCK>(args, context)
                   : launch_widest<SMALL_BLOCK>(args, context);
}

} // namespace

KZ_VARIANT(replay_sample, tiles, .role = KZ_TUNED, .idea = "one launch, over tiles of the output",
           .run = run, .deterministic = true);

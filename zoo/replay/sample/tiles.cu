/* One launch for all six arrays, cut into tiles of the output rather than into rows.
 *
 * Philox needs no state, so a block works out the slots of the rows that its tile touches, and no
 * block waits for another. Every lane is busy and every store fills its lines, whatever the width
 * of a row. A small batch costs one trip to memory. A large one is limited by bandwidth, some of
 * which is lost to the ring's sectors that a row only partly fills.
 *
 * With several steps, a tile of `next_obs` must first read its rows' flags. Those tiles come last,
 * when the blocks that sum the returns have brought the flags into L2. */
#include "../head.cuh"
#include "../returns.h"
#include "tile.cuh"

namespace {

/* The tiles of `obs` come first, and then those of `next_obs`. The narrow blocks, of single values
 * and then of actions, take every 2^spread_bits-th place among them, so that memory has whole rows
 * to serve between their scattered reads. */
struct plan {
    kz_replay_head *head;
    uint64_t seed, step;
    int64_t cursor, filled;
    uint32_t batch, value_blocks, narrow_blocks, obs_blocks;
    int spread_bits;
    row_shape obs, action;
    replay_horizon horizon;
    int64_t *slots;
};

constexpr int MOST_SPREAD_BITS = 2;

/* A thread has DEPTH 4-byte words of observations in flight, or as many bytes in vectors. Single
 * bytes take a register each, and there are not many more of those. */
template <int THREADS_, typename Word, int DEPTH>
struct block_shape {
    static constexpr int THREADS = THREADS_;
    using obs_tile = tile<THREADS, Word, sizeof(Word) == 1 ? 16 : DEPTH * 4 / int(sizeof(Word))>;
    using action_tile = tile<THREADS, uint32_t, 4>;
};

/* Eight words a thread in small blocks are fastest, until the tickets of so many queue at a head.
 */
template <typename Word>
using small_block = block_shape<128, Word, 8>;
template <typename Word>
using large_block = block_shape<256, Word, 12>;
constexpr int64_t CROWDED_FROM_BYTES = 1 << 19; /* of observations and actions */

/* The threads that a multiprocessor should hold. On these cards the kernel just fits the 32
 * registers that a full one leaves it. A spill among the loads would cost a quarter of its speed.
 */
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900
constexpr int RESIDENT_THREADS = 2048;
#else
constexpr int RESIDENT_THREADS = 1024;
#endif

template <typename Shape, bool FOLLOWS>
__global__ void __launch_bounds__(Shape::THREADS, RESIDENT_THREADS / Shape::THREADS)
    replay_tiles(const __grid_constant__ plan p) {
    head_visit visit = {p.cursor, p.filled, p.step};
    visit.arrive(p.head);
    const kz_transitions &ring = p.horizon.ring, &rows = p.horizon.rows;
    bool is_empty =
        visit.filled == 0 || !replay_is_in_ring(visit.cursor, visit.filled, p.horizon.capacity);
    auto slot_of = [&](uint32_t draw) {
        return replay_uniform_slot(replay_bits(p.seed, visit.step, draw),
                                   is_empty ? 0 : visit.filled);
    };
    auto follow = [&](int64_t slot) {
        return FOLLOWS ? replay_follow(&p.horizon, slot, visit.cursor, visit.filled)
                       : replay_step(&p.horizon, slot);
    };
    uint32_t narrow = blockIdx.x >> p.spread_bits;
    if (narrow >= p.narrow_blocks || blockIdx.x != narrow << p.spread_bits) {
        uint32_t index = blockIdx.x - min(narrow + 1, p.narrow_blocks);
        bool is_next = index >= p.obs_blocks;
        typename Shape::obs_tile(p.obs, is_next ? index - p.obs_blocks : index)
            .gather(is_next ? ring.next_obs : ring.obs, is_next ? rows.next_obs : rows.obs,
                    is_empty, [&](uint32_t draw) {
                        int64_t slot = slot_of(draw);
                        return is_next ? follow(slot).last : slot;
                    });
    } else if (narrow >= p.value_blocks) {
        typename Shape::action_tile(p.action, narrow - p.value_blocks)
            .gather(ring.action, rows.action, is_empty, slot_of);
    } else if (uint32_t draw = narrow * Shape::THREADS + threadIdx.x; draw < p.batch) {
        int64_t slot = slot_of(draw);
        p.slots[draw] = slot;
        replay_store_return(&p.horizon, draw, follow(slot));
    }
    if (visit.leave(p.head))
        p.head->step = visit.step + 1;
}

template <typename Shape>
kz_status launch(const kz_replay_sample_args *args, const kz_context *context) {
    using obs_tile = typename Shape::obs_tile;
    using action_tile = typename Shape::action_tile;
    row_shape obs =
        obs_tile::shape_of(args->ring.obs_size * kz_type_size(args->ring.obs_type), args->batch);
    row_shape action = action_tile::shape_of(4 * args->ring.action_size, args->batch);
    int64_t value_blocks = kz_divide_up(args->batch, Shape::THREADS);
    int64_t narrow_blocks = value_blocks + action_tile::tiles(action);
    int64_t blocks = narrow_blocks + 2 * obs_tile::tiles(obs);
    if (blocks > KZ_MAX_GRID)
        return kz_fail(KZ_UNSUPPORTED, "the batch has more tiles than a grid has blocks");
    int spread_bits = MOST_SPREAD_BITS;
    while (narrow_blocks << spread_bits > blocks)
        spread_bits--;
    plan p = {args->head,
              args->seed,
              args->step,
              args->cursor,
              args->filled,
              uint32_t(args->batch),
              uint32_t(value_blocks),
              uint32_t(narrow_blocks),
              uint32_t(obs_tile::tiles(obs)),
              spread_bits,
              obs,
              action,
              REPLAY_HORIZON(args),
              args->slots};
    auto kernel = p.horizon.reach > 0 ? replay_tiles<Shape, true> : replay_tiles<Shape, false>;
    auto shared = size_t(kz_max(obs_tile::shared_bytes(obs), action_tile::shared_bytes(action)));
    kernel<<<unsigned(blocks), Shape::THREADS, shared, kz_stream(context)>>>(p);
    return kz_launched();
}

template <template <typename> class Shape>
kz_status launch_widest(const kz_replay_sample_args *args, const kz_context *context) {
    switch (replay_obs_word(&args->ring, &args->rows)) {
    case sizeof(uint4):
        return launch<Shape<uint4>>(args, context);
    case sizeof(uint32_t):
        return launch<Shape<uint32_t>>(args, context);
    default:
        return launch<Shape<uint8_t>>(args, context);
    }
}

kz_status run(const kz_replay_sample_args *args, const kz_context *context) {
    if (args->batch == 0)
        return KZ_OK;
    int64_t row_bytes =
        2 * args->ring.obs_size * kz_type_size(args->ring.obs_type) + 4 * args->ring.action_size;
    bool crowded = args->head && args->batch >= kz_divide_up(CROWDED_FROM_BYTES, row_bytes);
    return crowded ? launch_widest<large_block>(args, context)
                   : launch_widest<small_block>(args, context);
}

} // namespace

KZ_VARIANT(replay_sample, tiles, .role = KZ_TUNED, .idea = "one launch, over tiles of the output",
           .run = run, .deterministic = true);

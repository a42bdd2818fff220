/* How the prioritized sampler moves rows. A team of lanes finds its draw's slot, and then moves a
 * piece of that row in all six arrays, with every load issued before the first store. A wide row is
 * shared among teams that each find the slot for themselves, so nothing passes between them. */
#ifndef KZOO_REPLAY_TEAMS_CUH
#define KZOO_REPLAY_TEAMS_CUH

#include "head.cuh"
#include "rows.h"

constexpr int WARP = 32, SECTOR = 32, MOST_THREADS = 512;

/* A Word is the unit in which observations move. A piece has DEPTH of them a lane from each of
 * `obs` and `next_obs`, and WARP words of the action. */
template <typename Word_, int LANES_, int DEPTH_>
struct team_shape {
    using Word = Word_;
    static constexpr int LANES = LANES_, DEPTH = DEPTH_, ACTIONS = LANES == WARP ? 1 : 2;
};

struct team_plan {
    kz_transitions ring, rows;
    int64_t *slots;
    uint32_t batch;
    int obs_words, action_words, pieces;
    int split_bits; /* a draw has 2^split_bits teams */
    unsigned sector_mask;
};

template <typename Shape>
struct team {
    using Word = typename Shape::Word;
    static constexpr int LANES = Shape::LANES, DEPTH = Shape::DEPTH, ACTIONS = Shape::ACTIONS;

    uint32_t draw; /* may be past the batch, in the last block */
    int first_piece, lane;

    __device__ explicit team(const team_plan &p) {
        uint64_t index = uint64_t(blockIdx.x) * (blockDim.x / LANES) + threadIdx.x / LANES;
        draw = uint32_t(index >> p.split_bits);
        first_piece = int(index & ((1U << p.split_bits) - 1));
        lane = int(threadIdx.x % LANES);
    }

    /* One thread for each draw. */
    __device__ bool leads(const team_plan &p) const {
        return lane == 0 && first_piece == 0 && draw < p.batch;
    }

    __device__ void gather(const team_plan &p, int64_t slot) const {
        if (draw >= p.batch)
            return;
        float reward = 0;
        uint8_t terminated = 0, truncated = 0;
        if (leads(p) && slot >= 0) {
            reward = p.ring.reward[slot];
            terminated = p.ring.terminated[slot];
            truncated = p.ring.truncated[slot];
        }
#pragma unroll 1
        for (int piece = first_piece; piece < p.pieces; piece += 1 << p.split_bits)
            move_piece(p, slot, piece);
        if (leads(p)) {
            p.rows.reward[draw] = reward;
            p.rows.terminated[draw] = terminated;
            p.rows.truncated[draw] = truncated;
            p.slots[draw] = slot;
        }
    }

  private:
    /* A lane's words of one row of one array. A column before the row wraps round, past its end. */
    template <typename T, int COUNT>
    struct share {
        T word[COUNT] = {};

        __device__ void load(const void *array, int64_t slot, int width, int column) {
            const T *from = static_cast<const T *>(array) + (slot * width + column);
            unsigned readable = slot < 0 ? 0 : width;
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (unsigned(column + i * LANES) < readable)
                    word[i] = from[ptrdiff_t(i) * LANES];
        }

        __device__ void store(void *array, int64_t row, int width, int column) const {
            T *to = static_cast<T *>(array) + (row * width + column);
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                if (unsigned(column + i * LANES) < unsigned(width))
                    to[ptrdiff_t(i) * LANES] = word[i];
        }
    };

    /* Pieces start on the output's sectors, so that only the ends of a row write part of one. */
    __device__ void move_piece(const team_plan &p, int64_t slot, int piece) const {
        unsigned row_start = unsigned(uintptr_t(p.rows.obs) / sizeof(Word)) + draw * p.obs_words;
        int column = int(unsigned(piece) * (LANES * DEPTH) + lane - (row_start & p.sector_mask));
        int action_column = int(unsigned(piece) * (LANES * ACTIONS) + lane);
        share<Word, DEPTH> obs, next_obs;
        share<unsigned, ACTIONS> action;
        obs.load(p.ring.obs, slot, p.obs_words, column);
        next_obs.load(p.ring.next_obs, slot, p.obs_words, column);
        action.load(p.ring.action, slot, p.action_words, action_column);
        obs.store(p.rows.obs, draw, p.obs_words, column);
        next_obs.store(p.rows.next_obs, draw, p.obs_words, column);
        action.store(p.rows.action, draw, p.action_words, action_column);
    }
};

enum { BLOCK, WARPS, K_LANES, K_HALF, K_ALIGN, K_EXTRA };

template <typename Shape, typename Args, typename Launch>
kz_status launch_shape(const Args *args, const kz_context *context, Launch launch) {
    constexpr int64_t WORD = sizeof(typename Shape::Word);
    int64_t obs_bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    bool on_sectors = (uintptr_t(args->rows.obs) | obs_bytes) % SECTOR == 0;
    int64_t lead = on_sectors || !context->knobs[K_ALIGN] ? 0 : SECTOR / WORD - 1;
    int64_t pieces = kz_max(kz_divide_up(obs_bytes / WORD + lead, Shape::LANES * Shape::DEPTH),
                            kz_divide_up(args->ring.action_size, Shape::LANES * Shape::ACTIONS));
    int64_t threads = args->batch * Shape::LANES, block = context->knobs[BLOCK];
    int64_t most_threads = context->knobs[WARPS] * WARP * kz_max(context->multiprocessors, 1);
    int bits = 0;
    while (int64_t(1) << bits < pieces && threads << (bits + 1) <= most_threads)
        bits++;
    team_plan plan = {args->ring.rows, args->rows, args->slots, uint32_t(args->batch),
                      int(obs_bytes / WORD), int(args->ring.action_size), int(pieces), bits,
                      unsigned(lead)};
    launch(Shape(), plan, unsigned(kz_divide_up(threads << bits, block)), unsigned(block));
    return kz_launched();
}

template <typename Word, int DEPTH, typename Args, typename Launch>
kz_status launch_word(const Args *args, const kz_context *context, Launch launch) {
    int64_t obs_bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    int64_t lanes = context->knobs[K_LANES];
    if (lanes == 0)
        lanes = obs_bytes <= 96 && args->batch > 4096 ? 4 : 8;
    if (lanes == 4)
        return launch_shape<team_shape<Word, 4, DEPTH>>(args, context, launch);
    if (context->knobs[K_HALF])
        return lanes == 8 ? launch_shape<team_shape<Word, 8, DEPTH / 2>>(args, context, launch)
                          : launch_shape<team_shape<Word, 32, DEPTH / 2>>(args, context, launch);
    return lanes == 8 ? launch_shape<team_shape<Word, 8, DEPTH>>(args, context, launch)
                      : launch_shape<team_shape<Word, 32, DEPTH>>(args, context, launch);
}

/* Calls launch(shape, plan, blocks, threads), with the widest word that every row is aligned to. */
template <typename Args, typename Launch>
kz_status launch_teams(const Args *args, const kz_context *context, Launch launch) {
    if (args->batch == 0)
        return KZ_OK;
    uintptr_t bits = uintptr_t(args->ring.obs_size * kz_type_size(args->ring.obs_type)) |
                     uintptr_t(args->ring.rows.obs) | uintptr_t(args->ring.rows.next_obs) |
                     uintptr_t(args->rows.obs) | uintptr_t(args->rows.next_obs);
    if (bits % sizeof(uint4) == 0)
        return launch_word<uint4, 2>(args, context, launch);
    if (bits % sizeof(unsigned) == 0)
        return launch_word<unsigned, 8>(args, context, launch);
    return launch_word<uint8_t, 8>(args, context, launch);
}

#endif

/* How the prioritized sampler moves rows. A team of lanes finds its draw's slot, and then moves a
 * piece of that row in all six arrays, with every load issued before the first store. A wide row is
 * shared among teams that each find the slot for themselves, so nothing passes between them. */
#ifndef KZOO_REPLAY_TEAMS_CUH
#define KZOO_REPLAY_TEAMS_CUH

#include "../../common/warp.cuh"
#include "../returns.h"

using simt::WARP;

constexpr int SECTOR = 32, THREADS = 128;

/* A Word is the unit in which observations move. A piece has DEPTH of them a lane from each of
 * `obs` and `next_obs`, and ACTIONS words a lane of the action. */
template <typename Word_, int LANES_>
struct team_shape {
    using Word = Word_;
    static constexpr int LANES = LANES_, DEPTH = sizeof(Word) == sizeof(uint4) ? 2 : 8, ACTIONS = 2;
};

struct team_plan {
    replay_horizon horizon;
    int64_t cursor, filled;
    int64_t *slots;
    uint32_t batch;
    int obs_words, action_words, pieces;
    int split_bits;       /* a draw has 2^split_bits teams */
    unsigned sector_mask; /* the most words by which a row starts after a sector does */
};

template <typename Shape>
struct team {
    using Word = typename Shape::Word;
    static constexpr int LANES = Shape::LANES, DEPTH = Shape::DEPTH, ACTIONS = Shape::ACTIONS;

    uint32_t draw; /* may be past the batch, in the last block */
    int first_piece, lane;

    __device__ explicit team(const team_plan &p, uint64_t thread = simt::thread_index()) {
        uint64_t index = thread / LANES;
        draw = uint32_t(index >> p.split_bits);
        first_piece = int(index & ((1U << p.split_bits) - 1));
        lane = int(threadIdx.x % LANES);
    }

    /* One thread for each draw. */
    __device__ bool leads(const team_plan &p) const {
        return lane == 0 && first_piece == 0 && draw < p.batch;
    }

    /* A kernel for single steps leaves out the code for more, which it would have to jump over. */
    template <bool MAY_FOLLOW = true>
    __device__ void gather(const team_plan &p, int64_t slot) const {
        if (draw >= p.batch)
            return;
        /* Every lane needs the last slot, and they all read the same flags for it. */
        replay_return sum = {slot};
        if (MAY_FOLLOW && p.horizon.reach > 0)
            sum = replay_follow(&p.horizon, slot, p.cursor, p.filled);
        else if (leads(p))
            sum = replay_step(&p.horizon, slot);
#pragma unroll 1
        for (int piece = first_piece; piece < p.pieces; piece += 1 << p.split_bits)
            move_piece(p, slot, sum.last, piece);
        if (leads(p)) {
            replay_store_return(&p.horizon, draw, sum);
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
    __device__ void move_piece(const team_plan &p, int64_t slot, int64_t last, int piece) const {
        const kz_transitions &ring = p.horizon.ring, &rows = p.horizon.rows;
        unsigned row_start = unsigned(uintptr_t(rows.obs) / sizeof(Word)) + draw * p.obs_words;
        int column = int(unsigned(piece) * (LANES * DEPTH) + lane - (row_start & p.sector_mask));
        int action_column = int(unsigned(piece) * (LANES * ACTIONS) + lane);
        share<Word, DEPTH> obs, next_obs;
        share<unsigned, ACTIONS> action;
        obs.load(ring.obs, slot, p.obs_words, column);
        next_obs.load(ring.next_obs, last, p.obs_words, column);
        action.load(ring.action, slot, p.action_words, action_column);
        obs.store(rows.obs, draw, p.obs_words, column);
        next_obs.store(rows.next_obs, draw, p.obs_words, column);
        action.store(rows.action, draw, p.action_words, action_column);
    }
};

/* Rows are split among more teams, as long as that leaves at most `most_threads`. */
template <typename Shape>
team_plan plan_teams(const kz_replay_sample_prioritized_args *args, int64_t most_threads) {
    constexpr int64_t WORD = sizeof(typename Shape::Word), LANES = Shape::LANES;
    int64_t obs_bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    bool on_sectors = (uintptr_t(args->rows.obs) | obs_bytes) % SECTOR == 0;
    int64_t lead = on_sectors ? 0 : SECTOR / WORD - 1;
    int64_t pieces = kz_max(kz_divide_up(obs_bytes / WORD + lead, LANES * Shape::DEPTH),
                            kz_divide_up(args->ring.action_size, LANES * Shape::ACTIONS));
    int bits = 0;
    while (int64_t(1) << bits < pieces && args->batch * LANES << (bits + 1) <= most_threads)
        bits++;
    return {REPLAY_HORIZON(args),
            args->cursor,
            args->filled,
            args->slots,
            uint32_t(args->batch),
            int(obs_bytes / WORD),
            int(args->ring.action_size),
            int(pieces),
            bits,
            unsigned(lead)};
}

#endif

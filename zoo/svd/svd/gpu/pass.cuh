/* A pass: the float16 copy of A, or its transpose, times a panel, on the tensor cores.
 *
 * Both operands are kept as 8 x 8 matrices of 128 bytes, which the tensor cores read in either
 * direction with no bank conflicts. A stage of the pipeline is then a few plain copies: some tiles
 * of A, and 64 rows of the panel. The limit is memory, and for wide panels the L2 cache. */
#ifndef KZOO_SVD_PASS_CUH
#define KZOO_SVD_PASS_CUH

#include "team.cuh"

namespace svd {

constexpr int TILE = 64, TILE_BYTES = 2 * TILE * TILE, MOST_STAGES = 8;

/* A strip of A has one pair of tiles, or two where the panel would take most of the L2's bandwidth.
 * Their sums then take up to 160 registers. */
KZ_INLINE constexpr int strip_pairs(int width) {
    return width >= 128 ? 2 : 1;
}

KZ_INLINE constexpr int strip_rows(int width) {
    return 2 * TILE * strip_pairs(width);
}

KZ_INLINE constexpr int stage_bytes(int width) {
    return 2 * TILE * (strip_rows(width) + width);
}

/* Where an element lies among rows of `width`, which are stored eight at a time. */
KZ_INLINE int64_t in_matrices(int64_t row, int column, int width) {
    return (row >> 3) * 8 * width + (column >> 3 << 6) + (int(row & 7) << 3) + (column & 7);
}

/* The terms are split among several blocks, whose sums lie one after another in `sums`. */
struct Pass {
    const uint16_t *copy;  /* [tiles down, tiles across] of 64 x 64 */
    const uint16_t *panel; /* [chunks, 64 depth, width] */
    float *sums;           /* [splits, rows, chunks width] */
    int64_t rows;
    int depth, tiles_across; /* in tiles */
    int width, chunks, splits, stages;
    bool transposed;
};

/* A block's place in its share of the pass. An item is a strip of rows, a chunk and a split. */
struct Cursor {
    int item, strip, chunk, split, step, end;

    __device__ Cursor(const Pass &p, int index) : item(index) {
        chunk = item % p.chunks;
        split = item / p.chunks % p.splits;
        strip = item / p.chunks / p.splits;
        int share = p.depth / p.splits, longer = p.depth % p.splits;
        step = split * share + min(split, longer);
        end = step + share + (split < longer);
    }
    __device__ bool is_within(const Pass &p) const {
        return int64_t(strip) * strip_rows(p.width) < p.rows;
    }
};

/* One of a stage's copies as it moves through the pass: a tile of the strip, or after those the
 * panel. Tiles past the end of A repeat the last. */
struct Stream {
    const uint16_t *from;
    int64_t stride;
    int item, steps; /* none are left at the end of the pass */

    __device__ Stream(const Pass &p, int index, int place) : item(index) {
        Cursor at(p, index);
        int tiles = 2 * strip_pairs(p.width);
        int64_t outer = min(tiles * at.strip + place, int((p.rows - 1) >> 6));
        int64_t row = int64_t(p.tiles_across) * TILE * TILE;
        stride = place == tiles ? TILE * p.width : p.transposed ? row : TILE * TILE;
        from = place == tiles ? p.panel + stride * at.chunk * p.depth
                              : p.copy + outer * (p.transposed ? TILE * TILE : row);
        from += at.step * stride;
        steps = at.is_within(p) ? at.end - at.step : 0;
    }
    __device__ void advance(const Pass &p, int place) {
        from += stride;
        if (--steps == 0)
            *this = Stream(p, item + team().size, place);
    }
};

/* Each warp has 16 rows of each pair of tiles. */
template <int WIDTH>
using Sums = float[strip_pairs(WIDTH)][WIDTH / 2];

template <int WIDTH>
__device__ void store_sums(const Pass &p, const Cursor &at, const Sums<WIDTH> &sums) {
    int lane = simt::lane_index(), pitch = p.chunks * WIDTH;
#pragma unroll
    for (int part = 0; part < 2 * strip_pairs(WIDTH); part++) {
        int64_t row = int64_t(at.strip) * strip_rows(WIDTH) +
                      (part / 2 * 2 * TILE + 16 * simt::warp_index() + part % 2 * 8 + lane / 4);
        float *line =
            &p.sums[(at.split * p.rows + row) * pitch + (at.chunk * WIDTH + lane % 4 * 2)];
        const float *mine = &sums[part / 2][part % 2 * 2];
        if (row < p.rows)
#pragma unroll
            for (int i = 0; i < WIDTH / 8; i++)
                *reinterpret_cast<float2 *>(&line[8 * i]) = {mine[4 * i], mine[4 * i + 1]};
    }
}

/* A slot of the ring of stages, and how often the ring has gone round. */
struct Slot {
    int index, lap;

    __device__ void advance(const Pass &p) {
        if (++index == p.stages) {
            index = 0;
            lap++;
        }
    }
    __device__ char *stage(const Pass &p) const {
        return shared_memory<char>() + index * stage_bytes(p.width);
    }
};

#ifdef SVD_WARPGROUPS

/* Each pass takes the ring up where the last one left it. Racecheck would not see that a copy has
 * ended if its gate were opened again. */
struct Gates {
    Gate filled[MOST_STAGES], emptied[MOST_STAGES];
    Slot next;
};

__device__ inline Gates &gates() {
    __shared__ Gates state;
    return state;
}

/* By one thread, at constant addresses. Otherwise the gates are opened by plain stores, which
 * racecheck does not know for barriers. */
__device__ inline void prepare_passes(int width) {
#pragma unroll
    for (int i = 0; i < MOST_STAGES; i++) {
        gates().filled[i].open(2 * strip_pairs(width) + 1);
        gates().emptied[i].open(WARPS);
    }
    gates().next = {};
}

/* Some warps also feed the pipeline, each with one copy. It runs on from one item into the next. */
template <int WIDTH, bool TRANSPOSED>
__device__ __forceinline__ void run_pass(const Pass &p) {
    constexpr int TILES = 2 * strip_pairs(WIDTH);
    Gates &g = gates();
    fence_bulk_copies();
    __syncthreads();
    int place = simt::warp_index(), bytes = place == TILES ? 2 * TILE * WIDTH : TILE_BYTES;
    Stream ahead(p, team().rank, place);
    ahead.steps = place <= TILES && simt::lane_index() == 0 ? ahead.steps : 0;
    Slot filling = g.next, reading = filling;
    auto fetch = [&] {
        if (ahead.steps > 0) {
            if (filling.lap > 0)
                g.emptied[filling.index].await((filling.lap - 1) & 1);
            Gate &gate = g.filled[filling.index];
            gate.arrive_expecting(bytes);
            gate.copy(filling.stage(p) + place * TILE_BYTES, ahead.from, bytes);
            ahead.advance(p, place);
            filling.advance(p);
        }
        __syncwarp();
    };
    auto release = [&](int index) {
        if (simt::lane_index() == 0)
            g.emptied[index].arrive();
        fetch();
    };
#pragma unroll 1
    for (int i = 0; i < p.stages; i++)
        fetch();
    for (Cursor at(p, team().rank); at.is_within(p); at = Cursor(p, at.item + team().size)) {
        Sums<WIDTH> sums = {};
        int before = -1;
#pragma unroll
        for (int i = 0; i < TILES / 2 * WIDTH / 2; i++)
            pin(sums[i / (WIDTH / 2)][i % (WIDTH / 2)]);
#pragma unroll 1
        for (int step = at.step; step < at.end; step++, reading.advance(p)) {
            constexpr int ALONG = TRANSPOSED ? 16 * TILE : 128,
                          ACROSS = TRANSPOSED ? 128 : 16 * TILE;
            const char *stage = reading.stage(p);
            Descriptor a = describe(stage + thread() / 128 * TILE_BYTES, ALONG, ACROSS);
            Descriptor b = describe(stage + TILES * TILE_BYTES, 16 * WIDTH, 128);
            g.filled[reading.index].await(reading.lap & 1);
            open_products();
#pragma unroll
            for (int i = 0; i < TILE / 16; i++)
#pragma unroll
                for (int pair = 0; pair < TILES / 2; pair++)
                    start_product<WIDTH, TRANSPOSED>(
                        sums[pair], a + 2 * (i * ALONG + pair * TILE_BYTES), b + i * 32 * WIDTH);
            close_products();
            await_products<1>();
            if (before >= 0)
                release(before);
            before = reading.index;
        }
        await_products<0>();
#pragma unroll
        for (int i = 0; i < TILES / 2 * WIDTH / 2; i++)
            pin(sums[i / (WIDTH / 2)][i % (WIDTH / 2)]);
        release(before);
        store_sums<WIDTH>(p, at, sums);
    }
    __syncthreads();
    if (thread() == 0)
        g.next = reading;
}

#else

__device__ inline void prepare_passes(int) {}

template <int WIDTH, bool TRANSPOSED>
__device__ void multiply_stage(const char *stage, Sums<WIDTH> &sums) {
    constexpr int PAIRS = strip_pairs(WIDTH);
    int lane = simt::lane_index(), warp = simt::warp_index(), low = lane / 8 % 2, high = lane / 16;
    constexpr int ALONG = TRANSPOSED ? 16 * TILE : 128, ACROSS = TRANSPOSED ? 128 : 16 * TILE;
    const char *left = stage + warp / 4 * TILE_BYTES + (warp % 4 * 2 + low) * ACROSS +
                       high * ALONG + lane % 8 * 16;
    const char *right =
        stage + 2 * PAIRS * TILE_BYTES + low * 16 * WIDTH + high * 128 + lane % 8 * 16;
#pragma unroll 2
    for (int i = 0; i < TILE / 16; i++) {
        unsigned a[PAIRS][4], b[4];
#pragma unroll
        for (int pair = 0; pair < PAIRS; pair++)
            load_matrices<TRANSPOSED>(a[pair], left + 2 * (i * ALONG + pair * TILE_BYTES));
#pragma unroll
        for (int j = 0; j < WIDTH / 16; j++) {
            load_matrices<true>(b, right + i * 32 * WIDTH + j * 256);
#pragma unroll
            for (int pair = 0; pair < PAIRS; pair++) {
                multiply_add(&sums[pair][8 * j], a[pair], b[0], b[1]);
                multiply_add(&sums[pair][8 * j + 4], a[pair], b[2], b[3]);
            }
        }
    }
}

/* The pipeline runs on from one item into the next. */
template <int WIDTH, bool TRANSPOSED>
__device__ __forceinline__ void run_pass(const Pass &p) {
    constexpr int TILES = 2 * strip_pairs(WIDTH);
    constexpr int SHARERS = THREADS / TILES;
    int place = thread() / SHARERS;
    Stream tile(p, team().rank, place), panel(p, team().rank, TILES);
    Slot filling = {}, reading = {};
    auto fetch = [&] {
        if (tile.steps > 0) {
            char *stage = filling.stage(p);
            for (int i = thread() % SHARERS; i < TILE_BYTES / 16; i += SHARERS)
                copy_async(stage + place * TILE_BYTES + 16 * i, tile.from + 8 * i);
            for (int i = thread(); i < TILE * WIDTH / 8; i += THREADS)
                copy_async(stage + TILES * TILE_BYTES + 16 * i, panel.from + 8 * i);
            tile.advance(p, place);
            panel.advance(p, TILES);
            filling.advance(p);
        }
        close_copies();
    };
    __syncthreads();
#pragma unroll 1
    for (int i = 1; i < p.stages; i++)
        fetch();
    for (Cursor at(p, team().rank); at.is_within(p); at = Cursor(p, at.item + team().size)) {
        Sums<WIDTH> sums = {};
#pragma unroll 1
        for (int step = at.step; step < at.end; step++, reading.advance(p)) {
            if (p.stages >= 4)
                await_copies<2>();
            else if (p.stages == 3)
                await_copies<1>();
            else
                await_copies<0>();
            __syncthreads();
            fetch();
            multiply_stage<WIDTH, TRANSPOSED>(reading.stage(p), sums);
        }
        store_sums<WIDTH>(p, at, sums);
    }
}

#endif

/* The sums are complete after the team's next barrier. */
__device__ __forceinline__ void multiply_by_copy(const Pass &p) {
#define SVD_RUN_IF(WIDTH)                                                                          \
    if (p.width == (WIDTH))                                                                        \
        return p.transposed ? run_pass<WIDTH, true>(p) : run_pass<WIDTH, false>(p);
    SVD_WIDTHS(SVD_RUN_IF)
#undef SVD_RUN_IF
}

} // namespace svd

#endif

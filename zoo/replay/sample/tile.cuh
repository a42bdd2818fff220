/* How a block gathers a tile: a stretch of one of the batch's arrays, whatever rows it cuts. */
#ifndef KZOO_REPLAY_TILE_CUH
#define KZOO_REPLAY_TILE_CUH

#include "../../common/warp.cuh"
#include "../draws.h"

/* The rows of an array, in words. */
struct row_shape {
    replay_divisor width;
    uint32_t clipped;    /* the width, or a tile's if that is less: no row shows more to a tile */
    uint32_t reciprocal; /* of `clipped`, times 2^31 */
    int64_t words;       /* in the whole batch */
};

/* A thread moves DEPTH words, and issues all of its loads before its first store. */
template <int THREADS, typename Word, int DEPTH>
class tile {
    static constexpr int WORDS = THREADS * DEPTH, WARP = simt::WARP;

  public:
    /* The reciprocal is exact for up to two tiles of words, while 2 WORDS^2 is at most 2^31. */
    static row_shape shape_of(int64_t row_bytes, int64_t batch) {
        int64_t width = row_bytes / int64_t(sizeof(Word));
        auto clipped = uint32_t(kz_min(width, WORDS));
        return {replay_divisor_of(width), clipped, (1U << 31) / clipped + 1, batch * width};
    }

    static int64_t tiles(const row_shape &shape) {
        return kz_divide_up(shape.words, WORDS);
    }

    static int64_t shared_bytes(const row_shape &shape) {
        return (WORDS / shape.clipped + 2) * int64_t(sizeof(int64_t));
    }

    __device__ tile(const row_shape &array, uint32_t index)
        : shape(array), start(int64_t(index) * WORDS),
          first_row(uint32_t(replay_divide(start, shape.width))),
          count(uint32_t(kz_min(shape.words - start, WORDS))) {
        uint32_t in_first_row = (first_row + 1) * shape.width.count - uint32_t(start);
        lead = shape.clipped - min(in_first_row, shape.clipped);
    }

    /* For all of the block's threads. An empty ring is not read, and gives zeros. */
    template <typename SlotOf>
    __device__ void gather(const void *ring, void *rows, bool is_empty, SlotOf slot_of) const {
#pragma unroll 1
        for (uint32_t row = threadIdx.x; row <= row_of(count - 1); row += THREADS)
            distance()[row] = (slot_of(first_row + row) - (first_row + row)) * shape.width.count *
                              int64_t(sizeof(Word));
        __syncthreads();
        if (count == WORDS && !is_empty)
            move<true>(ring, rows, WORDS);
        else
            move<false>(ring, rows, is_empty ? 0 : count);
    }

  private:
    const row_shape &shape;
    int64_t start;
    uint32_t first_row, count, lead;

    /* For each row of the tile, the bytes from its place in the batch to its place in the ring. */
    __device__ static int64_t *distance() {
        extern __shared__ int64_t bytes[];
        return bytes;
    }

    __device__ uint32_t row_of(uint32_t word) const {
        return __umulhi(2 * (lead + word), shape.reciprocal);
    }

    /* A warp's words are consecutive, so memory is asked for most of a row at once. A WHOLE tile
     * needs no bounds, which saves instructions. */
    template <bool WHOLE>
    __device__ void move(const void *ring, void *rows, uint32_t readable) const {
        uint32_t own = threadIdx.x / WARP * (WARP * DEPTH) + threadIdx.x % WARP;
        auto in_place =
            reinterpret_cast<const char *>(static_cast<const Word *>(ring) + start + own);
        Word *to = static_cast<Word *>(rows) + start + own;
        Word held[DEPTH] = {};
#pragma unroll
        for (int i = 0; i < DEPTH; i++) {
            auto from =
                reinterpret_cast<const Word *>(in_place + distance()[row_of(own + i * WARP)]);
            if (WHOLE || own + i * WARP < readable)
                held[i] = from[ptrdiff_t(i) * WARP];
        }
#pragma unroll
        for (int i = 0; i < DEPTH; i++)
            if (WHOLE || own + i * WARP < count)
                to[ptrdiff_t(i) * WARP] = held[i];
    }
};

#endif

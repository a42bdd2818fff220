/* One block turns a Gram matrix G = R'R into the inverse of R', by eliminating eight rows at a time
 * from [G | I]. The inverse grows in the lower triangle as G shrinks in the upper one.
 *
 * The chain of pivots is the limit. Within eight rows it stays in one lane's registers, and the
 * warp that runs it works a step ahead, while the others update the rest of the matrix. */
#ifndef KZOO_SVD_CHOLESKY_CUH
#define KZOO_SVD_CHOLESKY_CUH

#include "gram.cuh"

namespace svd {

/* A column counts as dependent if less than this share of its squared length is new. That is a few
 * float32 roundings of the column, and a thousand float64 roundings of the Gram matrix. */
constexpr double DEPENDENT = 1e-13;

/* Orthogonality is lost as 2^-53 times the square of the inverse, taken for unit columns. Up to
 * this square of a few entries, the loss stays below float32's own rounding. */
constexpr double SAFE_GROWTH = 1e7;

/* A diagonal block, factored. Row i is divided by its pivot, and holds in the pivot's place the
 * reciprocal of its root. The row of a dependent column is zero. */
struct alignas(16) Block {
    double entries[8][8];
};

/* A block, the eight rows just finished, G's diagonal, and then the matrix if it fits. The pitches
 * avoid bank conflicts. */
KZ_INLINE int64_t cholesky_bytes(int size, bool on_chip) {
    return int64_t(sizeof(double)) *
           (64 + 8 * (size + 2) + size + (on_chip ? size * (size + 8) : 0));
}

struct Elimination {
    Block *block;
    double2 *finished; /* [4][size + 2]: a column's entries come two rows at a time */
    double *lengths, *matrix;
    int size, pitch;
};

/* By one warp, every lane alike. */
__device__ inline void factor_block(Elimination e, int top) {
    Block b = {};
    auto &r = b.entries;
#pragma unroll
    for (int i = 0; i < 8; i++)
#pragma unroll
        for (int j = i / 2 * 2; j < 8; j += 2)
            reinterpret_cast<double2 &>(r[i][j]) =
                reinterpret_cast<double2 &>(e.matrix[(top + i) * e.pitch + top + j]);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        bool independent = r[i][i] > DEPENDENT * e.lengths[top + i];
        double inverse = reciprocal(r[i][i]);
        inverse = independent ? inverse : 0;
#pragma unroll
        for (int j = i + 1; j < 8; j++) {
            double multiplier = r[i][j] * inverse;
#pragma unroll
            for (int c = j; c < 8; c++)
                r[j][c] -= multiplier * r[i][c];
            r[i][j] = multiplier;
        }
        r[i][i] = inverse;
#pragma unroll
        for (int j = i / 2 * 2; j < 8; j += 2)
            if (threadIdx.x == 0)
                reinterpret_cast<double2 &>(e.block->entries[i][j]) = {r[i][j], r[i][j + 1]};
    }
    __syncwarp();
    if (threadIdx.x < 8) {
        double &inverse = e.block->entries[threadIdx.x][threadIdx.x];
        double root = inverse * reciprocal_root(inverse);
        inverse = inverse > 0 ? root : 0;
    }
}

/* Finishes one column of the eight rows from `top`, and says whether it calls for another pass. */
__device__ inline bool finish_column(Elimination e, int top, int column, int count, double *mix) {
    const Block b = *e.block;
    double x[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        x[i] = e.matrix[(top + i) * e.pitch + column];
    if (unsigned(column - top) < 8) {
#pragma unroll
        for (int i = 0; i < 8; i++)
            x[i] = column == top + i;
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int j = i + 1; j < 8; j++)
            x[j] -= b.entries[i][j] * x[i];
        x[i] *= b.entries[i][i];
    }
#pragma unroll
    for (int i = 0; i < 4; i++)
        e.finished[i * (e.size + 2) + column] = {x[i + i], x[i + i + 1]};
    if (column >= padded(top + 1))
        return false;
    double square = 0;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        double entry = column < top + 8 ? x[i] : 0;
        mix[(top + i) * e.size + column] = entry;
        square += entry * entry;
    }
    int within = column - top;
    return square * e.lengths[column] > SAFE_GROWTH ||
           (unsigned(within) < 8 && column < count && e.block->entries[within][within] == 0);
}

/* By one warp: takes the finished rows from a column of tiles, down to row `end`. Left of `top` the
 * tiles are the inverse's, at `top` they start as zero, and to the right they are G's. */
template <int BATCH>
__device__ void eliminate_column(Elimination e, int top, int column, int end) {
    Lane lane;
    const double2 *finished = &e.finished[lane.member * (e.size + 2) + lane.group];
    double2 b = {-finished[column].x, -finished[column].y};
    auto *line =
        reinterpret_cast<double2 *>(&e.matrix[lane.group * e.pitch + column]) + lane.member;
    for (int first = top + 8; first < end; first += 8 * BATCH) {
        double2 a[BATCH], tiles[BATCH];
        int places[BATCH];
        /* Tiles past the end repeat the last, and store the same values again. */
#pragma unroll
        for (int i = 0; i < BATCH; i++) {
            int row = min(first + 8 * i, end - 8);
            places[i] = row * (e.pitch / 2);
            a[i] = finished[row];
            tiles[i] = column == top ? double2{} : line[places[i]];
        }
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            multiply_add(tiles[i], a[i].x, b.x);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            multiply_add(tiles[i], a[i].y, b.y);
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            line[places[i]] = tiles[i];
    }
}

/* Fills scratch.mix up to the end of each row's diagonal tile, with zeros for a dependent column.
 * Says whether the panel will need another pass after this one. */
template <bool ON_CHIP>
__device__ bool invert_cholesky(int count, Scratch scratch) {
    int size = padded(count), thread = int(threadIdx.x), warp = thread / WARP;
    Elimination e = {
        .block = shared_memory<Block>(), .size = size, .pitch = ON_CHIP ? size + 8 : size};
    e.finished = reinterpret_cast<double2 *>(&e.block[1]);
    e.lengths = &e.finished[int64_t(4) * (size + 2)].x;
    e.matrix = ON_CHIP ? &e.lengths[size] : scratch.gram;
    if (ON_CHIP)
        for (int row = thread / 8; row < size; row += PANEL_THREADS / 8)
            for (int column = row / 16 * 16 + thread % 8 * 2; column < size; column += 16)
                copy_async(&e.matrix[row * e.pitch + column], &scratch.gram[row * size + column]);
    for (int i = thread; i < size; i += PANEL_THREADS)
        e.lengths[i] = scratch.gram[i * size + i];
    await_copies();
    __syncthreads();

    bool again = false;
    for (int top = 0; top < size; top += 8) {
        if (warp == 0) {
            if (top > 0)
                eliminate_column<1>(e, top - 8, top, top + 8);
            __syncwarp();
            factor_block(e, top);
        } else if (top > 0) {
            for (int left = 8 * (warp - 1); left < size - 8; left += 8 * (PANEL_WARPS - 1))
                eliminate_column<4>(e, top - 8, left < top ? left : left + 8,
                                    left < top ? size : left + 16);
        }
        __syncthreads();
        for (int column = thread; column < size; column += PANEL_THREADS)
            again |= finish_column(e, top, column, count, scratch.mix);
        __syncthreads();
    }
    return __syncthreads_or(again);
}

} // namespace svd

#endif

/* One block turns a Gram matrix G = R'R into the inverse of R', by eliminating eight rows at a time
 * from [G | I]. The inverse grows in the lower triangle as G shrinks in the upper one.
 *
 * The chain of pivots is the limit, so it crosses no barrier and no shuffle within eight rows:
 * every thread factors the 8 x 8 diagonal block for itself, and then solves its own column. */
#ifndef KZOO_SVD_CHOLESKY_CUH
#define KZOO_SVD_CHOLESKY_CUH

#include "gram.cuh"

namespace svd {

/* A column counts as dependent if less than this share of its squared length is new. That is a few
 * float32 roundings of the column, and a thousand float64 roundings of the Gram matrix. */
constexpr double DEPENDENT = 1e-13;

/* Orthogonality is lost as 2^-53 times the square of the inverse, taken for unit columns. Up to
 * this square of an entry, the loss stays below float32's own rounding. */
constexpr double SAFE_GROWTH = 1e7;

/* Eight rows and the diagonal, and then the matrix if it fits. The pitches avoid bank conflicts. */
KZ_INLINE int64_t cholesky_bytes(int size, bool on_chip) {
    return int64_t(sizeof(double)) * (8 * (size + 4) + size + (on_chip ? size * (size + 8) : 0));
}

/* Leaves R above the diagonal, and on it the pivots' reciprocals, with 0 for a dependent column. */
__device__ inline void factor_block(const double *block, int pitch, const double *lengths,
                                    double (&r)[8][8]) {
#pragma unroll
    for (int i = 0; i < 8; i++)
#pragma unroll
        for (int j = i; j < 8; j++)
            r[i][j] = block[i * pitch + j];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        double root = reciprocal_root(r[i][i]);
        r[i][i] = r[i][i] > DEPENDENT * lengths[i] ? root : 0;
#pragma unroll
        for (int j = i + 1; j < 8; j++)
            r[i][j] *= r[i][i];
#pragma unroll
        for (int j = i + 1; j < 8; j++)
#pragma unroll
            for (int c = j; c < 8; c++)
                r[j][c] -= r[i][j] * r[i][c];
    }
}

/* Takes the eight finished rows from those below them: from the inverse's tiles up to column `top`,
 * of which the last starts as zero, and from G's tiles from the diagonal on. */
__device__ inline void eliminate_below(double *matrix, int pitch, const double *finished, int size,
                                       int top) {
    constexpr int BATCH = 4;
    Lane lane;
    const double *upper = &finished[lane.member * (size + 4) + lane.group];
    const double *lower = &finished[(lane.member + 4) * (size + 4) + lane.group];
    for (int row = top + 8 + int(threadIdx.x) / 32 * 8; row < size; row += 8 * PANEL_WARPS) {
        double a[2] = {-upper[row], -lower[row]};
        double *line = &matrix[(row + lane.group) * pitch + 2 * lane.member];
        int gap = row - top - 8;
        for (int first = 0; first + gap < size; first += 8 * BATCH) {
            int columns[BATCH];
            double2 tiles[BATCH] = {};
            double b[BATCH][2] = {};
#pragma unroll
            for (int i = 0; i < BATCH; i++) {
                columns[i] = first + 8 * i + (first + 8 * i > top ? gap : 0);
                if (columns[i] < size) {
                    b[i][0] = upper[columns[i]];
                    b[i][1] = lower[columns[i]];
                }
                if (columns[i] < size && columns[i] != top)
                    tiles[i] = *reinterpret_cast<double2 *>(&line[columns[i]]);
            }
#pragma unroll
            for (int i = 0; i < 2 * BATCH; i++)
                multiply_add(tiles[i % BATCH], a[i / BATCH], b[i % BATCH][i / BATCH]);
#pragma unroll
            for (int i = 0; i < BATCH; i++)
                if (columns[i] < size)
                    *reinterpret_cast<double2 *>(&line[columns[i]]) = tiles[i];
        }
    }
}

/* Fills scratch.mix, with a row of zeros for each dependent column. Says whether the panel will
 * need another pass after this one. */
template <bool ON_CHIP>
__device__ bool invert_cholesky(int count, Scratch scratch) {
    int size = padded(count), pitch = ON_CHIP ? size + 8 : size, thread = int(threadIdx.x);
    double *finished = shared_memory<double>(), *lengths = &finished[int64_t(8) * (size + 4)];
    double *matrix = ON_CHIP ? &lengths[size] : scratch.gram;
    if (ON_CHIP)
        for (int row = thread / 8; row < size; row += PANEL_THREADS / 8)
            for (int column = row / 16 * 16 + thread % 8 * 2; column < size; column += 16)
                copy_async(&matrix[row * pitch + column], &scratch.gram[row * size + column]);
    for (int i = thread; i < size; i += PANEL_THREADS)
        lengths[i] = scratch.gram[i * size + i];
    await_copies();

    bool again = false;
    for (int top = 0; top < size; top += 8) {
        __syncthreads();
        for (int column = thread; column < size; column += PANEL_THREADS) {
            double r[8][8], x[8];
#pragma unroll
            for (int i = 0; i < 8; i++)
                x[i] = column / 8 == top / 8 ? double(column == top + i)
                                             : matrix[(top + i) * pitch + column];
            factor_block(&matrix[top * pitch + top], pitch, &lengths[top], r);
            double length = lengths[column];
#pragma unroll
            for (int i = 0; i < 8; i++) {
                x[i] *= r[i][i];
#pragma unroll
                for (int j = i + 1; j < 8; j++)
                    x[j] -= r[i][j] * x[i];
                double entry = column <= top + i ? x[i] : 0;
                finished[i * (size + 4) + column] = x[i];
                scratch.mix[(top + i) * size + column] = entry;
                again |= entry * entry * length > SAFE_GROWTH;
                again |= column == top + i && column < count && entry == 0;
            }
        }
        __syncthreads();
        eliminate_below(matrix, pitch, finished, size, top);
    }
    return __syncthreads_or(again);
}

} // namespace svd

#endif

/* Cholesky QR in float32: a Gram matrix G = R'R, the inverse of R', and one product.
 *
 * Eliminating [G | I] gives that inverse. It grows in the lower triangle as G shrinks in the upper
 * one. One block does eight rows at a time, and the limit is the chain of pivots. The warp that
 * runs it works a step ahead, while the others update the rest of the matrix. */
#ifndef KZOO_SVD_CHOLESKY_CUH
#define KZOO_SVD_CHOLESKY_CUH

#include "product.cuh"

namespace svd {

/* Orthogonality is lost as 2^-24 times the growth, which is the largest squared length of a line of
 * the inverse, taken for unit columns. Past this, the factor may be nonsense. */
constexpr float BROKEN_GROWTH = 1e5F;

/* A shifted pass gains two digits of conditioning, and a dependent column needs seven. */
constexpr int MOST_PASSES = 12;

/* The squared length that a column of zeros counts as. */
constexpr float LEAST_LENGTH = 1e-30F;

/* ---- By one block ---- */

/* A diagonal block of eight rows. Once it is factored, row i is divided by its pivot, and holds in
 * the pivot's place the reciprocal of its root. */
struct Block {
    Quad<float> rows[8][2];

    __device__ float &at(int i, int j) {
        return rows[i][j / 4].at[j % 4];
    }
};

/* In shared memory: the matrix in patches, the eight rows just finished, the first diagonal, and
 * two blocks: one as it stands, and one factored. */
struct Elimination {
    int side; /* in patches */
    int pitch = side * PATCH + 4;
    float *matrix = shared_memory<float>();
    float *finished = &matrix[side * side * PATCH * PATCH], *lengths = &finished[8 * pitch];
    Block *blocks = reinterpret_cast<Block *>(&lengths[pitch]);

    __device__ float *patch(int row, int column) const {
        return &matrix[(row * side + column) * PATCH * PATCH];
    }
};

/* The rows that pad it are the identity's. */
__device__ inline void load_matrix(const Elimination &e, const float *gram, int count) {
    int pitch = plan().pitch, entry = 4 * thread();
    int row = row_in_patch(entry), column = column_in_patch(entry);
    for (int across = 0; across < e.side; across++, column += PATCH) {
        float4 x[FACTOR_PATCHES] = {};
#pragma unroll
        for (int down = 0; down < FACTOR_PATCHES; down++)
            if (down <= across && row + down * PATCH < count && column < count)
                x[down] =
                    reinterpret_cast<const float4 &>(gram[(row + down * PATCH) * pitch + column]);
#pragma unroll
        for (int down = 0; down < FACTOR_PATCHES; down++)
            if (down < e.side)
                reinterpret_cast<float4 &>(e.patch(down, across)[entry]) = {
                    x[down].x, column + 1 < count ? x[down].y : 0,
                    column + 2 < count ? x[down].z : 0, column + 3 < count ? x[down].w : 0};
    }
    __syncthreads();
    if (thread() >= count && thread() < e.side * PATCH)
        e.patch(thread() / PATCH, thread() / PATCH)[in_patch(thread() % PATCH, thread() % PATCH)] =
            1;
}

struct Factored {
    float growth, inverse_root;
};

/* A lane's two entries of the block at `top`, as the matrix has them. */
__device__ inline float2 block_entries(const Elimination &e, int top) {
    int lane = simt::lane_index();
    return reinterpret_cast<const float2 &>(e.patch(
        top / PATCH, top / PATCH)[in_patch(top % PATCH + lane / 4, top % PATCH + lane % 4 * 2)]);
}

/* By one warp: takes the rows just finished from those entries, and then every lane factors the
 * block alike. A pivot that is lost to rounding counts as 10^-7. */
__device__ inline void factor_diagonal(const Elimination &e, int top, float2 mine) {
    int lane = simt::lane_index();
#pragma unroll
    for (int t = 0; t < 8 && top > 0; t++) {
        const float *row = &e.finished[t * e.pitch + top];
        float2 columns = reinterpret_cast<const float2 &>(row[lane % 4 * 2]);
        mine = {mine.x - row[lane / 4] * columns.x, mine.y - row[lane / 4] * columns.y};
    }
    reinterpret_cast<float2 *>(e.blocks)[lane] = mine;
    __syncwarp();
    Block b = e.blocks[0];
    const auto *lengths = reinterpret_cast<const Quad<float> *>(&e.lengths[top]);
    Quad<float> least[2] = {lengths[0], lengths[1]};
#pragma unroll
    for (int i = 0; i < 8; i++) {
        float pivot = fmaxf(b.at(i, i), least[i / 4].at[i % 4]), inverse = reciprocal(pivot);
#pragma unroll
        for (int j = i + 1; j < 8; j++) {
            float multiplier = b.at(i, j) * inverse;
#pragma unroll
            for (int c = j; c < 8; c++)
                b.at(j, c) -= multiplier * b.at(i, c);
            b.at(i, j) = multiplier;
        }
        b.at(i, i) = reciprocal_root(pivot);
    }
#pragma unroll
    for (int i = 0; i < 16; i++)
        if (lane == 0 && (i < 8 || i % 2 == 1))
            e.blocks[1].rows[i / 2][i % 2] = b.rows[i / 2][i % 2];
}

/* By a thread for each column: finishes its entries of the eight rows. Those of the inverse also go
 * to `out` if it `writes`, with zeros for the rest. */
__device__ inline void finish_column(const Elimination &e, int top, bool writes, float *out,
                                     int pitch, Factored &f) {
    int column = thread(), within = column - top;
    const float *mine =
        e.patch(top / PATCH, column / PATCH) + in_patch(top % PATCH, column % PATCH);
    Block b = e.blocks[1];
    float x[8];
#pragma unroll
    for (int i = 0; i < 8; i++)
        x[i] = mine[in_patch(i, 0)];
    if (unsigned(within) < 8) {
        f.inverse_root = reinterpret_cast<float *>(&e.blocks[1])[9 * within];
#pragma unroll
        for (int i = 0; i < 8; i++)
            x[i] = float(within == i);
    }
#pragma unroll
    for (int i = 0; i < 8; i++) {
#pragma unroll
        for (int j = i + 1; j < 8; j++)
            x[j] -= b.at(i, j) * x[i];
        e.finished[i * e.pitch + column] = x[i] *= b.at(i, i);
        x[i] = within < 8 ? x[i] : 0;
        f.growth += x[i] * x[i];
    }
    if (writes)
#pragma unroll
        for (int i = 0; i < 8; i++)
            out[(top + i) * pitch] = x[i];
}

/* By a warp: takes the finished rows from a patch. The columns at `top` start again from zero. */
__device__ inline void eliminate_patch(const Elimination &e, int top, int down, int across) {
    Lane lane;
    float a[4][2], b[4][2], sums[4][8];
    const float *rows = &e.finished[lane.term / 2 * e.pitch + lane.line];
#pragma unroll
    for (int t = 0; t < 2; t++) {
        auto left = reinterpret_cast<const Quad<float> &>(rows[t * e.pitch + down * PATCH]);
        auto right = reinterpret_cast<const Quad<float> &>(rows[t * e.pitch + across * PATCH]);
#pragma unroll
        for (int i = 0; i < 4; i++) {
            a[i][t] = -left.at[i];
            b[i][t] = right.at[i];
        }
    }
    auto *quads = reinterpret_cast<Quad<float> *>(e.patch(down, across)) + simt::lane_index();
    bool is_new = across * PATCH + lane.column == top;
#pragma unroll
    for (int i = 0; i < 8; i++) {
        Quad<float> quad = quads[i * WARP];
#pragma unroll
        for (int u = 0; u < 4; u++)
            sums[i / 2][i % 2 * 4 + u] = quad.at[u];
    }
    multiply_add(sums, a, b, float(!is_new));
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const float *s = &sums[i / 2][i % 2 * 4];
        quads[i * WARP] = {{s[0], s[1], s[2], s[3]}};
    }
}

/* Factors a matrix whose diagonal began as this thread's `length`. The inverse
 * of R' goes to `out`, whose rows are filled up to a multiple of 8, unless that is NULL. Gives each
 * thread its column's growth and pivot. */
__device__ __noinline__ Factored eliminate(const float *gram, int count, float length, float *out,
                                           int pitch) {
    constexpr int LEADER = WARPS - 1;
    static_assert(FACTOR_ROWS <= LEADER * WARP);
    const Elimination e = {patches(count)};
    int column = thread(), warp = simt::warp_index();
    bool writes = out && column < count;
    Factored f = {0, 1};
    __syncthreads();
    load_matrix(e, global(gram), count);
    if (warp < e.side)
        e.lengths[column] = 1e-7F * length;
    for (int top = -8; top < count; top += 8) {
        __syncthreads();
        float2 ahead = {};
        if (warp == LEADER && top + 8 < count)
            ahead = block_entries(e, top + 8);
        if (warp < e.side && top >= 0)
            finish_column(e, top, writes, global(out) + column, pitch, f);
        __syncthreads();
        if (top + 8 >= count)
            break;
        if (warp == LEADER) {
            factor_diagonal(e, top + 8, ahead);
            continue;
        }
        /* A row of patches has the inverse's up to `top`, and G's from the diagonal on. */
        int inverse = top / PATCH + 1, index = warp;
        for (int down = (top + 8) / PATCH; down < e.side && top >= 0; down++) {
            int skipped = max(down - inverse, 0);
#pragma unroll 1
            for (; index < e.side - skipped; index += LEADER)
                eliminate_patch(e, top, down, index < inverse ? index : index + skipped);
            index -= e.side - skipped;
        }
    }
    f.growth = f.growth * length < INFINITY ? f.growth * length : INFINITY;
    return f;
}

/* Gives the growth. */
__device__ inline float factor_block(const float *gram, const float *lengths, int count, float *out,
                                     int pitch) {
    float length = thread() < count ? global(lengths)[thread()] : 1;
    return block_max(eliminate(gram, count, length, out, pitch).growth);
}

/* ---- By the team ---- */

/* Gives every thread the largest of the blocks' values. Two calls need a barrier between them. */
__device__ __noinline__ float team_max(float value) {
    float *shares = buffers().shares;
    if (thread() == 0)
        shares[team().rank] = value;
    sync_team();
#pragma unroll 5
    for (int block = simt::lane_index(); block < team().size; block += WARP)
        value = fmaxf(value, shares[block]);
    return simt::across_warp(value, [](float a, float b) { return fmaxf(a, b); });
}

__device__ inline float measure_growth(int count) {
    const Buffers b = buffers();
    float growth = 0;
    for (int row = simt::warp_index() * team().size + team().rank; row < count;
         row += WARPS * team().size) {
        float square = 0;
#pragma unroll 4
        for (int column = simt::lane_index(); column <= row; column += WARP) {
            float entry = b.factor[row * plan().pitch + column];
            square += entry * b.lengths[column] * entry;
        }
        square = simt::warp_sum(square);
        growth = square < INFINITY ? fmaxf(growth, square) : INFINITY;
    }
    return block_max(growth);
}

/* out = (x times a small matrix of `columns`), with a factor for each column unless that is NULL.
 */
__device__ __noinline__ void combine(const Operand x, const float *small, int terms, int columns,
                                     float *out, int pitch, const float *factors) {
    multiply<LINES, TERMS>({.left = x,
                            .right = {small, columns, plan().pitch},
                            .terms = terms,
                            .out = out,
                            .columns = columns,
                            .pitch = pitch,
                            .from_last = !factors,
                            .factors = factors});
}

/* The same elimination, with blocks of rows in place of rows. */
__device__ __noinline__ float factor_by_blocks(int count) {
    const Buffers b = buffers();
    auto *gram = static_cast<float *>(b.gram);
    int pitch = plan().pitch, blocks = (count + plan().factor_rows - 1) / plan().factor_rows;
    int most = (patches(count) + blocks - 1) / blocks * PATCH;
    for (int top = 0; top < count; top += most) {
        int rows = min(most, count - top), below = top + rows;
        float *band = &gram[top * pitch], *finished = &b.factor[top * pitch];
        if (team().rank == 0)
            factor_block(&band[top], &b.lengths[top], rows, b.corner, most);
        /* The block's own columns start again as the identity's. Its own rows are read by now. */
        int first = team().rank == 0 ? top : below + team().rank - 1;
        int end = team().rank == 0 && team().size > 1 ? below : count;
        int step = team().rank == 0 ? 1 : team().size - 1;
        for (int row = first + simt::warp_index() * step; row < end; row += WARPS * step)
            for (int column = top + simt::lane_index(); column < below; column += WARP)
                gram[row * pitch + column] = float(row == column);
        sync_team();
        combine({b.corner, rows, most}, band, rows, count, finished, pitch, nullptr);
        sync_team();
        if (below == count)
            break;
        multiply<TERMS, TERMS>({.left = {&finished[below], count - below, pitch},
                                .right = {finished, count, pitch},
                                .terms = rows,
                                .out = &gram[below * pitch],
                                .columns = (count + 7) / 8 * 8,
                                .pitch = pitch,
                                .subtracts = true});
        sync_team();
    }
    return measure_growth(count);
}

/* From `gram` to the lower triangle of `factor`, for the team to see. Gives the growth. */
__device__ inline float factor_gram(int count) {
    const Buffers b = buffers();
    float growth = 0;
    if (count > plan().factor_rows)
        growth = factor_by_blocks(count);
    else if (team().rank == 0)
        growth =
            factor_block(static_cast<float *>(b.gram), b.lengths, count, b.factor, plan().pitch);
    return team_max(growth);
}

/* ---- Orthonormalisation ---- */

/* A panel, and room for the next. Its first `rows` are the vectors, and the rest, up to `height`,
 * only go through the same combinations. */
struct Panel {
    float *data, *spare;
    int64_t rows, height;
    int count;
    float *parts;     /* room for those of its Gram matrix */
    uint16_t *halves; /* gets a copy of the vectors, unless it is NULL */
};

/* Adds noise the size of a rounding to unit columns, which later passes blow up into new directions
 * where the columns have none of their own. */
__device__ __noinline__ void stir(float *data, int64_t rows, int count, int draw) {
    float size = 0x1p-22F * reciprocal_root(float(rows));
    for (int64_t row = team_thread() / 16; row < rows; row += team_threads() / 16)
#pragma unroll 1
        for (int column = thread() % 16; column < count; column += 16)
            data[row * plan().pitch + column] += size * svd_random(draw, row, column);
    sync_team();
}

__device__ __noinline__ void apply_factor(const Panel p) {
    int pitch = plan().pitch;
    multiply<LINES, LINES>({.left = {p.data, p.height, pitch},
                            .right = {buffers().factor, p.count, pitch},
                            .terms = p.count,
                            .out = p.spare,
                            .columns = p.height > p.rows ? pitch : (p.count + 7) / 8 * 8,
                            .pitch = pitch,
                            .triangular = true,
                            .halves = p.halves});
    sync_team();
}

struct Orthonormalised {
    float *data;
    float first_growth, last_growth;
};

/* For G = I + E with a small E, the inverse of R' is I less E's lower triangle and half its
 * diagonal, but for terms in E^2. Writes that to `factor`, for the team to see. */
__device__ __noinline__ void factor_nearly_identity(int count) {
    const Buffers b = buffers();
    int pitch = plan().pitch;
    for (int row = team_thread() / WARP; row < count; row += team_threads() / WARP)
#pragma unroll 4
        for (int column = simt::lane_index(); column < count; column += WARP) {
            float entry = static_cast<float *>(b.gram)[row * pitch + column];
            b.factor[row * pitch + column] = column < row    ? -entry
                                             : column == row ? (3 - entry) / 2
                                                             : 0;
        }
    sync_team();
}

/* Factors the Gram matrix in `gram`, and gives the growth. Where float32 cannot, a shift of the
 * diagonal makes a factor that only improves the conditioning. */
__device__ inline float factor_or_shift(const Panel &p, int splits) {
    float growth = 0;
#pragma unroll 1
    for (int shifted = 0; shifted <= int(growth > BROKEN_GROWTH); shifted++) {
        if (shifted) {
            finish_gram<float>(p.parts, p.count, splits, 1e-5F + 3e-7F * float(p.count),
                               LEAST_LENGTH);
            sync_team();
        }
        growth = fmaxf(growth, factor_gram(p.count));
    }
    return growth;
}

/* Makes the columns orthonormal, in order, by passes until one has at most `most_growth`. If
 * `close_enough` is not 0, they are expected to be nearly so, and are done once they are within it.
 */
__device__ __noinline__ Orthonormalised orthonormalise(Panel p, float most_growth,
                                                       float close_enough) {
    constexpr float NEARLY = 0.01F;
    Orthonormalised result = {p.data};
    for (int pass = 1; pass <= MOST_PASSES; pass++) {
        int splits = start_gram<float>(p.data, p.rows, p.count, p.parts);
        float furthest = finish_gram<float>(p.parts, p.count, splits, 0, 0);
        furthest = close_enough > 0 ? team_max(block_max(furthest)) : INFINITY;
        end_step(Step::GRAM);
        if (furthest <= close_enough)
            break;
        sync_team();
        bool is_near = pass == 1 && furthest <= NEARLY;
        if (is_near)
            factor_nearly_identity(p.count);
        result.last_growth = is_near ? 1 : factor_or_shift(p, splits);
        result.first_growth = pass == 1 ? result.last_growth : result.first_growth;
        end_step(Step::FACTOR);
        apply_factor(p);
        end_step(Step::APPLY);
        result.data = p.spare;
        p.spare = p.data;
        p.data = result.data;
        if (!is_near && result.last_growth <= most_growth)
            break;
        if (result.last_growth > BROKEN_GROWTH)
            stir(p.data, p.rows, p.count, pass);
    }
    return result;
}

} // namespace svd

#endif

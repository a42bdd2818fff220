/* Products that are exact to float32, by a team: out[i, j] = sum_t left(i, t) right(j, t).
 *
 * These are the products of panels with small matrices, their Gram matrices, and the passes over A
 * that must be exact. A warp takes a patch of 32 x 32, and reads its operands straight into the
 * tensor cores' registers. Most of these products are small, so the limit is latency, and that
 * includes fetching the code. */
#ifndef KZOO_SVD_PRODUCT_CUH
#define KZOO_SVD_PRODUCT_CUH

#include "copy.cuh"

#include <type_traits>

namespace svd {

/* Each line has a term for each term of the product. Rows start on 16 bytes. */
struct Operand {
    const float *data;
    int64_t lines, stride;
};

/* Whether a row of an operand's data is a line or a term. */
enum Rows : bool { LINES, TERMS };

/* A lane reads four lines of each operand, and four terms of every RUN. It ends up with four rows
 * and eight columns of the patch. */
constexpr int RUN = 16;

struct Lane {
    int line = simt::lane_index() / 4 * 4, term = simt::lane_index() % 4 * 4, column = 2 * term;
};

template <Rows ROWS>
__device__ void set_row(float (&x)[4][4], int row, float4 quad) {
    const float entries[4] = {quad.x, quad.y, quad.z, quad.w};
#pragma unroll
    for (int i = 0; i < 4; i++)
        (ROWS == LINES ? x[row][i] : x[i][row]) = entries[i];
}

/* Terms past the end read as zero. Lines past the end read as anything, and are never stored. */
template <Rows ROWS>
struct Reader {
    const float *rows[4];
    int64_t term_stride;

    __device__ Reader(const Operand &x, int64_t top, int64_t first) {
        Lane lane;
        int64_t line = top + lane.line, term = first + lane.term;
        const float *data = global(x.data);
        term_stride = ROWS == LINES ? 1 : x.stride;
#pragma unroll
        for (int i = 0; i < 4; i++)
            rows[i] = ROWS == LINES ? &data[kz_min(line + i, x.lines - 1) * x.stride + term]
                                    : &data[(term + i) * x.stride + (line < x.lines ? line : 0)];
    }

    /* Takes the run that starts `done` terms on. `rest` counts from this lane's first term. */
    __device__ void read(float (&x)[4][4], int done, int rest) const {
        int64_t offset = done * term_stride;
#pragma unroll
        for (int i = 0; i < 4; i++)
            set_row<ROWS>(x, i,
                          rest > (ROWS == LINES ? 0 : i)
                              ? *reinterpret_cast<const float4 *>(&rows[i][offset])
                              : float4{});
    }
};

/* The same for the matrix itself, however it is stored. Each lane has the L2 cache fetch one of its
 * rows a few runs ahead. */
template <Rows ROWS>
struct MatrixReader {
    static constexpr int AHEAD = 4 * RUN;
    Reader<ROWS> plain;
    int64_t lines, line, term, term_bytes;
    const char *ahead;
    bool is_plain;

    __device__ MatrixReader(const Operand &x, int64_t top, int64_t first)
        : plain(x, top, first), lines(x.lines), line(top + Lane().line), term(first + Lane().term) {
        const kz_svd_args &one = work().one;
        is_plain = one.type == KZ_F32 && !one.scales && (one.n | one.a_stride) % 4 == 0 &&
                   reinterpret_cast<uintptr_t>(one.a) % 16 == 0;
        int lane = simt::lane_index();
        int64_t across = kz_min(line + (ROWS == LINES ? lane % 4 : 0), lines - 1);
        int64_t along = term + AHEAD + (ROWS == LINES ? 0 : lane / 4 % 4);
        ahead = reinterpret_cast<const char *>(
            svd_past(&one, ROWS == LINES ? across * x.stride + along : along * x.stride + across));
        term_bytes = plain.term_stride * kz_type_size(one.type);
    }

    __device__ void read(float (&x)[4][4], int done, int rest) const {
        if (rest >= AHEAD + 4)
            prefetch(ahead + done * term_bytes);
        if (is_plain)
            return plain.read(x, done, rest);
        int64_t row = ROWS == LINES ? line : term + done,
                column = ROWS == LINES ? term + done : line;
        int across = int(kz_max(kz_min(lines - line, 4), 0));
        Quads q =
            read_quads(row, column, ROWS == LINES ? across : rest, ROWS == LINES ? rest : across);
#pragma unroll
        for (int i = 0; i < 4; i++)
            set_row<ROWS>(x, i, q.rows[i]);
    }
};

/* Adds up `terms` terms. Only a line's partial quad needs clearing, which waits until its use. */
template <bool HAS_LINES, typename Real, typename Left, typename Right>
__device__ void sum_patch(const Left &left, const Right &right, int terms, float gain,
                          Real (&sums)[4][8]) {
    float a[4][4], b[4][4], next_a[4][4], next_b[4][4];
    int rest = terms - Lane().term;
    left.read(next_a, 0, rest);
    right.read(next_b, 0, rest);
#pragma unroll 1
    for (int done = 0; done < terms; done += RUN) {
#pragma unroll
        for (int i = 0; i < 16; i++) {
            bool exists = !HAS_LINES || i % 4 == 0 || i % 4 < rest;
            a[i / 4][i % 4] = exists ? next_a[i / 4][i % 4] * gain : 0;
            b[i / 4][i % 4] = exists ? next_b[i / 4][i % 4] : 0;
        }
        rest -= RUN;
        left.read(next_a, done + RUN, rest);
        right.read(next_b, done + RUN, rest);
        multiply_add(sums, a, b);
    }
}

struct Product {
    Operand left, right;
    int terms;
    float *out;  /* [splits, left.lines, pitch] */
    int columns; /* those past right.lines are zeros */
    int pitch;
    int splits = 1;
    float gain = 1;                 /* on left, if that is the matrix */
    bool triangular = false;        /* right's line j has zeros after term j */
    bool subtracts = false;         /* from what `out` holds */
    bool from_last = false;         /* takes the warps that the product before left idle */
    const float *factors = nullptr; /* one for each column */
    uint16_t *halves = nullptr;     /* a float16 copy of the first plan().stubby rows */
};

__device__ inline void store_patch(const Product &p, int split, int64_t top, int left,
                                   float (&sums)[4][8]) {
    Lane lane;
    top += lane.line;
    left += lane.column;
    if (left >= p.columns)
        return;
    int rows = int(kz_min(p.left.lines - top, 4)), columns = p.columns - left;
    int filled = int(p.right.lines) - left;
    float *out = global(p.out) + (split * p.left.lines + top) * p.pitch + left;
#pragma unroll
    for (int j = 0; j < 8; j++) {
        float factor = p.factors && j < filled ? global(p.factors)[left + j] : 1;
#pragma unroll
        for (int i = 0; i < 4; i++)
            sums[i][j] = j < filled ? factor * sums[i][j] : 0;
    }
    if (p.halves && top < plan().stubby) {
        auto *halves =
            reinterpret_cast<uint4 *>(&global(p.halves)[in_halves(plan().stubby, top, left)]);
        int half_rows = int(kz_min(plan().stubby - top, 4));
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (i < half_rows)
                halves[i] = pack_octet(sums[i], HALF_GAIN);
    }
    if (columns < 8 || (reinterpret_cast<uintptr_t>(out) | sizeof(float) * p.pitch) % 16 != 0) {
#pragma unroll
        for (int i = 0; i < 32; i++)
            if (i / 8 < rows && i % 8 < columns)
                out[i / 8 * p.pitch + i % 8] = sums[i / 8][i % 8];
        return;
    }
    float4 before[8] = {};
#pragma unroll
    for (int i = 0; i < 8; i++)
        if (p.subtracts && i / 2 < rows)
            before[i] = reinterpret_cast<float4 *>(&out[i / 2 * p.pitch])[i % 2];
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const float *x = &sums[i / 2][i % 2 * 4];
        float4 b = before[i];
        if (i / 2 < rows)
            reinterpret_cast<float4 *>(&out[i / 2 * p.pitch])[i % 2] =
                p.subtracts ? float4{b.x - x[0], b.y - x[1], b.z - x[2], b.w - x[3]}
                            : float4{x[0], x[1], x[2], x[3]};
    }
}

/* `out` is complete after the team's next barrier. One that is subtracted from has a multiple of 8
 * columns. A block's warps take adjacent patches, which share their left operand. */
template <Rows LEFT, Rows RIGHT, bool IS_MATRIX = false>
__device__ __forceinline__ void multiply(const Product &p) {
    int across = patches(p.columns), tiles = across * int((p.left.lines + PATCH - 1) / PATCH);
    int items = tiles * p.splits, warps = min((items + team().size - 1) / team().size, WARPS);
    int share = p.splits == 1 ? p.terms : ((p.terms - 1) / (RUN * p.splits) + 1) * RUN;
    int warp = p.from_last ? WARPS - 1 - simt::warp_index() : simt::warp_index();
    for (int item = warp < warps ? team().rank * warps + warp : items; item < items;
         item += warps * team().size) {
        int split = p.splits == 1 ? 0 : item / tiles, tile = item - split * tiles;
        int64_t top = int64_t(tile / across) * PATCH, first = int64_t(split) * share;
        int left = tile % across * PATCH, terms = int(kz_max(kz_min(share, p.terms - first), 0));
        using Left = std::conditional_t<IS_MATRIX, MatrixReader<LEFT>, Reader<LEFT>>;
        float sums[4][8] = {};
        sum_patch<LEFT == LINES>(Left(p.left, top, first), Reader<RIGHT>(p.right, left, first),
                                 p.triangular ? min(terms, left + PATCH) : terms,
                                 IS_MATRIX ? p.gain : 1, sums);
        store_patch(p, split, top, left, sums);
    }
}

/* ---- Gram matrices ---- */

/* Patch number `index` of those on and above the diagonal. */
struct Patch {
    int top, left = 0;

    __device__ explicit Patch(int index) : top(index) {
        while (top > left)
            top -= ++left;
        top *= PATCH;
        left *= PATCH;
    }
};

/* A patch is stored as the lanes hold it, a quad of each in turn. */
__device__ inline int in_patch(int row, int column) {
    return (row % 4 * 2 + column / 4 % 2) * 128 + (row / 4 * 4 + column / 8) * 4 + column % 4;
}

__device__ inline int row_in_patch(int entry) {
    return entry / 16 % 8 * 4 + entry / 256 % 4;
}

__device__ inline int column_in_patch(int entry) {
    return entry / 4 % 4 * 8 + entry / 128 % 2 * 4 + entry % 4;
}

template <typename Real>
struct alignas(16) Quad {
    Real at[4];
};

/* By a block, whose warps share the rows [first, first + terms): one patch of X'X, stored so. */
template <typename Real>
__device__ __noinline__ void sum_gram_patch(const Operand x, Patch patch, int64_t first, int terms,
                                            Real *out) {
    constexpr int QUADS = 32 / sizeof(Real); /* of a lane's eight, meet in 32 KiB at a time */
    int warp = simt::warp_index(), share = (terms + WARPS * RUN - 1) / (WARPS * RUN) * RUN;
    Real sums[4][8] = {};
    first += warp * share;
    sum_patch<false>(Reader<TERMS>(x, patch.top, first), Reader<TERMS>(x, patch.left, first),
                     max(min(share, terms - warp * share), 0), 1, sums);
    auto *meeting = shared_memory<Quad<Real>>();
#pragma unroll
    for (int done = 0; done < 8; done += QUADS) {
        __syncthreads();
#pragma unroll
        for (int i = 0; i < QUADS; i++) {
            const Real *s = &sums[(done + i) / 2][i % 2 * 4];
            meeting[(warp * QUADS + i) * WARP + simt::lane_index()] = {{s[0], s[1], s[2], s[3]}};
        }
        __syncthreads();
        if (thread() >= QUADS * WARP)
            continue;
        Quad<Real> total = {};
#pragma unroll
        for (int w = 0; w < WARPS; w++) {
            Quad<Real> part = meeting[w * QUADS * WARP + thread()];
#pragma unroll
            for (int u = 0; u < 4; u++)
                total.at[u] += part.at[u];
        }
        reinterpret_cast<Quad<Real> *>(out)[done * WARP + thread()] = total;
    }
}

/* Leaves the parts of X'X in `parts`, for the team to see, and gives their number. */
template <typename Real>
__device__ int start_gram(const float *x, int64_t rows, int count, float *parts) {
    int tiles = gram_patches(count), splits = gram_splits(rows, tiles, team().size);
    int share = int((unsigned(rows) - 1) / unsigned(splits) + 1);
    for (int item = team().rank; item < tiles * splits; item += team().size) {
        int64_t first = int64_t(item / tiles) * share;
        sum_gram_patch({x, count, plan().pitch}, Patch(item % tiles), first,
                       int(kz_max(kz_min(share, rows - first), 0)),
                       reinterpret_cast<Real *>(parts) + int64_t(item) * PATCH * PATCH);
    }
    sync_team();
    return splits;
}

/* Adds the parts up in `gram`, for the team's next barrier. The diagonal is raised by `shift` of
 * itself and by `least`, and also goes to `lengths`. Gives how far this thread's entries are from
 * the identity's. */
template <typename Real>
__device__ __noinline__ float finish_gram(const float *all_parts, int count, int splits,
                                          float shift, float least) {
    const Buffers b = buffers();
    const auto *parts = reinterpret_cast<const Real *>(global(all_parts));
    auto *gram = static_cast<Real *>(b.gram);
    int pitch = plan().pitch, entries = gram_patches(count) * PATCH * PATCH;
    float furthest = 0;
    for (int entry = team_thread(), step = team_threads(); entry < entries; entry += step) {
        Real sum = 0;
        for (int first = 0; first < splits; first += GRAM_SPLITS) {
            const Real *part = &parts[int64_t(first) * entries + entry];
#pragma unroll
            for (int split = 0; split < GRAM_SPLITS; split++)
                sum += first + split < splits ? part[split * entries] : 0;
        }
        Patch patch(entry / (PATCH * PATCH));
        int row = patch.top + row_in_patch(entry);
        int column = patch.left + column_in_patch(entry);
        if (row > column || column >= count)
            continue;
        furthest = fmaxf(furthest, fabsf(float(sum) - float(row == column)));
        if (row == column) {
            sum += shift * sum + least;
            b.lengths[row] = float(sum);
        }
        gram[row * pitch + column] = gram[column * pitch + row] = sum;
    }
    return furthest;
}

} // namespace svd

#endif

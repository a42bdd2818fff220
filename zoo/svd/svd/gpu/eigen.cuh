/* The leading eigenpairs of a small symmetric matrix, in float32 or float64.
 *
 * Once the matrix is tridiagonal, the pairs do not depend on each other, and each gets a warp:
 * multisection for the value, inverse iteration for the vector, and the reflectors to carry it
 * back. Every step has a fixed count. The limit is latency, since each is a chain as long as the
 * matrix. */
#ifndef KZOO_SVD_EIGEN_CUH
#define KZOO_SVD_EIGEN_CUH

#include "tridiagonal.cuh"

namespace svd {

/* Row i of the matrix, scaled so that its eigenvalues lie in [0, 1]. */
template <typename Real>
struct Scaled {
    Pair<Real> *entries; /* the diagonal, and the square of the entry before it */
    Real *after;
    int count;
};

/* Two minors, brought near 1 by a power of two. */
__device__ inline void rescale(float &minor, float &before) {
    unsigned exponent = max(kz_float_bits(minor) & 0x7F800000, kz_float_bits(before) & 0x7F800000);
    float scale = kz_bits_float(0x7F000000 - exponent);
    minor *= scale;
    before *= scale;
}

__device__ inline void rescale(double &minor, double &before) {
    int exponent = max(__double2hiint(minor) & 0x7FF00000, __double2hiint(before) & 0x7FF00000);
    double scale = __hiloint2double(0x7FE00000 - exponent, 0);
    minor *= scale;
    before *= scale;
}

__device__ inline unsigned sign_word(float x) {
    return kz_float_bits(x);
}

__device__ inline unsigned sign_word(double x) {
    return unsigned(__double2hiint(x));
}

/* Sturm's count of the eigenvalues above x, from the signs of the leading minors of x - T. Rows
 * that pad the last eight have a diagonal of -1, and add none. */
template <typename Real>
__device__ int count_above(Scaled<Real> rows, Real x) {
    constexpr int SAFE_ROWS = sizeof(Real); /* cannot take the minors out of range */
    Real minor = 1, before = 0;
    int changes = 0;
#pragma unroll 1
    for (int first = 0; first < rows.count; first += 8)
#pragma unroll
        for (int i = 0; i < 8; i++) {
            Pair<Real> row = rows.entries[first + i];
            Real next = fma(x - row.x, minor, -row.y * before);
            changes += int((sign_word(next) ^ sign_word(minor)) >> 31);
            before = minor;
            minor = next;
            if ((i + 1) % SAFE_ROWS == 0)
                rescale(minor, before);
        }
    return changes;
}

/* Warps probe the same points until their values part, so the values come out in order. The last
 * section is a few roundings wide: of 1 in float64, and of a value of 1e-3 in float32. */
template <typename Real>
__device__ Real find_value(Scaled<Real> rows, int index) {
    constexpr int SECTIONS = sizeof(Real) == 4 ? 6 : 10;
    Real low = 0, width = 1;
#pragma unroll 1
    for (int section = 0; section < SECTIONS; section++) {
        width *= Real(1) / WARP;
        bool is_below = count_above(rows, low + width * Real(simt::lane_index())) > index;
        low += width * Real(__popc(__ballot_sync(ALL_LANES, is_below) >> 1));
    }
    return low;
}

/* Row i of the LU factors. The upper one is divided by its pivot. */
template <typename Real>
struct alignas(16) Factors {
    Real upper[2], multiplier, inverse_pivot;
};

/* T - shift = LU, with partial pivoting. No entry beside the diagonal is zero, so upper[1] is zero
 * unless the rows were swapped. */
template <typename Real>
__device__ void factorise(Scaled<Real> rows, Real shift, Factors<Real> *__restrict__ factors) {
    const Pair<Real> *__restrict__ entries = rows.entries;
    const Real *__restrict__ afters = rows.after;
    Real pivot = entries[0].x - shift, beside = afters[0];
#pragma unroll 4
    for (int i = 0; i + 1 < rows.count; i++) {
        Real below = afters[i], diagonal = entries[i + 1].x - shift, after = afters[i + 1];
        bool swapped = fabs(below) > fabs(pivot);
        Real inverse = reciprocal(swapped ? below : pivot), other = swapped ? pivot : below;
        Real first = (swapped ? diagonal : beside) * inverse,
             second = swapped ? after * inverse : 0;
        factors[i] = {{first, second}, other * inverse, inverse};
        pivot = (swapped ? beside : diagonal) - other * first;
        beside = swapped ? -other * second : after;
    }
    factors[rows.count - 1] = {
        {}, 0, reciprocal(copysign(fmax(fabs(pivot), NEGLIGIBLE<Real>), pivot))};
}

template <typename Real>
__device__ void solve(const Factors<Real> *__restrict__ factors, int count, Real *__restrict__ x) {
    Real carried = x[0];
#pragma unroll 8
    for (int i = 0; i < count; i++) {
        Factors<Real> f = factors[i];
        bool swapped = f.upper[1] != 0;
        Real next = x[i + 1], top = swapped ? next : carried;
        carried = (swapped ? carried : next) - f.multiplier * top;
        x[i] = top * f.inverse_pivot;
    }
    Real later[2] = {};
#pragma unroll 8
    for (int i = count - 1; i >= 0; i--) {
        Real entry = x[i] - factors[i].upper[1] * later[1] - factors[i].upper[0] * later[0];
        later[1] = later[0];
        x[i] = later[0] = entry;
    }
}

/* By one warp. The peak comes first, since the squares could overflow. */
template <typename Real>
__device__ void normalise(Real *x, int count) {
    Real peak = 0, square = 0;
    __syncwarp();
#pragma unroll 1
    for (int c = simt::lane_index(); c < count; c += WARP)
        peak = fmax(peak, fabs(x[c]));
    Real scale = reciprocal(simt::across_warp(peak, [](Real a, Real b) { return fmax(a, b); }));
#pragma unroll 1
    for (int c = simt::lane_index(); c < count; c += WARP)
        square += x[c] * scale * (x[c] * scale);
    scale *= reciprocal_root(simt::warp_sum(square));
#pragma unroll 1
    for (int c = simt::lane_index(); c < count; c += WARP)
        x[c] *= scale;
    __syncwarp();
}

/* By one warp, with four lines of room. The shift stands off its eigenvalue, so that values closer
 * together than that are amplified alike, and their different starts stay independent. */
__device__ inline void find_vector(Scaled<double> rows, double value, int index, double *room,
                                   double *x) {
    constexpr double STAND_OFF = 1e-14;
    auto *factors = reinterpret_cast<Factors<double> *>(room);
#pragma unroll 1
    for (int c = simt::lane_index(); c <= rows.count; c += WARP)
        x[c] = c < rows.count ? svd_random(-2, index, c) : 0;
    __syncwarp();
    if (simt::lane_index() == 0)
        factorise(rows, value + STAND_OFF, factors);
#pragma unroll 1
    for (int step = 0; step < 2; step++) {
        if (simt::lane_index() == 0)
            solve(factors, rows.count, x);
        normalise(x, rows.count);
    }
}

/* Float32 has no digits to spare for that, and leaves clusters to float64. So it takes the quicker
 * twisted factorisation: two lanes eliminate from the two ends, and the vector spreads out from the
 * row where their pivots come closest to singular together. */
__device__ inline void find_vector(Scaled<float> rows, float value, int, float *room, float *x) {
    constexpr float LEAST_PIVOT = 1e-18F;
    int lane = simt::lane_index(), count = rows.count, step = lane == 0 ? 1 : -1;
    if (lane < 2) {
        const Pair<float> *__restrict__ entries = rows.entries;
        float *__restrict__ inverses = &room[lane * count], inverse = 0;
#pragma unroll 4
        for (int done = 0, i = lane * (count - 1); done < count; done++, i += step) {
            float pivot = fma(-entries[i + lane].y, inverse, entries[i].x - value);
            inverses[i] = inverse = reciprocal(fabsf(pivot) < LEAST_PIVOT ? LEAST_PIVOT : pivot);
        }
    }
    __syncwarp();
    float least = INFINITY;
    int twist = 0;
#pragma unroll 1
    for (int i = lane; i < count; i += WARP) {
        float above = i > 0 ? rows.entries[i].y * room[i - 1] : 0;
        float below = i + 1 < count ? rows.entries[i + 1].y * room[count + i + 1] : 0;
        float pivot = fabsf(rows.entries[i].x - value - above - below);
        twist = pivot < least ? i : twist;
        least = fminf(pivot, least);
    }
    float best = simt::across_warp(least, [](float a, float b) { return fminf(a, b); });
    twist = simt::across_warp(least == best ? twist : 0, [](int a, int b) { return max(a, b); });
    if (lane < 2) {
        const float *__restrict__ inverses = &room[lane * count], *__restrict__ after = rows.after;
        float *__restrict__ to = x, entry = 1;
#pragma unroll 4
        for (int rest = lane == 0 ? twist : count - 1 - twist, i = twist - step; rest > 0;
             rest--, i -= step)
            to[i] = entry *= -after[i - lane] * inverses[i];
        if (lane == 0)
            x[twist] = 1;
    }
    normalise(x, count);
}

/* Reflectors on chip: `rows` of them, an even number, whose lines are `width` long, a multiple of a
 * warp. They are zero up to the diagonal, and so before column `start`. */
template <typename Real>
struct Reflectors {
    Real *lines, *betas;
    int rows, width, start;
};

/* By one warp, each lane with its own entries, which lie in registers if PER_LANE is not 0: applies
 * the reflectors, last first. Two share one sum across the warp, which is what takes the time. */
template <int PER_LANE, typename Real>
__device__ void carry_back(Real *x, const Reflectors<Real> &r) {
    constexpr int HELD = PER_LANE > 0 ? PER_LANE : 1;
    int lane = simt::lane_index();
    Real mine[HELD];
    auto for_each = [&](auto visit) {
        if constexpr (PER_LANE > 0) {
#pragma unroll
            for (int i = 0; i < PER_LANE; i++)
                visit(lane + WARP * i, mine[i]);
        } else {
#pragma unroll 4
            for (int c = r.start + lane; c < r.width; c += WARP)
                visit(c, x[c]);
        }
    };
    for_each([&](int c, Real &entry) { entry = x[c]; });
#pragma unroll 1
    for (int j = r.rows - 2; j >= 0; j -= 2) {
        const Real *second = &r.lines[j * r.width], *first = second + r.width;
        Real along_first = 0, along_second = 0, overlap = 0,
             betas[2] = {r.betas[j + 1], r.betas[j]};
        for_each([&](int c, Real &entry) {
            along_first += first[c] * entry;
            along_second += second[c] * entry;
            overlap += first[c] * second[c];
        });
#pragma unroll
        for (int distance = WARP / 2; distance > 0; distance /= 2) {
            along_first += __shfl_xor_sync(ALL_LANES, along_first, distance);
            along_second += __shfl_xor_sync(ALL_LANES, along_second, distance);
            overlap += __shfl_xor_sync(ALL_LANES, overlap, distance);
        }
        along_first *= betas[0];
        along_second = betas[1] * (along_second - along_first * overlap);
        for_each([&](int c, Real &entry) {
            entry -= along_first * first[c] + along_second * second[c];
        });
    }
    for_each([&](int c, Real &entry) { x[c] = entry; });
}

/* By the block, which brings as many reflectors on chip at a time as `room` has lines for. Only the
 * warps that have an x use them. */
template <typename Real>
__device__ void carry_all_back(Real *x, int count, int width, Real *room, int lines) {
    const Tridiagonal<Real> t;
    for (int end = count / 2 * 2, most = (lines - 1) / 2 * 2; end > 0; end -= most) {
        int first = max(end - most, 0);
        Reflectors<Real> r = {room + width, room, end - first, width,
                              width > 10 * WARP ? first / WARP * WARP : 0};
        __syncthreads();
#pragma unroll 1
        for (int c = r.start + simt::lane_index() * 4; c < width; c += 4 * WARP)
#pragma unroll 1
            for (int top = first + simt::warp_index(); top < end; top += 8 * WARPS) {
                Quad<Real> quads[8] = {};
#pragma unroll
                for (int i = 0, j = top; i < 8; i++, j += WARPS)
                    if (j < end && c + 3 > j && c < count)
                        quads[i] = reinterpret_cast<const Quad<Real> &>(t.matrix[j * t.pitch + c]);
#pragma unroll
                for (int i = 0, j = top; i < 8; i++, j += WARPS) {
#pragma unroll
                    for (int u = 0; u < 4; u++)
                        quads[i].at[u] = c + u > j && c + u < count ? quads[i].at[u] : 0;
                    if (j < end)
                        reinterpret_cast<Quad<Real> &>(r.lines[(j - first) * width + c]) = quads[i];
                }
            }
#pragma unroll 1
        for (int j = first + thread(); j < end; j += THREADS)
            r.betas[j - first] = t.betas[j];
        __syncthreads();
        if (x && width == 2 * WARP)
            carry_back<2>(x, r);
        else if (x && width == 4 * WARP)
            carry_back<4>(x, r);
        else if (x && width == 5 * WARP)
            carry_back<5>(x, r);
        else if (x && width == 10 * WARP)
            carry_back<10>(x, r);
        else if (x)
            carry_back<0>(x, r);
    }
    __syncthreads();
}

/* Brings the matrix on chip, and gives what it was divided by: Gershgorin's bound, which is at most
 * three times the largest value. */
template <typename Real>
__device__ Real load_rows(Scaled<Real> rows, int padded) {
    const Tridiagonal<Real> t;
    Real bound = NEGLIGIBLE<Real>;
#pragma unroll 1
    for (int i = thread(); i < rows.count; i += THREADS)
        bound = fmax(bound, t.diagonal[i] + fabs(t.off_diagonal[i]) +
                                (i > 0 ? fabs(t.off_diagonal[i - 1]) : 0));
    bound = across_block(bound, [](Real a, Real b) { return fmax(a, b); });
    Real scale = reciprocal(bound);
    /* No coupling is exactly zero, so neither are two minors running, nor any pivot but the last.
     */
    auto after = [&](int i) {
        Real entry = i >= 0 && i < rows.count ? t.off_diagonal[i] * scale : 0;
        return copysign(fmax(fabs(entry), NEGLIGIBLE<Real>), entry);
    };
#pragma unroll 1
    for (int i = thread(); i < padded; i += THREADS) {
        rows.entries[i] = {i < rows.count ? t.diagonal[i] * scale : -1,
                           after(i - 1) * after(i - 1)};
        rows.after[i] = after(i);
    }
    __syncthreads();
    return bound;
}

/* From the tridiagonal form, for the team to see: the k + 1 largest eigenvalues in `values`, and k
 * vectors as the columns of turns[0]. The vectors of values that all but coincide need not be
 * orthogonal. */
template <typename Real>
__device__ __noinline__ void find_pairs(int count, int k, Real trace) {
    const Buffers b = buffers();
    int width = patches(count) * WARP, padded = width + 8;
    int wanted = min(k + 1, count), size = team().size, pitch = plan().pitch;
    int lines = plan().shared_bytes / (padded * int(sizeof(Real)));
    int warps = min(min((lines - 3) / 5, WARPS), (wanted + size - 1) / size);
    Real *shared = shared_memory<Real>(), *room = &shared[(3 + warps) * padded];
    Scaled<Real> rows = {reinterpret_cast<Pair<Real> *>(shared), &shared[2 * padded], count};
    Real bound = load_rows(rows, padded);
    int warp = simt::warp_index(), lane = simt::lane_index();
    for (int first = team().rank; first < wanted; first += warps * size) {
        int index = warp < warps ? first + warp * size : wanted;
        Real *x = index < k ? &shared[(3 + warp) * padded] : nullptr;
        if (index < wanted) {
            Real value = find_value(rows, index), square = value * bound * trace;
            if (lane == 0) {
                b.values[index] = float(square);
                b.inverses[index] = square > Real(1e-30) ? float(reciprocal_root(square)) : 0;
            }
            if (x && count + lane < width)
                x[count + lane] = 0;
            __syncwarp();
            if (x)
                find_vector(rows, value, index, &room[4 * warp * padded], x);
        }
        if (first < k)
            carry_all_back(x, count, width, room, lines - 3 - warps);
#pragma unroll 1
        for (int c = lane; x && c < count; c += WARP)
            b.turns[0][c * pitch + index] = float(x[c]);
        __syncwarp();
    }
    if (team_thread() == 0 && k == count)
        b.values[k] = 0;
    sync_team();
}

} // namespace svd

#endif

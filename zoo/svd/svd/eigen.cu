/* The leading eigenpairs of a small symmetric matrix, in float64 and without the host.
 *
 * One block reduces the matrix to tridiagonal form. After that the pairs do not depend on each
 * other, and each gets a block: multisection for the value, inverse iteration for the vector, and
 * the reflectors to carry it back. Every step has a fixed count, so NaN takes no longer. The limit
 * is latency: the reduction is a chain of as many steps as the matrix has rows. */
#include "tridiagonal.cuh"

namespace svd {
namespace {

/* 129^7 parts of [0, 1] are a few float64 roundings wide. */
constexpr int PAIR_THREADS = 128, SECTIONS = 7;

/* The shift stands this far from its eigenvalue. Values closer together than that are amplified
 * alike, so their different starts stay independent. */
constexpr double STAND_OFF = 1e-14;

/* Row i of the matrix, scaled so that its eigenvalues lie in [0, 1]. */
struct alignas(16) Row {
    double diagonal, coupling; /* the square of the entry before the diagonal */
    double after;
};

/* Row i of its LU factors. The upper one is divided by its pivot. */
struct alignas(16) Factors {
    double upper[2], multiplier, inverse_pivot;
    bool swapped;
};

/* Those, the vector and the betas, and then the reflectors if they fit. */
int64_t pair_bytes(int size, bool on_chip) {
    return int64_t(sizeof(Row) + sizeof(Factors) + 2 * sizeof(double)) * (size + 2) +
           (on_chip ? int64_t(sizeof(double)) * size * size : 0);
}

/* Sturm's count of the eigenvalues above x, from the signs of the leading minors of x - T. The
 * padding's rows have a diagonal of -1, and add none. */
__device__ int count_above(const Row *rows, int size, double x) {
    double minor = 1, before = 0;
    int changes = 0;
    for (int first = 0; first < size; first += 8) {
#pragma unroll
        for (int i = first; i < first + 8; i++) {
            double next = fma(x - rows[i].diagonal, minor, -rows[i].coupling * before);
            changes += int(unsigned(__double2hiint(next) ^ __double2hiint(minor)) >> 31);
            before = minor;
            minor = next;
        }
        /* Eight rows cannot take the minors out of float64's range. */
        int exponent = max(__double2hiint(minor) & 0x7FF00000, __double2hiint(before) & 0x7FF00000);
        double scale = __hiloint2double(0x7FE00000 - exponent, 0);
        minor *= scale;
        before *= scale;
    }
    return changes;
}

/* Blocks probe the same points until their values part, so the values come out in order. */
__device__ double find_value(const Row *rows, int size, int index) {
    double low = 0, width = 1;
    for (int section = 0; section < SECTIONS; section++) {
        width *= 1.0 / (PAIR_THREADS + 1);
        low += width * __syncthreads_count(
                           count_above(rows, size, low + width * (threadIdx.x + 1)) > index);
    }
    return low;
}

/* T - shift = LU, with partial pivoting. */
__device__ void factorise(const Row *__restrict__ rows, int count, double shift,
                          Factors *__restrict__ factors) {
    double pivot = rows[0].diagonal - shift, beside = rows[0].after;
#pragma unroll 4
    for (int i = 0; i + 1 < count; i++) {
        double below = rows[i].after, diagonal = rows[i + 1].diagonal - shift;
        double after = rows[i + 1].after;
        bool swapped = fabs(below) > fabs(pivot);
        double inverse = reciprocal(swapped ? below : pivot), other = swapped ? pivot : below;
        double first = (swapped ? diagonal : beside) * inverse,
               second = swapped ? after * inverse : 0;
        factors[i] = {{first, second}, other * inverse, inverse, swapped};
        pivot = (swapped ? beside : diagonal) - other * first;
        beside = swapped ? -other * second : after;
    }
    factors[count - 1] = {{}, 0, 1 / copysign(fmax(fabs(pivot), NEGLIGIBLE), pivot), false};
}

__device__ void solve(const Factors *__restrict__ factors, int count, double *__restrict__ x) {
    double carried = x[0];
#pragma unroll 8
    for (int i = 0; i < count; i++) {
        double next = x[i + 1], top = factors[i].swapped ? next : carried;
        carried = (factors[i].swapped ? carried : next) - factors[i].multiplier * top;
        x[i] = top * factors[i].inverse_pivot;
    }
    double later[2] = {};
#pragma unroll 8
    for (int i = count - 1; i >= 0; i--) {
        x[i] = x[i] - factors[i].upper[1] * later[1] - factors[i].upper[0] * later[0];
        later[1] = later[0];
        later[0] = x[i];
    }
}

/* By one warp, each lane with its own entries: applies the reflectors, last first. */
__device__ void carry_back(double *x, int count, const double *reflectors, const double *betas) {
    int lane = int(threadIdx.x), size = padded(count);
    for (int j = count - 2; j >= 0; j--) {
        const double *v = &reflectors[int64_t(j) * size];
        int first = j + 1 + ((lane - j - 1) & (WARP - 1));
        double along = 0;
#pragma unroll 4
        for (int c = first; c < count; c += WARP)
            along += v[c] * x[c];
        along = warp_sum(along) * betas[j];
#pragma unroll 4
        for (int c = first; c < count; c += WARP)
            x[c] -= along * v[c];
    }
}

/* The same, for a vector short enough to stay in registers. */
constexpr int PER_LANE = 5;

__device__ void carry_back_short(double *x, int count, const double *reflectors,
                                 const double *betas) {
    int lane = int(threadIdx.x), size = padded(count);
    double mine[PER_LANE];
#pragma unroll
    for (int i = 0; i < PER_LANE; i++)
        mine[i] = lane + WARP * i < count ? x[lane + WARP * i] : 0;
#pragma unroll 4
    for (int j = count - 2; j >= 0; j--) {
        double v[PER_LANE], along[2] = {}, beta = betas[j];
#pragma unroll
        for (int i = 0; i < PER_LANE; i++) {
            int c = lane + WARP * i;
            v[i] = c > j && c < count ? reflectors[j * size + c] : 0;
            along[i % 2] += v[i] * mine[i];
        }
        double total = warp_sum(along[0] + along[1]) * beta;
#pragma unroll
        for (int i = 0; i < PER_LANE; i++)
            mine[i] -= total * v[i];
    }
#pragma unroll
    for (int i = 0; i < PER_LANE; i++)
        if (lane + WARP * i < count)
            x[lane + WARP * i] = mine[i];
}

template <bool ON_CHIP>
__global__ void __launch_bounds__(PAIR_THREADS) svd_eigenpairs(int count, Scratch scratch) {
    chain::await_previous();
    int size = padded(count), thread = int(threadIdx.x), index = int(blockIdx.x);
    Row *rows = shared_memory<Row>();
    auto *factors = reinterpret_cast<Factors *>(&rows[size + 2]);
    auto *x = reinterpret_cast<double *>(&factors[size + 2]);
    double *betas = &x[size + 2], *reflectors = &betas[size + 2];

    /* Gershgorin's bound, which is at most three times the largest value. */
    double bound = NEGLIGIBLE;
    for (int i = thread % WARP; i < count; i += WARP)
        bound = fmax(bound, scratch.diagonal[i] + fabs(scratch.off_diagonal[i]) +
                                (i > 0 ? fabs(scratch.off_diagonal[i - 1]) : 0));
    bound = simt::across_warp(bound, [](double a, double b) { return fmax(a, b); });
    double scale = 1 / bound;
    /* No coupling is exactly zero, so neither are two minors running, nor any pivot but the last.
     */
    auto after = [&](int i) {
        double entry = i >= 0 && i < count ? scratch.off_diagonal[i] * scale : 0;
        return copysign(fmax(fabs(entry), NEGLIGIBLE), entry);
    };
    for (int i = thread; i <= size; i += PAIR_THREADS) {
        rows[i] = {i < count ? scratch.diagonal[i] * scale : -1, after(i - 1) * after(i - 1),
                   after(i)};
        x[i] = i < count ? svd_random(-1, index, i) : 0;
        betas[i] = i + 1 < count ? scratch.betas[i] : 0;
    }
    __syncthreads();

    double value = find_value(rows, size, index);
    if (ON_CHIP && thread >= WARP) {
        for (int j = thread / 8 - 4; j + 1 < count; j += PAIR_THREADS / 8 - 4)
            for (int c = j / 16 * 16 + thread % 8 * 2; c < size; c += 16)
                copy_async(&reflectors[j * size + c], &scratch.gram[j * size + c]);
        await_copies();
    }
    if (thread == 0) {
        double trace = *scratch.trace;
        scratch.values[index] = isfinite(trace) ? value * bound * trace : NAN;
        factorise(rows, count, value + STAND_OFF, factors);
        solve(factors, count, x);
        solve(factors, count, x);
    }
    __syncthreads();
    if (thread >= WARP)
        return;
    if (ON_CHIP)
        carry_back_short(x, count, reflectors, betas);
    else
        carry_back(x, count, scratch.gram, betas);
    double square = 0;
    for (int c = thread; c < count; c += WARP)
        square += x[c] * x[c];
    double normaliser = rsqrt(warp_sum(square));
    for (int c = thread; c < size; c += WARP)
        scratch.mix[index * size + c] = x[c] * normaliser;
    /* A product with these rows reads whole tiles of them. */
    if (blockIdx.x + 1 == gridDim.x)
        for (int i = (index + 1) * size + thread; i < padded(index + 1) * size; i += WARP)
            scratch.mix[i] = 0;
}

} // namespace

kz_status solve_eigenproblem(int count, int wanted, Scratch scratch, const kz_context *context) {
    int size = padded(count);
    bool on_chip = size <= WARP * PER_LANE && pair_bytes(size, true) <= shared_limit();
    KZ_TRY(tridiagonalise(count, scratch, context));
    return launch(on_chip ? svd_eigenpairs<true> : svd_eigenpairs<false>,
                  {wanted, PAIR_THREADS, pair_bytes(size, on_chip)}, context, count, scratch);
}

} // namespace svd

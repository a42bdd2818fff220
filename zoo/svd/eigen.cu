/* The leading eigenpairs of a small symmetric matrix, in float64 and without the host.
 *
 * One block reduces the matrix to tridiagonal form. After that the pairs do not depend on each
 * other, and each gets a block: multisection for the value, inverse iteration for the vector, and
 * the reflectors to carry it back. Every step has a fixed count, so NaN takes no longer. The limit
 * is latency: the reduction is a chain of as many steps as the matrix has rows. */
#include "device.cuh"
#include "panel.cuh"

namespace svd {
namespace {

/* Entries of a matrix of norm 1 that are below this are below its rounding too. */
constexpr double NEGLIGIBLE = 1e-18;

/* ---- Householder reduction ---- */

constexpr int REDUCTION_THREADS = 512, ROW_LANES = 4;

/* Four vectors, and then the matrix if it fits. Its pitch avoids bank conflicts. */
int64_t reduction_bytes(int size, bool on_chip) {
    return int64_t(sizeof(double)) * size * (4 + (on_chip ? size + 4 : 0));
}

/* The reflector I - beta v v' turns S into S - v w' - w v'. That update waits for the next step,
 * which reads the matrix anyway to multiply it by the `next` reflector. */
struct Reflection {
    double *v, *w, *next, *product;
};

/* By one warp: finds w from product = S v, brings row j up to date, and makes the reflector that
 * clears it. That is kept in row j of scratch.gram, and its beta is returned. */
__device__ double next_reflector(const double *row, int j, int count, double beta, Reflection r,
                                 Scratch scratch) {
    int lane = int(threadIdx.x);
    double along = 0;
    for (int c = j + lane; c < count; c += 32)
        along += r.product[c] * r.v[c];
    along = lane_sum(along) * (beta * beta / 2);
    double v_first = r.v[j], w_first = beta * r.product[j] - along * v_first;
    double square = 0, leading = 0;
    for (int c = j + lane; c < count; c += 32) {
        double w = beta * r.product[c] - along * r.v[c];
        double x = row[c] - v_first * w - w_first * r.v[c];
        r.w[c] = w;
        r.next[c] = x;
        square += c > j ? x * x : 0;
        leading = c <= j + 1 ? x : leading;
    }
    square = lane_sum(square);
    double diagonal = __shfl_sync(ALL_LANES, leading, 0), head = __shfl_sync(ALL_LANES, leading, 1);
    bool cleared = square < NEGLIGIBLE * NEGLIGIBLE;
    double off = cleared ? 0 : -copysign(square * reciprocal_root(square), head);
    beta = cleared ? 0 : reciprocal(square - head * off);
    if (lane == 1 && j + 1 < count)
        r.next[j + 1] = head - off;
    if (lane == 0) {
        scratch.diagonal[j] = diagonal;
        scratch.off_diagonal[j] = off;
        scratch.betas[j] = beta;
    }
    return beta;
}

template <bool ON_CHIP>
__global__ void __launch_bounds__(REDUCTION_THREADS, 1)
    svd_tridiagonalise(int count, Scratch scratch) {
    await_previous_kernel();
    int size = padded(count), pitch = ON_CHIP ? size + 4 : size, thread = int(threadIdx.x);
    double *shared = shared_memory<double>(), *matrix = ON_CHIP ? &shared[4 * size] : scratch.gram;
    Reflection r = {shared, &shared[size], &shared[2 * size], &shared[3 * size]};
    double trace = 0;
    for (int i = thread % 32; i < count; i += 32)
        trace += scratch.gram[i * size + i];
    trace = lane_sum(trace);
    __syncthreads();
    double scale = trace > 0 ? 1 / trace : 0;
    for (int row = thread / 16; row < count; row += REDUCTION_THREADS / 16)
#pragma unroll 5
        for (int c = thread % 16; c < count; c += 16)
            matrix[row * pitch + c] = __ldcg(&scratch.gram[row * size + c]) * scale;
    for (int i = thread; i < size; i += REDUCTION_THREADS)
        r.v[i] = r.product[i] = 0;
    if (thread == 0)
        *scratch.trace = trace;

    double beta = 0;
    for (int j = 0; j < count; j++) {
        __syncthreads();
        if (thread < 32)
            beta = next_reflector(&matrix[j * pitch], j, count, beta, r, scratch);
        __syncthreads();
        for (int first = j + 1 + thread / 32 * (32 / ROW_LANES); first < count;
             first += REDUCTION_THREADS / ROW_LANES) {
            int row = first + thread % 32 / ROW_LANES;
            double sum = 0;
            if (row < count) {
                double v = r.v[row], w = r.w[row];
                double *__restrict__ line = &matrix[row * pitch];
#pragma unroll 4
                for (int c = j + 1 + thread % ROW_LANES; c < count; c += ROW_LANES) {
                    double x = line[c] - v * r.w[c] - w * r.v[c];
                    line[c] = x;
                    sum += x * r.next[c];
                }
            }
            sum = lane_sum<ROW_LANES>(sum);
            if (row < count && thread % ROW_LANES == 0) {
                r.product[row] = sum;
                scratch.gram[j * size + row] = r.next[row];
            }
        }
        r = {r.next, r.w, r.v, r.product};
    }
}

/* ---- One eigenpair of the tridiagonal matrix ---- */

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

int64_t pair_bytes(int size) {
    return int64_t(sizeof(Row) + sizeof(Factors) + sizeof(double)) * (size + 1);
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
        low += width *
               __syncthreads_count(count_above(rows, size, low + width * (threadIdx.x + 1)) > index);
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
        double first = (swapped ? diagonal : beside) * inverse, second = swapped ? after * inverse : 0;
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
__device__ void carry_back(double *x, int count, Scratch scratch) {
    int lane = int(threadIdx.x), size = padded(count);
    for (int j = count - 2; j >= 0; j--) {
        const double *v = &scratch.gram[j * size];
        int first = j + 1 + ((lane - j - 1) & 31);
        double along = 0, beta = scratch.betas[j];
        for (int c = first; c < count; c += 32)
            along += v[c] * x[c];
        along = lane_sum(along) * beta;
        for (int c = first; c < count; c += 32)
            x[c] -= along * v[c];
    }
}

__global__ void __launch_bounds__(PAIR_THREADS) svd_eigenpairs(int count, Scratch scratch) {
    await_previous_kernel();
    int size = padded(count), thread = int(threadIdx.x), index = int(blockIdx.x);
    Row *rows = shared_memory<Row>();
    auto *factors = reinterpret_cast<Factors *>(&rows[size + 1]);
    auto *x = reinterpret_cast<double *>(&factors[size + 1]);

    /* Gershgorin's bound, which is at most three times the largest value. */
    double bound = NEGLIGIBLE;
    for (int i = thread % 32; i < count; i += 32)
        bound = fmax(bound, scratch.diagonal[i] + fabs(scratch.off_diagonal[i]) +
                                (i > 0 ? fabs(scratch.off_diagonal[i - 1]) : 0));
    for (int distance = 16; distance > 0; distance /= 2)
        bound = fmax(bound, __shfl_xor_sync(ALL_LANES, bound, distance));
    double scale = 1 / bound;
    /* No coupling is exactly zero, so neither are two minors running, nor any pivot but the last. */
    auto after = [&](int i) {
        double entry = i >= 0 && i < count ? scratch.off_diagonal[i] * scale : 0;
        return copysign(fmax(fabs(entry), NEGLIGIBLE), entry);
    };
    for (int i = thread; i <= size; i += PAIR_THREADS) {
        rows[i] = {i < count ? scratch.diagonal[i] * scale : -1, after(i - 1) * after(i - 1),
                   after(i)};
        x[i] = i < count ? svd_random(-1, index, i) : 0;
    }
    __syncthreads();

    double value = find_value(rows, size, index);
    if (thread >= 32)
        return;
    if (thread == 0) {
        double trace = *scratch.trace;
        scratch.values[index] = isfinite(trace) ? value * bound * trace : NAN;
        factorise(rows, count, value + STAND_OFF, factors);
        solve(factors, count, x);
        solve(factors, count, x);
    }
    __syncwarp();
    carry_back(x, count, scratch);
    double square = 0;
    for (int c = thread; c < count; c += 32)
        square += x[c] * x[c];
    double normaliser = rsqrt(lane_sum(square));
    for (int c = thread; c < size; c += 32)
        scratch.mix[index * size + c] = x[c] * normaliser;
}

} // namespace

kz_status solve_eigenproblem(int count, int wanted, Scratch scratch, const kz_context *context) {
    int size = padded(count);
    bool on_chip = reduction_bytes(size, true) <= shared_limit();
    KZ_TRY(launch(on_chip ? svd_tridiagonalise<true> : svd_tridiagonalise<false>,
                  {1, REDUCTION_THREADS, reduction_bytes(size, on_chip)}, context, count, scratch));
    return launch(svd_eigenpairs, {wanted, PAIR_THREADS, pair_bytes(size)}, context, count,
                  scratch);
}

} // namespace svd

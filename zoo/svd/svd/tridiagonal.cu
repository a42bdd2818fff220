/* Householder reduction of a symmetric matrix S to tridiagonal form, by one block.
 *
 * A reflector I - beta v v' turns S into S - v w' - w v'. That update waits for the next step,
 * which goes through the matrix anyway to multiply it by the next reflector. The last 144 rows,
 * which are all of them up to k = 128, are reduced in registers. Any before those are reduced in
 * the L2. */
#include "tridiagonal.cuh"

namespace svd {
namespace {

/* The reflector that turns x into a multiple of its first axis: v is x less `off` at its head. */
struct Reflector {
    double off, beta;
};

__device__ Reflector reflector_for(double head, double square) {
    double length = square * reciprocal_root(square);
    double beta = reciprocal(square + fabs(head) * length);
    bool cleared = square < NEGLIGIBLE * NEGLIGIBLE;
    return {cleared ? 0 : -copysign(length, head), cleared ? 0 : beta};
}

__device__ double trace_of(const double *matrix, int count) {
    double trace = 0;
#pragma unroll 5
    for (int i = int(threadIdx.x) % WARP; i < count; i += WARP)
        trace += matrix[i * padded(count) + i];
    return warp_sum(trace);
}

/* ---- In registers ---- */

/* Threads form a square, and hold every SIDE-th row and column: 162 of their 255 registers. A
 * smaller matrix sits in the bottom right corner. */
constexpr int SIDE = 16, THREADS = SIDE * SIDE, HELD = 9, CAPACITY = SIDE * HELD;

struct alignas(16) Exchange {
    double2 update[CAPACITY];         /* v and w of the reflector before */
    double x[CAPACITY];               /* what the current one is to clear */
    double row[CAPACITY];             /* the first row of S that it changes */
    double parts[CAPACITY][SIDE + 2]; /* of S x, padded against bank conflicts */
    double forms[THREADS / WARP];     /* the parts of x'S x */
};

template <int COUNT>
__device__ double tree_sum(const double *parts) {
    if constexpr (COUNT == 2) {
        double2 pair = *reinterpret_cast<const double2 *>(parts);
        return pair.x + pair.y;
    } else {
        return tree_sum<COUNT / 2>(parts) + tree_sum<COUNT / 2>(&parts[COUNT / 2]);
    }
}

/* The first half of a step: updates S from tile FIRST on, and multiplies it by x. Using x in place
 * of v, and mending the product later, takes the square root off the critical path. */
template <int FIRST>
__device__ Reflector sweep(double (&s)[HELD][HELD], int head, Exchange &e) {
    int down = int(threadIdx.x) / SIDE, across = int(threadIdx.x) % SIDE;
    double x[HELD], square = 0, form = 0;
#pragma unroll
    for (int j = FIRST; j < HELD; j++) {
        x[j] = e.x[SIDE * j + across];
        square += x[j] * x[j];
    }
    Reflector reflector = reflector_for(e.x[head], warp_sum(square) / (double(WARP) / SIDE));
    double2 columns[HELD];
#pragma unroll
    for (int j = FIRST; j < HELD; j++)
        columns[j] = e.update[SIDE * j + across];
#pragma unroll
    for (int i = FIRST; i < HELD; i++) {
        double2 row = e.update[SIDE * i + down];
        double part = 0;
#pragma unroll
        for (int j = FIRST; j < HELD; j++) {
            s[i][j] = fma(-row.y, columns[j].x, fma(-row.x, columns[j].y, s[i][j]));
            part += s[i][j] * x[j];
        }
        form += part * e.x[SIDE * i + down];
        e.parts[SIDE * i + down][across] = part;
    }
    form = warp_sum(form);
    if (threadIdx.x % WARP == 0)
        e.forms[threadIdx.x / WARP] = form;
    if (down == head % SIDE)
#pragma unroll
        for (int j = FIRST; j < HELD; j++)
            e.row[SIDE * j + across] = s[FIRST][j];
    return reflector;
}

/* Where a position in the registers' square lies in the matrix. */
struct Corner {
    int start, shift, size; /* the first position in use, and what to add to one */
};

/* The second half, a thread a column: finds v and w, and from them the next x. */
__device__ void reflect(Reflector r, int head, double x_head, Exchange &e, Corner corner,
                        Scratch scratch) {
    int c = int(threadIdx.x), index = head + corner.shift;
    if (c < head || c >= CAPACITY)
        return;
    double y_head = tree_sum<SIDE>(e.parts[head]), p_head = y_head - r.off * e.row[head];
    double form = tree_sum<THREADS / WARP>(e.forms) - r.off * (y_head + p_head);
    double along = form * (r.beta * r.beta / 2);
    double v_head = x_head - r.off, w_head = r.beta * p_head - along * v_head;
    double v = c == head ? v_head : e.x[c];
    double w = r.beta * (tree_sum<SIDE>(e.parts[c]) - r.off * e.row[c]) - along * v;
    double x = e.row[c] - v_head * w - w_head * v;
    e.update[c] = {v, w};
    e.x[c] = c == head ? 0 : x;
    if (head > corner.start)
        scratch.gram[(index - 1) * corner.size + c + corner.shift] = v;
    if (c != head)
        return;
    scratch.diagonal[index] = x;
    if (head > corner.start) {
        scratch.off_diagonal[index - 1] = r.off;
        scratch.betas[index - 1] = r.beta;
    }
}

/* Registers need constant indices, so each band of SIDE steps has code of its own. The first step
 * has an x of zero, and only fetches the first row. */
template <int FIRST>
__device__ void reduce_from(double (&s)[HELD][HELD], Exchange &e, Corner corner, Scratch scratch) {
#pragma unroll 1
    for (int head = max(SIDE * FIRST, corner.start); head < SIDE * (FIRST + 1); head++) {
        __syncthreads();
        double x_head = e.x[head];
        Reflector reflector = sweep<FIRST>(s, head, e);
        __syncthreads();
        reflect(reflector, head, x_head, e, corner, scratch);
    }
    if constexpr (FIRST + 1 < HELD)
        reduce_from<FIRST + 1>(s, e, corner, scratch);
}

__global__ void __launch_bounds__(THREADS, 1) svd_reduce_in_registers(int count, Scratch scratch) {
    chain::await_previous();
    Exchange &e = *shared_memory<Exchange>();
    Corner corner = {max(CAPACITY - count, 0), count - CAPACITY, padded(count)};
    int thread = int(threadIdx.x);
    double s[HELD][HELD], scale = 1;
#pragma unroll
    for (int i = 0; i < HELD * HELD; i++) {
        int row = i / HELD * SIDE + thread / SIDE + corner.shift;
        int column = i % HELD * SIDE + thread % SIDE + corner.shift;
        s[i / HELD][i % HELD] =
            row >= 0 && column >= 0 ? scratch.gram[row * corner.size + column] : 0;
    }
    if (count <= CAPACITY) {
        double trace = trace_of(scratch.gram, count);
        scale = trace > 0 ? reciprocal(trace) : 0;
        *scratch.trace = trace;
    }
#pragma unroll
    for (int i = 0; i < HELD * HELD; i++)
        s[i / HELD][i % HELD] *= scale;
    if (thread < CAPACITY) {
        e.update[thread] = {};
        e.x[thread] = 0;
    }
    if (thread == 0)
        scratch.off_diagonal[count - 1] = 0;
    reduce_from<0>(s, e, corner, scratch);
}

/* ---- In the L2 ---- */

constexpr int L2_THREADS = 1024;

struct Vectors {
    double *v, *w, *next, *product;
};

/* By one warp: finds w from product = S v, and makes the `next` reflector from row j, whose beta it
 * returns. */
__device__ double next_reflector(int j, int count, double beta, Vectors r, Scratch scratch) {
    int lane = int(threadIdx.x);
    const double *row = &scratch.gram[int64_t(j) * padded(count)];
    double along = 0;
    for (int c = j + lane; c < count; c += WARP)
        along += r.product[c] * r.v[c];
    along = warp_sum(along) * (beta * beta / 2);
    double v_first = r.v[j], w_first = beta * r.product[j] - along * v_first, square = 0;
#pragma unroll 4
    for (int c = j + lane; c < count; c += WARP) {
        double w = beta * r.product[c] - along * r.v[c];
        double x = __ldcg(&row[c]) - v_first * w - w_first * r.v[c];
        r.w[c] = w;
        r.next[c] = x;
        square += c > j ? x * x : 0;
    }
    __syncwarp();
    Reflector reflector = reflector_for(r.next[j + 1], warp_sum(square));
    __syncwarp();
    if (lane == 0) {
        r.next[j + 1] -= reflector.off;
        scratch.diagonal[j] = r.next[j];
        scratch.off_diagonal[j] = reflector.off;
        scratch.betas[j] = reflector.beta;
    }
    return reflector.beta;
}

/* By one warp: updates a row from column `first` on, and returns its product with `next`. */
__device__ double update_row(double *line, int row, int first, int count, Vectors r) {
    constexpr int BATCH = 9; /* loads in flight: a whole row, up to k = 256 */
    double v = r.v[row], w = r.w[row], sum = 0;
    for (int start = first + int(threadIdx.x) % WARP; start < count; start += WARP * BATCH) {
        double entries[BATCH];
#pragma unroll
        for (int i = 0; i < BATCH; i++)
            entries[i] = start + WARP * i < count ? line[start + WARP * i] : 0;
#pragma unroll
        for (int i = 0, c = start; i < BATCH; i++, c += WARP)
            if (c < count) {
                line[c] = entries[i] -= v * r.w[c] + w * r.v[c];
                sum += entries[i] * r.next[c];
            }
    }
    return warp_sum(sum);
}

/* Leaves the last CAPACITY rows up to date. The last step is only there for its update. */
__global__ void __launch_bounds__(L2_THREADS, 1) svd_reduce_in_l2(int count, Scratch scratch) {
    chain::await_previous();
    int size = padded(count), thread = int(threadIdx.x), last = count - CAPACITY;
    double *shared = shared_memory<double>(), trace = trace_of(scratch.gram, count);
    Vectors r = {shared, &shared[size], &shared[int64_t(2) * size], &shared[int64_t(3) * size]};
    __syncthreads();
    for (int i = thread; i < count * size; i += L2_THREADS)
        scratch.gram[i] *= trace > 0 ? reciprocal(trace) : 0;
    for (int i = thread; i < size; i += L2_THREADS)
        r.v[i] = r.product[i] = 0;
    if (thread == 0)
        *scratch.trace = trace;

    double beta = 0;
    for (int j = 0; j <= last; j++) {
        __syncthreads();
        if (thread < WARP)
            beta = next_reflector(j, count, beta, r, scratch);
        __syncthreads();
        int first = j < last ? j + 1 : j;
        for (int row = first + thread / WARP; row < count; row += L2_THREADS / WARP) {
            double sum = update_row(&scratch.gram[int64_t(row) * size], row, first, count, r);
            if (thread % WARP == 0 && j < last) {
                r.product[row] = sum;
                scratch.gram[j * size + row] = r.next[row];
            }
        }
        r = {r.next, r.w, r.v, r.product};
    }
}

} // namespace

kz_status tridiagonalise(int count, Scratch scratch, const kz_context *context) {
    if (count > CAPACITY)
        KZ_TRY(launch(svd_reduce_in_l2,
                      {1, L2_THREADS, int64_t(4 * sizeof(double)) * padded(count)}, context, count,
                      scratch));
    return launch(svd_reduce_in_registers, {1, THREADS, sizeof(Exchange)}, context, count, scratch);
}

} // namespace svd

/* Householder reduction of the symmetric matrix S in `gram` to tridiagonal form.
 *
 * A reflector I - beta v v' turns S into S - v w' - w v'. That update waits for the next step,
 * which goes through the matrix anyway to multiply it by the next reflector. The last rows, which
 * in float32 are all of them up to k = 128, are reduced in the registers of one block. The team
 * shares any before those. The limit is latency: there are as many steps as rows. */
#ifndef KZOO_SVD_TRIDIAGONAL_CUH
#define KZOO_SVD_TRIDIAGONAL_CUH

#include "product.cuh"

namespace svd {

/* Entries of a matrix of norm 1 that are below this are below its rounding too. */
template <typename Real>
constexpr Real NEGLIGIBLE = sizeof(Real) == 4 ? Real(1e-9) : Real(1e-18);

template <typename Real>
struct alignas(2 * sizeof(Real)) Pair {
    Real x, y;
};

/* S is divided by its trace first. Reflector j's v is left in row j of S, past the diagonal. */
template <typename Real>
struct Tridiagonal {
    int pitch = plan().pitch;
    Real *matrix = static_cast<Real *>(buffers().gram);
    Real *diagonal = static_cast<Real *>(buffers().tridiagonal);
    Real *off_diagonal = diagonal + pitch, *betas = off_diagonal + pitch;
    Pair<Real> *exchange = reinterpret_cast<Pair<Real> *>(betas + pitch); /* [2, pitch] */
};

/* The reflector that turns x into a multiple of its first axis: v is x less `off` at its head. */
template <typename Real>
struct Reflector {
    Real off, beta;
};

template <typename Real>
__device__ Reflector<Real> reflector_for(Real head, Real square) {
    Real length = square * reciprocal_root(square);
    if (sizeof(Real) == 4) /* the hardware's root is two ulps off, which a reflector would keep */
        length += (square - length * length) * reciprocal_root(square) / 2;
    Real beta = reciprocal(square + fabs(head) * length);
    bool cleared = square < NEGLIGIBLE<Real> * NEGLIGIBLE<Real>;
    return {cleared ? 0 : -copysign(length, head), cleared ? 0 : beta};
}

/* ---- In registers ---- */

/* Threads form a square, and hold every SIDE-th row and column. A smaller matrix sits in the bottom
 * right corner. */
constexpr int SIDE = 16;

template <typename Real>
constexpr int HELD = sizeof(Real) == 4 ? 10 : 7;

template <typename Real>
constexpr int CAPACITY = SIDE * HELD<Real>;

template <typename Real>
struct alignas(16) Exchange {
    Pair<Real> update[CAPACITY<Real>]; /* v and w of the reflector before */
    Real x[CAPACITY<Real>];            /* what the current one is to clear */
    Real row[CAPACITY<Real>];          /* the first row of S that it changes */
    Real parts[CAPACITY<Real>]
              [SIDE + 16 / sizeof(Real)]; /* of S x, padded against bank conflicts */
    Real forms[THREADS / SIDE];           /* the parts of x'S x */
};

template <int COUNT, typename Real>
__device__ Real tree_sum(const Real *parts) {
    if constexpr (COUNT * sizeof(Real) == 16) {
        struct alignas(16) Loaded {
            Real at[COUNT];
        } t = *reinterpret_cast<const Loaded *>(parts);
        return COUNT == 2 ? t.at[0] + t.at[1]
                          : (t.at[0] + t.at[1]) + (t.at[COUNT - 2] + t.at[COUNT - 1]);
    } else {
        return tree_sum<COUNT / 2>(parts) + tree_sum<COUNT / 2>(&parts[COUNT / 2]);
    }
}

template <typename Real>
__device__ Real side_sum(Real value) {
    return simt::across_warp<SIDE>(value, [](Real a, Real b) { return a + b; });
}

/* The first half of a step: updates S from tile FIRST on, and multiplies it by x. Using x in place
 * of v, and mending the product later, takes the square root off the critical path. */
template <int FIRST, typename Real, int N>
__device__ Reflector<Real> sweep(Real (&s)[N][N], int head, Exchange<Real> &e) {
    int down = thread() / SIDE, across = thread() % SIDE;
    Real x[N], down_x[N], square = 0, form = 0, x_head = e.x[head];
    Pair<Real> columns[N], rows[N];
#pragma unroll
    for (int j = FIRST; j < N; j++) {
        x[j] = e.x[SIDE * j + across];
        columns[j] = e.update[SIDE * j + across];
        rows[j] = e.update[SIDE * j + down];
        down_x[j] = e.x[SIDE * j + down];
        square += x[j] * x[j];
    }
    Reflector<Real> reflector = reflector_for(x_head, side_sum(square));
#pragma unroll
    for (int i = FIRST; i < N; i++) {
        Real part = 0;
#pragma unroll
        for (int j = FIRST; j < N; j++) {
            s[i][j] = fma(-rows[i].y, columns[j].x, fma(-rows[i].x, columns[j].y, s[i][j]));
            part += s[i][j] * x[j];
        }
        form += part * down_x[i];
        e.parts[SIDE * i + down][across] = part;
    }
    form = side_sum(form);
    if (across == 0)
        e.forms[down] = form;
    if (down == head % SIDE)
#pragma unroll
        for (int j = FIRST; j < N; j++)
            e.row[SIDE * j + across] = s[FIRST][j];
    return reflector;
}

/* Where a position in the registers' square lies in the matrix. */
struct Corner {
    int start, shift; /* the first position in use, and what to add to one */
};

/* The second half, a thread a column: finds v and w, and from them the next x. */
template <typename Real>
__device__ void reflect(Reflector<Real> r, int head, Real x_head, Exchange<Real> &e, Corner corner,
                        const Tridiagonal<Real> &t) {
    int c = thread(), index = head + corner.shift;
    if (c < head || c >= CAPACITY<Real>)
        return;
    Real y_head = tree_sum<SIDE>(e.parts[head]), p_head = y_head - r.off * e.row[head];
    Real form = tree_sum<THREADS / SIDE>(e.forms) - r.off * (y_head + p_head);
    Real along = form * r.beta * (r.beta / 2);
    Real v_head = x_head - r.off, w_head = r.beta * p_head - along * v_head;
    Real v = c == head ? v_head : e.x[c];
    Real w = r.beta * (tree_sum<SIDE>(e.parts[c]) - r.off * e.row[c]) - along * v;
    Real x = e.row[c] - v_head * w - w_head * v;
    e.update[c] = {v, w};
    e.x[c] = c == head ? 0 : x;
    if (head > corner.start)
        t.matrix[(index - 1) * t.pitch + c + corner.shift] = v;
    if (c != head)
        return;
    t.diagonal[index] = x;
    if (head > corner.start) {
        t.off_diagonal[index - 1] = r.off;
        t.betas[index - 1] = r.beta;
    }
}

/* Registers need constant indices, so each band of SIDE steps has code of its own. The first step
 * has an x of zero, and only fetches the first row. */
template <int FIRST, typename Real, int N>
__device__ void reduce_from(Real (&s)[N][N], Exchange<Real> &e, Corner corner,
                            const Tridiagonal<Real> &t) {
#pragma unroll 1
    for (int head = max(SIDE * FIRST, corner.start); head < SIDE * (FIRST + 1); head++) {
        __syncthreads();
        Real x_head = e.x[head];
        Reflector<Real> reflector = sweep<FIRST>(s, head, e);
        __syncthreads();
        reflect(reflector, head, x_head, e, corner, t);
    }
    if constexpr (FIRST + 1 < N)
        reduce_from<FIRST + 1>(s, e, corner, t);
}

template <typename Real>
__device__ __noinline__ void reduce_in_registers(int count, Real scale) {
    constexpr int N = HELD<Real>;
    const Tridiagonal<Real> t;
    Exchange<Real> &e = *shared_memory<Exchange<Real>>();
    Corner corner = {max(CAPACITY<Real> - count, 0), count - CAPACITY<Real>};
    Real s[N][N];
#pragma unroll
    for (int i = 0; i < N * N; i++) {
        int row = i / N * SIDE + thread() / SIDE + corner.shift;
        int column = i % N * SIDE + thread() % SIDE + corner.shift;
        s[i / N][i % N] = row >= 0 && column >= 0 ? t.matrix[row * t.pitch + column] * scale : 0;
    }
    if (thread() < CAPACITY<Real>) {
        e.update[thread()] = {};
        e.x[thread()] = 0;
    }
    if (thread() == 0)
        t.off_diagonal[count - 1] = t.betas[count - 1] = 0;
    reduce_from<0>(s, e, corner, t);
}

/* ---- By the team ---- */

template <typename Real>
__device__ __forceinline__ Real sum_in_block(Real value) {
    return across_block(value, [](Real a, Real b) { return a + b; });
}

/* The rows are dealt out to the warps, and stay in shared memory if they fit. After each step, a
 * row's warp tells the team its product with the reflector, and its entry in the next column. Every
 * block then works out the next reflector for itself. The last step is only there for its update.
 */
template <typename Real>
__device__ __noinline__ void reduce_by_team(int count, Real scale) {
    const Tridiagonal<Real> t;
    int lane = simt::lane_index(), last = count - CAPACITY<Real>, size = team().size;
    int rank = team().rank, mine = (count - rank + size - 1) / size;
    Real *v = shared_memory<Real>(), *w = v + count, *next = w + count, *rows = next + count;
    bool on_chip =
        (3 + (count + size - 1) / size) * count * int(sizeof(Real)) <= plan().shared_bytes;
    int64_t row_step = on_chip ? count : int64_t(size) * t.pitch;
    rows = on_chip ? rows : &t.matrix[rank * t.pitch];
    for (int i = simt::warp_index(); i < mine; i += WARPS) {
        const Real *from = &t.matrix[(i * size + rank) * t.pitch];
        for (int c = lane; c < count; c += WARP)
            rows[i * row_step + c] = from[c] * scale;
        if (lane == 0)
            t.exchange[i * size + rank] = {0, rows[i * row_step]};
    }
    for (int c = thread(); c < count; c += THREADS)
        v[c] = 0;
    Real beta = 0;
    for (int j = 0; j <= last; j++) {
        sync_team();
        const Pair<Real> *told = &t.exchange[j % 2 * t.pitch];
        Real along = 0, square = 0, p_first = told[j].x, v_first = v[j];
#pragma unroll 3
        for (int c = j + thread(); c < count; c += THREADS) {
            Pair<Real> pair = told[c];
            w[c] = pair.x;
            next[c] = pair.y;
            along += pair.x * v[c];
        }
        along = sum_in_block(along) * beta * (beta / 2);
        Real w_first = beta * p_first - along * v_first;
        for (int c = j + thread(); c < count; c += THREADS) {
            w[c] = beta * w[c] - along * v[c];
            next[c] -= v_first * w[c] + w_first * v[c];
            square += c > j ? next[c] * next[c] : 0;
        }
        square = sum_in_block(square);
        Reflector<Real> r = reflector_for(next[j + 1], square);
        __syncthreads();
        if (thread() == 0) {
            next[j + 1] -= r.off;
            if (rank == 0 && j < last) {
                t.diagonal[j] = next[j];
                t.off_diagonal[j] = r.off;
                t.betas[j] = r.beta;
            }
        }
        __syncthreads();
        int first = j < last ? j + 1 : j;
        for (int i = (first - rank + size - 1) / size + simt::warp_index(); i < mine; i += WARPS) {
            int row = i * size + rank;
            Real *line = &rows[i * row_step], *to = j < last ? line : &t.matrix[row * t.pitch];
            Real v_row = v[row], w_row = w[row], sum = 0, leading = 0;
#pragma unroll 4
            for (int c = first + lane; c < count; c += WARP) {
                Real entry = line[c] - v_row * w[c] - w_row * v[c];
                to[c] = entry;
                sum += entry * next[c];
                leading = c == first ? entry : leading;
            }
            sum = simt::warp_sum(sum);
            if (lane == 0 && j < last) {
                t.exchange[(j + 1) % 2 * t.pitch + row] = {sum, leading};
                t.matrix[j * t.pitch + row] = next[row];
            }
        }
        beta = r.beta;
        Real *old = v;
        v = next;
        next = old;
    }
    sync_team();
}

/* Gives the trace. The result is complete after the team's next barrier, and only the first block
 * is busy until then. */
template <typename Real>
__device__ Real tridiagonalise(int count) {
    float trace = 0;
#pragma unroll 4
    for (int i = simt::lane_index(); i < count; i += WARP)
        trace += buffers().lengths[i];
    trace = simt::warp_sum(trace);
    Real scale = trace > 0 ? reciprocal(Real(trace)) : 0;
    if (count > CAPACITY<Real>)
        reduce_by_team(count, scale);
    if (team().rank == 0)
        reduce_in_registers(count, count > CAPACITY<Real> ? 1 : scale);
    return trace;
}

} // namespace svd

#endif

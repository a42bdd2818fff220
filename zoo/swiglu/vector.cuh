/* The kernels of the variant `vector`, for either pass. A Pass has the formula, in `element`, and
 * says in BACKWARD whether that takes dc and gives db. The plain form has a Pass of its own, and so
 * pays nothing for the clamped one.
 *
 * A warp takes one tile, and each of its threads issues all of its loads before it uses any, so
 * enough bytes are in flight to cover the latency of memory. Where the operands do not share an
 * alignment, a thread moves the same bytes in narrower accesses. */
#ifndef KZOO_SWIGLU_VECTOR_CUH
#define KZOO_SWIGLU_VECTOR_CUH

#include "../common/warp.cuh"
#include "arithmetic.cuh"
#include "packs.cuh"
#include "tiling.h"

namespace {

using simt::WARP;

/* More bytes a thread cost registers and so warps. */
constexpr int THREAD_BYTES = 16;

/* The forward pass leaves *db alone, and does not read dc. */
template <typename Pass, typename T, int N>
__device__ void compute(swiglu_form form, const pack<T, N> &a, const pack<T, N> &b,
                        const pack<T, N> &dc, pack<T, N> *out, pack<T, N> *db) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        float gate = float(a.element[i]), up = float(b.element[i]);
        if constexpr (Pass::BACKWARD)
            Pass::element(form, float(dc.element[i]), gate, up, &out->element[i], &db->element[i]);
        else
            Pass::element(form, gate, up, &out->element[i]);
    }
}

template <typename Pass, bool INTERLEAVED>
__device__ int step_of(int operand) {
    return swiglu_step(INTERLEAVED, Pass::BACKWARD ? SWIGLU_OPERANDS : SWIGLU_DC, operand);
}

/* Does PACKS packs of N elements, a warp's width apart from `column` on, but only those that lie
 * within [begin, end). Two interleaved packs of several elements are one access. */
template <typename Pass, typename T, int N, int PACKS, bool INTERLEAVED>
__device__ void apply(swiglu_form form, char *const (&base)[SWIGLU_OPERANDS], int column, int begin,
                      int end) {
    using P = pack<T, N>;
    using pair = pack<T, 2 * N>;
    constexpr bool PAIRED = INTERLEAVED && N > 1;
    unsigned offset = unsigned(column) * unsigned(sizeof(T));
    auto inside = [&](int p) {
        return column + p * WARP * N >= begin && column + p * WARP * N + N <= end;
    };
    auto at = [&](int operand, ptrdiff_t p) {
        int step = step_of<Pass, INTERLEAVED>(operand);
        unsigned bytes = offset * step;
        return reinterpret_cast<P *>(base[operand] + bytes) + p * WARP * step;
    };
    P a[PACKS], b[PACKS], dc[PACKS];
    pair both[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; p++)
        if (inside(p)) {
            if constexpr (PAIRED) {
                load(&both[p], reinterpret_cast<pair *>(at(SWIGLU_A, p)));
            } else {
                load(&a[p], at(SWIGLU_A, p));
                load(&b[p], at(SWIGLU_B, p));
            }
            if constexpr (Pass::BACKWARD)
                load(&dc[p], at(SWIGLU_DC, p));
        }
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
        if (!inside(p))
            continue;
        P out, db;
        if constexpr (PAIRED)
            unzip(both[p].element, &a[p], &b[p]);
        compute<Pass>(form, a[p], b[p], dc[p], &out, &db);
        if constexpr (PAIRED && Pass::BACKWARD) {
            both[p] = zip(out, db);
            store(reinterpret_cast<pair *>(at(SWIGLU_OUT, p)), &both[p]);
        } else {
            store(at(SWIGLU_OUT, p), &out);
            if constexpr (Pass::BACKWARD)
                store(at(SWIGLU_DB, p), &db);
        }
    }
}

/* A block lies within one row, so its pointers are the same for all of its threads, and finding
 * them takes no division. Interleaved matrices have tiles that start with the row. */
template <typename Pass, typename T, int N, bool INTERLEAVED>
__global__ void swiglu_vector(swiglu_operands m) {
    constexpr int SIZE = sizeof(T), PACKS = THREAD_BYTES / (N * SIZE), TILE = WARP * N * PACKS;
    int64_t row = blockIdx.z * gridDim.y + blockIdx.y;
    if (row >= m.rows)
        return;
    int span = int(blockDim.y) * TILE;
    int64_t first = int64_t(blockIdx.x) * span;
    if constexpr (!INTERLEAVED)
        first += swiglu_first_column(m.data[SWIGLU_OUT] + row * m.stride[SWIGLU_OUT] * SIZE, SIZE);
    char *base[SWIGLU_OPERANDS];
#pragma unroll
    for (int i = 0; i < SWIGLU_OPERANDS; i++)
        base[i] = m.data[i] + (row * m.stride[i] + first * step_of<Pass, INTERLEAVED>(i)) * SIZE;

    /* From here on, columns count from `first`. */
    int begin = int(kz_max(-first, 0)), end = int(kz_min(m.cols - first, span));
    int lane = int(threadIdx.x), tile = int(threadIdx.y) * TILE;
    apply<Pass, T, N, PACKS, INTERLEAVED>(m.form, base, tile + lane * N, begin, end);

    /* At a row's ends, N lanes take what comes before the first pack, and N what follows the last.
     */
    if (N > 1 && (begin | end) % N != 0 && tile == 0) {
        int head_end = (begin + N - 1) / N * N, tail = max(end / N * N, head_end);
        apply<Pass, T, 1, 1, INTERLEAVED>(m.form, base, lane < N ? begin + lane : tail + lane - N,
                                          begin, lane < N ? min(head_end, end) : end);
    }
}

/* Matrices that are one aligned run of whole packs need none of that, which saves 0.2 us. */
template <typename Pass, typename T, bool STREAMS, typename P = pack<T, THREAD_BYTES / sizeof(T)>>
__global__ void swiglu_dense(const P *as, const P *bs, P *outs, const P *dcs, P *dbs,
                             unsigned count, unsigned first_streaming_block, swiglu_form form) {
    unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
    if (at >= count)
        return;
    P a, b, dc, out, db;
    if (STREAMS && blockIdx.x >= first_streaming_block) {
        load_once(&a, as + at);
        load_once(&b, bs + at);
    } else {
        load(&a, as + at);
        load(&b, bs + at);
    }
    if constexpr (Pass::BACKWARD)
        load(&dc, dcs + at);
    compute<Pass>(form, a, b, dc, &out, &db);
    store(outs + at, &out);
    if constexpr (Pass::BACKWARD)
        store(dbs + at, &db);
}

enum { BLOCK };
const kz_knob knobs[] = {{"block", 256, 32, 1024, 32, "threads a block"}, {}};

/* A row's tiles are shared evenly among its blocks. */
inline void launch_tiles(void (*kernel)(swiglu_operands), const swiglu_operands &m, int64_t tiles,
                         const kz_context *context) {
    constexpr int64_t MOST_DOWN = 65535;
    int64_t across = kz_divide_up(tiles, context->knobs[BLOCK] / WARP);
    int64_t layers = kz_divide_up(m.rows, MOST_DOWN);
    dim3 grid(across, kz_divide_up(m.rows, layers), layers);
    dim3 block(WARP, kz_divide_up(tiles, across));
    kernel<<<grid, block, 0, kz_stream(context)>>>(m);
}

template <typename Pass, typename T, int ACCESS = THREAD_BYTES>
void launch(const swiglu_operands &m, const kz_context *context) {
    if constexpr (ACCESS > sizeof(T))
        if (swiglu_access_bytes(&m) < ACCESS)
            return launch<Pass, T, ACCESS / 2>(m, context);
    launch_tiles(swiglu_vector<Pass, T, ACCESS / sizeof(T), false>, m,
                 swiglu_tiles_per_row(&m, WARP * (THREAD_BYTES / sizeof(T))), context);
}

template <typename Pass, typename T>
void launch_interleaved(const swiglu_operands &m, const kz_context *context) {
    constexpr int COLUMNS = THREAD_BYTES / sizeof(T), N = COLUMNS / 2;
    launch_tiles(swiglu_is_aligned(&m, N) ? swiglu_vector<Pass, T, N, true>
                                          : swiglu_vector<Pass, T, 1, true>,
                 m, kz_divide_up(m.cols, int64_t(WARP) * COLUMNS), context);
}

template <typename Pass, typename T>
void launch_dense(const swiglu_operands &m, const kz_context *context) {
    using P = pack<T, THREAD_BYTES / sizeof(T)>;
    auto packs = [&](int operand) { return reinterpret_cast<P *>(m.data[operand]); };
    int64_t bytes = m.cols * int64_t(sizeof(T)), block = context->knobs[BLOCK];
    auto blocks_for = [&](int64_t part) {
        return unsigned(kz_divide_up(part / THREAD_BYTES, block));
    };
    int64_t streamed = Pass::BACKWARD ? 0 : streamed_bytes(bytes);
    auto kernel = streamed ? swiglu_dense<Pass, T, !Pass::BACKWARD> : swiglu_dense<Pass, T, false>;
    kernel<<<blocks_for(bytes), block, 0, kz_stream(context)>>>(
        packs(SWIGLU_A), packs(SWIGLU_B), packs(SWIGLU_OUT), packs(SWIGLU_DC), packs(SWIGLU_DB),
        unsigned(bytes / THREAD_BYTES), blocks_for(bytes - streamed), m.form);
}

template <typename Pass, typename T>
void launch_split(const swiglu_operands &m, const kz_context *context) {
    if (swiglu_is_dense(&m))
        launch_dense<Pass, T>(m, context);
    else
        launch<Pass, T>(m, context);
}

template <typename Plain, typename Clamped>
kz_status launch_vector(swiglu_operands operands, const kz_context *context) {
    if (operands.rows == 0 || operands.cols == 0)
        return KZ_OK;
    swiglu_flatten(&operands);
    return with_storage(operands.type, [&](auto element) {
        using T = decltype(element);
        if (operands.interleaved)
            launch_interleaved<Clamped, T>(operands, context);
        else if (swiglu_is_plain(operands.form))
            launch_split<Plain, T>(operands, context);
        else
            launch_split<Clamped, T>(operands, context);
    });
}

} // namespace

#endif

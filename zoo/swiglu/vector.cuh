/* The kernels of the variant `vector`, for either pass. A Pass has the formula, in `element`, and
 * says in BACKWARD whether that takes dc and gives db.
 *
 * A warp takes one tile, and each of its threads issues all of its loads before it uses any, so
 * enough bytes are in flight to cover the latency of memory. Where the operands do not share an
 * alignment, a thread moves the same bytes in narrower accesses. */
#ifndef KZOO_SWIGLU_VECTOR_CUH
#define KZOO_SWIGLU_VECTOR_CUH

#include "../common/warp.cuh"
#include "storage.cuh"
#include "tiling.h"

namespace {

using simt::WARP;

/* More bytes a thread cost registers and so warps. */
constexpr int THREAD_BYTES = 16;

template <typename T, int N>
struct alignas(N * sizeof(T)) pack {
    T element[N];
};

/* The 16-bit types have copy constructors, which would move a pack element by element. */
template <int BYTES>
struct alignas(BYTES) raw {
    unsigned word[BYTES / 4];
};

template <>
struct raw<2> {
    unsigned short word;
};

template <typename P>
__device__ void load(P *registers, const P *memory) {
    raw<sizeof(P)> bits = *reinterpret_cast<const raw<sizeof(P)> *>(memory);
    memcpy(static_cast<void *>(registers), &bits, sizeof bits);
}

template <typename P>
__device__ void store(P *memory, const P *registers) {
    raw<sizeof(P)> bits;
    memcpy(&bits, registers, sizeof bits);
    *reinterpret_cast<raw<sizeof(P)> *>(memory) = bits;
}

/* For 16 bytes that the caches should be the first to give up. */
template <typename P>
__device__ void load_once(P *registers, const P *memory) {
    uint4 bits;
    asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                 : "l"(memory));
    memcpy(static_cast<void *>(registers), &bits, sizeof bits);
}

/* Both instructions flush subnormals, which the bound's underflow term admits. */
__device__ inline float exponential(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.44269504F));
    return y;
}

__device__ inline float reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

/* The forward pass leaves *db alone, and does not read dc. */
template <typename Pass, typename T, int N>
__device__ void compute(const pack<T, N> &a, const pack<T, N> &b, const pack<T, N> &dc,
                        pack<T, N> *out, pack<T, N> *db) {
#pragma unroll
    for (int i = 0; i < N; i++) {
        float gate = float(a.element[i]), up = float(b.element[i]);
        if constexpr (Pass::BACKWARD)
            Pass::element(float(dc.element[i]), gate, up, &out->element[i], &db->element[i]);
        else
            Pass::element(gate, up, &out->element[i]);
    }
}

/* Does PACKS packs of N elements, a warp's width apart from `column` on, but only those that lie
 * within [begin, end). */
template <typename Pass, typename T, int N, int PACKS>
__device__ void apply(char *const (&base)[SWIGLU_OPERANDS], int column, int begin, int end) {
    using P = pack<T, N>;
    unsigned offset = unsigned(column) * unsigned(sizeof(T));
    auto inside = [&](int p) {
        return column + p * WARP * N >= begin && column + p * WARP * N + N <= end;
    };
    auto at = [&](int operand, ptrdiff_t p) {
        return reinterpret_cast<P *>(base[operand] + offset) + p * WARP;
    };
    P a[PACKS], b[PACKS], dc[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; p++)
        if (inside(p)) {
            load(&a[p], at(SWIGLU_A, p));
            load(&b[p], at(SWIGLU_B, p));
            if constexpr (Pass::BACKWARD)
                load(&dc[p], at(SWIGLU_DC, p));
        }
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
        if (!inside(p))
            continue;
        P out, db;
        compute<Pass>(a[p], b[p], dc[p], &out, &db);
        store(at(SWIGLU_OUT, p), &out);
        if constexpr (Pass::BACKWARD)
            store(at(SWIGLU_DB, p), &db);
    }
}

/* A block lies within one row, so its pointers are the same for all of its threads, and finding
 * them takes no division. */
template <typename Pass, typename T, int N>
__global__ void swiglu_vector(swiglu_operands m) {
    constexpr int SIZE = sizeof(T), PACKS = THREAD_BYTES / (N * SIZE), TILE = WARP * N * PACKS;
    int64_t row = blockIdx.z * gridDim.y + blockIdx.y;
    if (row >= m.rows)
        return;
    int span = int(blockDim.y) * TILE;
    int64_t first =
        int64_t(blockIdx.x) * span +
        swiglu_first_column(m.data[SWIGLU_OUT] + row * m.stride[SWIGLU_OUT] * SIZE, SIZE);
    char *base[SWIGLU_OPERANDS];
#pragma unroll
    for (int i = 0; i < SWIGLU_OPERANDS; i++)
        base[i] = m.data[i] + (row * m.stride[i] + first) * SIZE;

    /* From here on, columns count from `first`. */
    int begin = int(kz_max(-first, 0)), end = int(kz_min(m.cols - first, span));
    int lane = int(threadIdx.x), tile = int(threadIdx.y) * TILE;
    apply<Pass, T, N, PACKS>(base, tile + lane * N, begin, end);

    /* At a row's ends, N lanes take what comes before the first pack, and N what follows the last.
     */
    if (N > 1 && (begin | end) % N != 0 && tile == 0) {
        int head_end = (begin + N - 1) / N * N, tail = max(end / N * N, head_end);
        apply<Pass, T, 1, 1>(base, lane < N ? begin + lane : tail + lane - N, begin,
                             lane < N ? min(head_end, end) : end);
    }
}

/* Matrices that are one aligned run of whole packs need none of that, which saves 0.2 us. */
template <typename Pass, typename T, bool STREAMS, typename P = pack<T, THREAD_BYTES / sizeof(T)>>
__global__ void swiglu_dense(const P *as, const P *bs, P *outs, const P *dcs, P *dbs,
                             unsigned count, unsigned first_streaming_block) {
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
    compute<Pass>(a, b, dc, &out, &db);
    store(outs + at, &out);
    if constexpr (Pass::BACKWARD)
        store(dbs + at, &db);
}

enum { BLOCK };
const kz_knob knobs[] = {{"block", 256, 32, 1024, 32, "threads a block"}, {}};

template <typename Pass, typename T, int ACCESS = THREAD_BYTES>
void launch(const swiglu_operands &m, const kz_context *context) {
    if constexpr (ACCESS > sizeof(T))
        if (swiglu_access_bytes(&m) < ACCESS)
            return launch<Pass, T, ACCESS / 2>(m, context);
    /* A row's tiles are shared evenly among its blocks. */
    constexpr int64_t MOST_DOWN = 65535;
    int64_t tiles = swiglu_tiles_per_row(&m, WARP * (THREAD_BYTES / sizeof(T)));
    int64_t across = kz_divide_up(tiles, context->knobs[BLOCK] / WARP);
    int64_t layers = kz_divide_up(m.rows, MOST_DOWN);
    dim3 grid(across, kz_divide_up(m.rows, layers), layers);
    dim3 block(WARP, kz_divide_up(tiles, across));
    swiglu_vector<Pass, T, ACCESS / sizeof(T)><<<grid, block, 0, kz_stream(context)>>>(m);
}

/* The end of the output can stay in L2, if the inputs beside it are streamed and so do not push it
 * out. Streaming any more, or beside a small output, or in place, costs up to 3%. */
inline int64_t streamed_bytes(int64_t output_bytes) {
    int device = 0, cache = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, device);
    return output_bytes > cache / 5 ? kz_min(output_bytes, cache / 3) : 0;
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
        unsigned(bytes / THREAD_BYTES), blocks_for(bytes - streamed));
}

template <typename Pass>
kz_status launch_vector(swiglu_operands operands, const kz_context *context) {
    if (operands.rows == 0 || operands.cols == 0)
        return KZ_OK;
    swiglu_flatten(&operands);
    return with_storage(operands.type, [&](auto element) {
        if (swiglu_is_dense(&operands))
            launch_dense<Pass, decltype(element)>(operands, context);
        else
            launch<Pass, decltype(element)>(operands, context);
    });
}

} // namespace

#endif

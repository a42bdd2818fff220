/* 16 bytes an access, over the whole matrix rather than row by row.
 *
 * A warp takes one tile, and each of its threads issues all of its loads before it uses any, so
 * enough bytes are in flight to cover the latency of memory. Where the operands do not share an
 * alignment, a thread moves the same bytes in narrower accesses. The exponential and the reciprocal
 * are single instructions, which leaves the bandwidth of memory as the only limit. */
#include "storage.cuh"
#include "tiling.h"

namespace {

/* More bytes a thread cost registers and so warps, and streaming hints lose 3% or more. */
constexpr int WARP = 32, THREAD_BYTES = 16;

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

/* Both instructions flush subnormals, which the bound's underflow term admits. */
__device__ float exponential(float x) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * 1.44269504F));
    return y;
}

__device__ float reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

/* From e^-|a|, neither s nor 1 - s cancels, and nothing overflows. */
template <typename T>
__device__ void gradients(float dc, float a, float b, T *da, T *db) {
    float e = exponential(-fabsf(a)), large = reciprocal(1 + e), small = e * large;
    float s = a < 0 ? small : large, rest = a < 0 ? large : small;
    *da = T(dc * b * (s * fmaf(a, rest, 1)));
    *db = T(dc * (a * s));
}

/* Does those of PACKS packs, a warp's width apart, for which inside(pack) holds. */
template <bool BACKWARD, typename T, int N, int PACKS, typename Inside>
__device__ void apply(T *const (&start)[SWIGLU_OPERANDS], int shift, Inside inside) {
    using P = pack<T, N>;
    auto at = [&](int operand, ptrdiff_t p) {
        return reinterpret_cast<P *>(start[operand] + shift) + p * WARP;
    };
    P a[PACKS], b[PACKS], dc[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; p++)
        if (inside(p)) {
            load(&a[p], at(SWIGLU_A, p));
            load(&b[p], at(SWIGLU_B, p));
            if constexpr (BACKWARD)
                load(&dc[p], at(SWIGLU_DC, p));
        }
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
        if (!inside(p))
            continue;
        P out, db;
#pragma unroll
        for (int i = 0; i < N; i++) {
            float gate = float(a[p].element[i]), up = float(b[p].element[i]);
            if constexpr (BACKWARD)
                gradients(float(dc[p].element[i]), gate, up, &out.element[i], &db.element[i]);
            else
                out.element[i] = T(gate * reciprocal(1 + exponential(-gate)) * up);
        }
        store(at(SWIGLU_OUT, p), &out);
        if constexpr (BACKWARD)
            store(at(SWIGLU_DB, p), &db);
    }
}

/* A block is lanes by tiles by rows, so that finding a tile takes no division. */
template <bool BACKWARD, typename T, int N, int MODE>
__global__ void __launch_bounds__(1024, MODE & 1 ? 2 : 1) swiglu_vector(swiglu_operands m) {
    constexpr int PACKS = THREAD_BYTES / sizeof(pack<T, N>), TILE = WARP * N * PACKS;
    int64_t row = int64_t(blockIdx.z * gridDim.y + blockIdx.y) * blockDim.z + threadIdx.z;
    if (row >= m.rows)
        return;
    const T *output_row = reinterpret_cast<T *>(m.data[SWIGLU_OUT]) + row * m.stride[SWIGLU_OUT];
    int64_t tile_column = int64_t(blockIdx.x) * int(blockDim.y * TILE) +
                          (swiglu_first_column(output_row, sizeof(T)) + int(threadIdx.y * TILE));
    int own = int(threadIdx.x) * N;
    T *start[SWIGLU_OPERANDS];
#pragma unroll
    for (int i = 0; i < SWIGLU_OPERANDS; i++)
        start[i] = reinterpret_cast<T *>(m.data[i]) + row * m.stride[i] + tile_column + own;

    auto always = [](int) { return true; };
    if (!(MODE & 2) && tile_column >= 0 && tile_column + TILE <= m.cols) {
        apply<BACKWARD, T, N, PACKS>(start, 0, always);
        return;
    }

    /* The tile hangs over an end of its row. Whole packs go as before. */
    int begin = int(kz_max(-tile_column, 0)), end = int(kz_min(m.cols - tile_column, TILE));
    apply<BACKWARD, T, N, PACKS>(start, 0, [&](int p) {
        return own + p * WARP * N >= begin && own + p * WARP * N + N <= end;
    });
    /* The first N lanes then take the elements before the first pack, and the next N those after.
     */
    if constexpr (N > 1) {
        int first_pack = (begin + N - 1) / N * N, lane = int(threadIdx.x);
        int element = lane < N ? begin + lane : max(end / N * N, first_pack) + lane - N;
        if (element < (lane < N ? min(first_pack, end) : end))
            apply<BACKWARD, T, 1, 1>(start, element - own, always);
    }
}

enum { BLOCK };
const kz_knob knobs[] = {
    {"block", 128, 32, 1024, 32, "threads a block"}, {"mode", 0, 0, 3, 1, ""}, {}};

template <bool BACKWARD, typename T, int ACCESS = THREAD_BYTES>
void launch(const swiglu_operands &m, const kz_context *context) {
    if constexpr (ACCESS > sizeof(T))
        if (swiglu_access_bytes(&m) < ACCESS)
            return launch<BACKWARD, T, ACCESS / 2>(m, context);
    /* A row's tiles are shared evenly among its blocks, and narrow rows share a block. */
    constexpr int64_t MOST_DOWN = 65535;
    int64_t warps = context->knobs[BLOCK] / WARP;
    int64_t per_row = swiglu_tiles_per_row(&m, WARP * (THREAD_BYTES / sizeof(T)));
    int64_t across = kz_divide_up(per_row, warps), tiles = kz_divide_up(per_row, across);
    int64_t rows = kz_min(warps / tiles, m.rows), down = kz_divide_up(m.rows, rows);
    int64_t layers = kz_divide_up(down, MOST_DOWN);
    dim3 grid(across, kz_divide_up(down, layers), layers), block(WARP, tiles, rows);
    void (*modes[])(swiglu_operands) = {swiglu_vector<BACKWARD, T, ACCESS / sizeof(T), 0>,
                                        swiglu_vector<BACKWARD, T, ACCESS / sizeof(T), 1>,
                                        swiglu_vector<BACKWARD, T, ACCESS / sizeof(T), 2>,
                                        swiglu_vector<BACKWARD, T, ACCESS / sizeof(T), 3>};
    modes[context->knobs[1]]<<<grid, block, 0, kz_stream(context)>>>(m);
}

template <bool BACKWARD>
kz_status run(swiglu_operands operands, const kz_context *context) {
    if (operands.rows == 0 || operands.cols == 0)
        return KZ_OK;
    swiglu_flatten(&operands);
    return with_storage(operands.type, [&](auto element) {
        launch<BACKWARD, decltype(element)>(operands, context);
    });
}

kz_status forward(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return run<false>(swiglu_forward_operands(args), context);
}

kz_status backward(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return run<true>(swiglu_backward_operands(args), context);
}

const char idea[] = "16-byte accesses over the whole matrix";

} // namespace

KZ_VARIANT(swiglu_fwd, vector, .role = KZ_TUNED, .idea = idea, .run = forward, .knobs = knobs,
           .deterministic = true);
KZ_VARIANT(swiglu_bwd, vector, .role = KZ_TUNED, .idea = idea, .run = backward, .knobs = knobs,
           .deterministic = true);

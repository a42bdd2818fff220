/* 16 bytes an access, over the whole matrix rather than row by row.
 *
 * A warp takes one tile, and each of its threads issues all of its loads before it uses any, so
 * enough bytes are in flight to cover the latency of memory. Where the operands do not share an
 * alignment, a thread moves the same bytes in narrower accesses. The exponential and the reciprocal
 * are single instructions, which leaves the bandwidth of memory as the only limit. */
#include "storage.cuh"
#include "tiling.h"

namespace {

constexpr int WARP = 32;

template <typename T, int N>
struct alignas(N * sizeof(T)) pack {
    T element[N];
};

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

template <int BYTES> struct word;
template <> struct word<16> { using type = uint4; };
template <> struct word<8> { using type = uint2; };
template <> struct word<4> { using type = unsigned; };
template <> struct word<2> { using type = unsigned short; };

template <int HINT, typename P>
__device__ P load(const P *p) {
    using W = typename word<sizeof(P)>::type;
    W w;
    if constexpr (HINT == 1 || HINT == 2) w = __ldcs(reinterpret_cast<const W *>(p));
    else if constexpr (HINT == 3) w = __ldcg(reinterpret_cast<const W *>(p));
    else w = *reinterpret_cast<const W *>(p);
    P r;
    memcpy(&r, &w, sizeof r);
    return r;
}
template <int HINT, typename P>
__device__ void store(P *p, P v) {
    using W = typename word<sizeof(P)>::type;
    W w;
    memcpy(&w, &v, sizeof w);
    if constexpr (HINT == 2 || HINT == 4) __stcs(reinterpret_cast<W *>(p), w);
    else *reinterpret_cast<W *>(p) = w;
}

/* Does PACKS packs of N elements, a warp's width apart, starting at `at`. */
template <bool BACKWARD, typename T, int N, int PACKS, int HINT>
__device__ void apply(T *const (&at)[SWIGLU_OPERANDS], int shift) {
    using P = pack<T, N>;
    auto address = [&](int operand, int p) {
        return reinterpret_cast<P *>(at[operand] + shift) + p * WARP;
    };
    P a[PACKS], b[PACKS], dc[PACKS];
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
        a[p] = load<HINT>(address(SWIGLU_A, p));
        b[p] = load<HINT>(address(SWIGLU_B, p));
        if constexpr (BACKWARD)
            dc[p] = load<HINT>(address(SWIGLU_DC, p));
    }
#pragma unroll
    for (int p = 0; p < PACKS; p++) {
        P out, db;
#pragma unroll
        for (int i = 0; i < N; i++) {
            float gate = float(a[p].element[i]), up = float(b[p].element[i]);
            if constexpr (BACKWARD) {
                /* From e^-|a|, neither s nor 1 - s cancels, and nothing overflows. */
                float e = exponential(-fabsf(gate)), large = reciprocal(1 + e), small = e * large;
                float s = gate < 0 ? small : large, rest = gate < 0 ? large : small;
                float incoming = float(dc[p].element[i]);
                out.element[i] = T(incoming * up * (s * fmaf(gate, rest, 1)));
                db.element[i] = T(incoming * (gate * s));
            } else {
                out.element[i] = T(gate * reciprocal(1 + exponential(-gate)) * up);
            }
        }
        store<HINT>(address(SWIGLU_OUT, p), out);
        if constexpr (BACKWARD)
            store<HINT>(address(SWIGLU_DB, p), db);
    }
}

template <bool BACKWARD, typename T, int N, int PACKS, int HINT>
__global__ void swiglu_vector(swiglu_operands m) {
    constexpr int TILE = WARP * N * PACKS;
    int64_t row = int64_t(blockIdx.z * gridDim.y + blockIdx.y) * blockDim.z + threadIdx.z;
    if (row >= m.rows)
        return;
    const T *output_row = reinterpret_cast<T *>(m.data[SWIGLU_OUT]) + row * m.stride[SWIGLU_OUT];
    int64_t column = int64_t(blockIdx.x) * (blockDim.y * TILE) +
                     int(swiglu_first_column(output_row, sizeof(T)) + threadIdx.y * TILE + threadIdx.x * N);
    T *at[SWIGLU_OPERANDS];
#pragma unroll
    for (int i = 0; i < SWIGLU_OPERANDS; i++)
        at[i] = reinterpret_cast<T *>(m.data[i]) + row * m.stride[i] + column;

    if (column >= 0 && column + (PACKS - 1) * WARP * N + N <= m.cols) {
        apply<BACKWARD, T, N, PACKS, HINT>(at, 0);
        return;
    }
#pragma unroll 1
    for (int shift = 0; shift < TILE; shift += WARP * N) {
        int64_t first = column + shift;
        if (first >= 0 && first + N <= m.cols)
            apply<BACKWARD, T, N, 1, HINT>(at, shift);
        else if (first + N > 0 && first < m.cols)
#pragma unroll 1
            for (int i = 0; i < N; i++)
                if (first + i >= 0 && first + i < m.cols)
                    apply<BACKWARD, T, 1, 1, HINT>(at, shift + i);
    }
}

enum { BLOCK, BYTES, HINTS };
const kz_knob knobs[] = {{"block", 256, 32, 1024, 32, "threads a block"},
                         {"bytes", 16, 16, 32, 16, "bytes a thread"},
                         {"hint", 0, 0, 4, 1, "cache hint"},
                         {}};

template <bool BACKWARD, typename T, int ACCESS, int THREAD_BYTES, int HINT>
void launch3(const swiglu_operands &m, const kz_context *context) {
    constexpr int N = ACCESS / sizeof(T), PACKS = THREAD_BYTES / ACCESS;
    int64_t warps = context->knobs[BLOCK] / WARP, per_row = swiglu_tiles_per_row(&m, WARP * N * PACKS);
    int64_t across = kz_divide_up(per_row, warps), tiles = kz_divide_up(per_row, across);
    int64_t rows = kz_min(warps / tiles, m.rows), down = kz_divide_up(m.rows, rows);
    int64_t layers = kz_divide_up(down, 65535);
    swiglu_vector<BACKWARD, T, N, PACKS, HINT><<<dim3(across, kz_divide_up(down, layers), layers), dim3(WARP, tiles, rows), 0, kz_stream(context)>>>(m);
}
template <bool BACKWARD, typename T, int ACCESS, int THREAD_BYTES>
void launch2(const swiglu_operands &m, const kz_context *context) {
    switch (context->knobs[HINTS]) {
    case 0: return launch3<BACKWARD, T, ACCESS, THREAD_BYTES, 0>(m, context);
    case 1: return launch3<BACKWARD, T, ACCESS, THREAD_BYTES, 1>(m, context);
    case 2: return launch3<BACKWARD, T, ACCESS, THREAD_BYTES, 2>(m, context);
    case 3: return launch3<BACKWARD, T, ACCESS, THREAD_BYTES, 3>(m, context);
    default: return launch3<BACKWARD, T, ACCESS, THREAD_BYTES, 4>(m, context);
    }
}
template <bool BACKWARD, typename T, int ACCESS = 16>
void launch(const swiglu_operands &m, const kz_context *context) {
    if constexpr (ACCESS > sizeof(T))
        if (swiglu_access_bytes(&m) < ACCESS)
            return launch<BACKWARD, T, ACCESS / 2>(m, context);
    if (context->knobs[BYTES] == 16) launch2<BACKWARD, T, ACCESS, 16>(m, context);
    else launch2<BACKWARD, T, ACCESS, 32>(m, context);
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

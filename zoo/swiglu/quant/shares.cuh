/* A thread's share of a row in the variant `vector`: 8 columns, as 8 / N packs of N. It is loaded,
 * turned into 8 values of c, and stored as 8 codes.
 *
 * Clamps and interleaved inputs are branches that the whole grid takes alike. A kernel that is
 * PLAIN has no code for them, which saves a small launch 0.1 us. */
#ifndef KZOO_SWIGLU_SHARES_CUH
#define KZOO_SWIGLU_SHARES_CUH

#include "../../common/warp.cuh"
#include "../arithmetic.cuh"
#include "../packs.cuh"
#include "scaling.h"

#include <type_traits>

namespace {

using simt::WARP;

constexpr int SHARE = 8;

/* A column takes two packs: one of `a` and one of `b`, or two of an interleaved matrix in a row. */
struct quant_call {
    const char *first, *second;
    uint8_t *codes;
    int64_t first_pitch, second_pitch, codes_pitch; /* the bytes from row to row */
    unsigned rows, cols;                            /* a pack lies within `cols`, or outside it */
    unsigned first_streamed_row;                    /* see streamed_bytes */
    bool interleaved, clamps;
    swiglu_form form;
    swiglu_scaling scaling;
};

/* The packs lie `apart` columns from each other, so that those of neighbouring threads touch. */
struct place {
    unsigned row, column, apart;
    unsigned end; /* of the row's columns, or 0 past the last row */
};

template <typename T, int N>
struct share {
    pack<T, N> packs[SHARE / N][2];
};

struct values {
    float c[SHARE];
};

/* Columns past the end read as zeros, whose c is 0 in every form. */
template <typename T, int N, bool PLAIN>
__device__ share<T, N> load_share(const quant_call &call, place at) {
    using P = pack<T, N>;
    share<T, N> loaded = {};
    const char *first = call.first + at.row * call.first_pitch;
    const char *second = call.second + at.row * call.second_pitch;
    unsigned column_bytes = unsigned(sizeof(T)) << (!PLAIN && call.interleaved ? 1 : 0);
#pragma unroll
    for (int p = 0; p < SHARE / N; p++) {
        unsigned column = at.column + p * at.apart, offset = column * column_bytes;
        if (column >= at.end)
            continue;
        if (N > 1 && at.row >= call.first_streamed_row) {
            load_once(&loaded.packs[p][0], reinterpret_cast<const P *>(first + offset));
            load_once(&loaded.packs[p][1], reinterpret_cast<const P *>(second + offset));
        } else {
            load(&loaded.packs[p][0], reinterpret_cast<const P *>(first + offset));
            load(&loaded.packs[p][1], reinterpret_cast<const P *>(second + offset));
        }
    }
    return loaded;
}

/* A bf16 in the top of a word needs only a mask, where the toolkit's conversion moves it twice. */
template <typename T, int N>
__device__ float element_of(const pack<T, N> &p, int i) {
    if constexpr (std::is_same_v<T, __nv_bfloat16> && N > 1) {
        unsigned word;
        memcpy(&word, &p.element[i / 2 * 2], sizeof word);
        return __uint_as_float(i % 2 ? word & 0xFFFF0000 : word << 16);
    } else {
        return float(p.element[i]);
    }
}

/* Also raises *largest to the values' magnitudes. fmaxf leaves a NaN out. */
template <bool PLAIN, typename T, int N>
__device__ values compute(const quant_call &call, const share<T, N> &loaded, float *largest) {
    float a[SHARE], b[SHARE];
    auto widen = [&](int apart, int step) {
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            int gate = i % N * step, up = gate + apart;
            a[i] = element_of(loaded.packs[i / N][gate / N], gate % N);
            b[i] = element_of(loaded.packs[i / N][up / N], up % N);
        }
    };
    if (!PLAIN && N > 1 && call.interleaved)
        widen(1, 2);
    else
        widen(N, 1);
    if (!PLAIN && call.clamps) {
#pragma unroll
        for (int i = 0; i < SHARE; i++) {
            a[i] = gate_of(call.form, a[i]);
            b[i] = linear_of(call.form, b[i]);
        }
    }
    values v;
#pragma unroll
    for (int i = 0; i < SHARE; i++) {
        v.c[i] = swish(call.form, a[i]) * b[i];
        *largest = fmaxf(*largest, fabsf(v.c[i]));
    }
    return v;
}

/* The codes of two quotients, in the low 16 bits. */
__device__ inline unsigned encode(float low, float high) {
#if __CUDA_ARCH__ >= 890
    unsigned short codes;
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    return codes;
#else
    return kz_to_e4m3(kz_saturate(low, KZ_E4M3_MAX)) |
           unsigned(kz_to_e4m3(kz_saturate(high, KZ_E4M3_MAX))) << 8;
#endif
}

/* A finite scale is below 2^121, so its reciprocal is not flushed. */
template <int N>
__device__ void store_share(const quant_call &call, place at, const values &v, float scale) {
    float factor = reciprocal(scale);
    auto two = [&](int i) { return encode(v.c[i] * factor, v.c[i + 1] * factor); };
    uint2 words = {two(0) | two(2) << 16, two(4) | two(6) << 16};
    uint8_t *codes = call.codes + at.row * call.codes_pitch;
#pragma unroll
    for (int p = 0; p < SHARE / N; p++) {
        unsigned column = at.column + p * at.apart, word = p * N < 4 ? words.x : words.y;
        if (column >= at.end)
            continue;
        if constexpr (N == 8)
            *reinterpret_cast<uint2 *>(codes + column) = words;
        else if constexpr (N == 4)
            *reinterpret_cast<unsigned *>(codes + column) = word;
        else
            codes[column] = uint8_t(word >> p % 4 * 8);
    }
}

template <int LANES>
__device__ float largest_among(float largest) {
    return simt::across_warp<LANES>(largest, [](float x, float y) { return fmaxf(x, y); });
}

} // namespace

#endif

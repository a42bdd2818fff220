/* Runs of elements that a thread moves in one access. */
#ifndef KZOO_SWIGLU_PACKS_CUH
#define KZOO_SWIGLU_PACKS_CUH

#include "storage.cuh"

namespace {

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

/* For 16 or 8 bytes that the caches should be the first to give up. Fewer are loaded as usual. */
template <typename P>
__device__ void load_once(P *registers, const P *memory) {
    uint4 bits;
    if constexpr (sizeof(P) == 16)
        asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(bits.x), "=r"(bits.y), "=r"(bits.z), "=r"(bits.w)
                     : "l"(memory));
    else if constexpr (sizeof(P) == 8)
        asm volatile("ld.global.L1::no_allocate.v2.u32 {%0, %1}, [%2];"
                     : "=r"(bits.x), "=r"(bits.y)
                     : "l"(memory));
    if constexpr (sizeof(P) >= 8)
        memcpy(static_cast<void *>(registers), &bits, sizeof(P));
    else
        load(registers, memory);
}

/* The end of the output can stay in L2, if the inputs beside it are streamed and so do not push it
 * out. Streaming any more, or beside a small output, or in place, costs up to 3%. */
inline int64_t streamed_bytes(int64_t output_bytes) {
    int device = 0, cache = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&cache, cudaDevAttrL2CacheSize, device);
    return output_bytes > cache / 5 ? kz_min(output_bytes, cache / 3) : 0;
}

/* Parts 2 N interleaved elements into the even and the odd ones. */
template <typename T, int N>
__device__ void unzip(const T *both, pack<T, N> *even, pack<T, N> *odd) {
#pragma unroll
    for (ptrdiff_t i = 0; i < N; i++) {
        even->element[i] = both[2 * i];
        odd->element[i] = both[2 * i + 1];
    }
}

template <typename T, int N>
__device__ pack<T, 2 * N> zip(const pack<T, N> &even, const pack<T, N> &odd) {
    pack<T, 2 * N> both;
#pragma unroll
    for (int i = 0; i < N; i++) {
        both.element[2 * i] = even.element[i];
        both.element[2 * i + 1] = odd.element[i];
    }
    return both;
}

} // namespace

#endif

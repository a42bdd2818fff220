/* Hopper's asynchronous TF32 product, by a warpgroup of four warps. It exists on sm_90a only. */
#ifndef KZOO_SVD_WGMMA_CUH
#define KZOO_SVD_WGMMA_CUH

#include "device.cuh"

namespace svd {

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define SVD_HOPPER(...) asm volatile(__VA_ARGS__)
#else
#define SVD_HOPPER(...)
#endif

#define SVD_TILE(j) "+f"(c[j].x), "+f"(c[j].y), "+f"(c[j].z), "+f"(c[j].w)
#define SVD_TILES_48 SVD_TILE(0), SVD_TILE(1), SVD_TILE(2), SVD_TILE(3), SVD_TILE(4), SVD_TILE(5)
#define SVD_TILES_80 SVD_TILES_48, SVD_TILE(6), SVD_TILE(7), SVD_TILE(8), SVD_TILE(9)
#define SVD_TILES_144                                                                              \
    SVD_TILES_80, SVD_TILE(10), SVD_TILE(11), SVD_TILE(12), SVD_TILE(13), SVD_TILE(14),            \
        SVD_TILE(15), SVD_TILE(16), SVD_TILE(17)
#define SVD_SUMS_48                                                                                \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18, %19, "   \
    "%20, %21, %22, %23"
#define SVD_SUMS_80                                                                                \
    SVD_SUMS_48 ", %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38, %39"
#define SVD_SUMS_144                                                                               \
    SVD_SUMS_80                                                                                    \
    ", %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54, %55, %56, "      \
    "%57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70, %71"
#define SVD_PRODUCT(columns, operands)                                                             \
    SVD_HOPPER("wgmma.mma_async.sync.aligned.m64n" #columns                                        \
               "k8.f32.tf32.tf32 {" SVD_SUMS_##columns                                             \
               "}, " operands ", 1, 1, 1;" : SVD_TILES_##columns : "r"(a[0]),                      \
               "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor))

/* Starts C [16, 8 TILES] += A [16, 8] B [8, 8 TILES] in each warp, all with the same B.
 *
 * A lane holds A[group][member], and then the entries 8 rows on, 4 columns on, and both. Of tile j
 * it holds C[group][8 j + 2 member] with its right-hand neighbour, and the two 8 rows on. B lies in
 * shared memory as [2][8 TILES][4]: a column's terms come four at a time. */
template <int TILES>
__device__ void start_product(float4 (&c)[TILES], const unsigned (&a)[4], const float *b) {
    static_assert(TILES == 6 || TILES == 10 || TILES == 18);
    /* In units of 16 bytes: B's address, the way to its second four terms, and to its next tile. */
    [[maybe_unused]] uint64_t descriptor = (__cvta_generic_to_shared(b) & 0x3FFFF) >> 4 |
                                           uint64_t(8 * TILES) << 16 | uint64_t(8) << 32;
    if constexpr (TILES == 6) {
        SVD_PRODUCT(48, "{%24, %25, %26, %27}, %28");
    }
    if constexpr (TILES == 10) {
        SVD_PRODUCT(80, "{%40, %41, %42, %43}, %44");
    }
    if constexpr (TILES == 18) {
        SVD_PRODUCT(144, "{%72, %73, %74, %75}, %76");
    }
}

/* Goes between writing registers and starting the products that read them. */
__device__ inline void fence_registers() {
    SVD_HOPPER("wgmma.fence.sync.aligned;" :: : "memory");
}

/* Goes between writing shared memory and the barrier before the products that read it. */
__device__ inline void fence_shared_memory() {
    SVD_HOPPER("fence.proxy.async.shared::cta;" :: : "memory");
}

__device__ inline void commit_products() {
    SVD_HOPPER("wgmma.commit_group.sync.aligned;" :: : "memory");
}

__device__ inline void await_products() {
    SVD_HOPPER("wgmma.wait_group.sync.aligned 0;" :: : "memory");
}

/* The compiler does not know that the products are asynchronous. These keep it from moving a
 * register's writing or reading across a fence or a wait. */
__device__ inline void pin(unsigned &x) {
    SVD_HOPPER("" : "+r"(x)::"memory");
}

template <int TILES>
__device__ void pin(float4 (&c)[TILES]) {
#pragma unroll
    for (int j = 0; j < TILES; j++) {
        SVD_HOPPER("" : SVD_TILE(j)::"memory");
    }
}

} // namespace svd

#endif

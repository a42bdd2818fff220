/* The PTX instructions that the SVD's kernel uses, with stand-ins for the cards that lack them. */
#ifndef KZOO_SVD_INSTRUCTIONS_CUH
#define KZOO_SVD_INSTRUCTIONS_CUH

#include "../../../common/warp.cuh"

#include <cuda_fp16.h>

namespace svd {

using simt::ALL_LANES, simt::WARP;

template <typename T>
__device__ T *shared_memory() {
    extern __shared__ __align__(128) char dynamic_shared[];
    return reinterpret_cast<T *>(dynamic_shared);
}

__device__ inline unsigned shared_address(const void *pointer) {
    return unsigned(__cvta_generic_to_shared(pointer));
}

/* Tells the compiler where a pointer points, so that its accesses are cheaper, and cannot alias
 * shared memory. */
template <typename T>
__device__ T *global(T *pointer) {
    size_t address = 0;
    asm("cvta.to.global.u64 %0, %1;" : "=l"(address) : "l"(pointer));
    return static_cast<T *>(__cvta_global_to_generic(address));
}

__device__ inline void prefetch(const void *pointer) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(pointer));
}

/* For data that is read once, and should not push anything out of the cache. */
template <typename T>
__device__ T load_once(const T *pointer) {
    return __ldcs(pointer);
}

__device__ inline void count_and_release(unsigned *counter) {
    asm volatile("red.release.gpu.global.add.u32 [%0], 1;" ::"l"(counter) : "memory");
}

__device__ inline unsigned acquire(const unsigned *counter) {
    unsigned value = 0;
    asm volatile("ld.acquire.gpu.global.u32 %0, [%1];" : "=r"(value) : "l"(counter) : "memory");
    return value;
}

/* ---- Arithmetic ----
 * 1 / sqrt(x) and 1 / x for a normal x, to about an ulp. The library's versions put branches for
 * other x into chains that are all latency. Float64 takes the hardware's 20 bits, and one step of
 * third order. */

__device__ inline float reciprocal_root(float x) {
    float y = 0;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ inline float reciprocal(float x) {
    float y = 0;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ inline double reciprocal_root(double x) {
    double y = 0;
    asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    double error = fma(-x * y, y, 1.0);
    return fma(y * error, fma(0.375, error, 0.5), y);
}

__device__ inline double reciprocal(double x) {
    double y = 0;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(y) : "d"(x));
    double error = fma(-x, y, 1.0);
    return fma(y, fma(error, error, error), y);
}

/* Two float16, the first in the low half. */
__device__ inline unsigned pack_halves(float first, float second) {
    __half2_raw pair = __floats2half2_rn(first, second);
    return unsigned(pair.x) | unsigned(pair.y) << 16;
}

__device__ inline float widen_half(unsigned bits) {
    return __half2float(__ushort_as_half(static_cast<unsigned short>(bits)));
}

/* ---- A warp's products ---- */

/* Starts a copy of 16 bytes from global to shared memory. */
__device__ inline void copy_async(void *to, const void *from) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(to)), "l"(from));
#else
    *static_cast<int4 *>(to) = *static_cast<const int4 *>(from);
#endif
}

__device__ inline void close_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

/* Waits for all but this thread's last PENDING groups of copies. */
template <int PENDING>
__device__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

/* Loads four 8 x 8 matrices of 16-bit elements. Each lane names one row. */
template <bool TRANSPOSED>
__device__ void load_matrices(unsigned (&x)[4], const void *row) {
    if constexpr (TRANSPOSED)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(shared_address(row)));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x[0]), "=r"(x[1]), "=r"(x[2]), "=r"(x[3])
                     : "r"(shared_address(row)));
}

#define SVD_4(c, i) "+f"((c)[i]), "+f"((c)[(i) + 1]), "+f"((c)[(i) + 2]), "+f"((c)[(i) + 3])
#define SVD_8(c, i) SVD_4(c, i), SVD_4(c, (i) + 4)

/* C [16, 8] += A [16, 16] B [16, 8], in float16 with float32 sums. */
__device__ inline void multiply_add(float *c, const unsigned (&a)[4], unsigned b0, unsigned b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : SVD_4(c, 0)
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#else
    for (int half = 0; half < 2; half++)
        asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%6}, "
            "{%0, %1, %2, %3};"
            : SVD_4(c, 0)
            : "r"(a[2 * half]), "r"(a[2 * half + 1]), "r"(half ? b1 : b0));
#endif
}

/* These add to a patch C [32, 32] the product of A [32, 4 N] and the transpose of B [32, 4 N].
 * Lane 4 g + t holds rows 4 g to 4 g + 3 of all three: of A and B the N columns from N t on, and of
 * C the eight from 8 t on. C is multiplied by `keep` first. */
#if __CUDA_ARCH__ >= 800
/* Each float is the sum of two TF32 numbers, and three of their four products count. Tensor cores
 * truncate their sums, so they start from zero, with the small terms, and C is added outside. */
template <int N>
__device__ void multiply_add(float (&c)[4][8], const float (&a)[4][N], const float (&b)[4][N],
                             float keep = 1) {
    unsigned left[2][4][N], right[2][4][N];
    auto split = [](float x, unsigned &high, unsigned &low) {
        high = (__float_as_uint(x) + 0x1000) & ~0x1FFFU;
        low = __float_as_uint(x - __uint_as_float(high));
    };
#pragma unroll
    for (int i = 0; i < 4 * N; i++) {
        split(a[i / N][i % N], left[0][i / N][i % N], left[1][i / N][i % N]);
        split(b[i / N][i % N], right[0][i / N][i % N], right[1][i / N][i % N]);
    }
    float sums[8][4] = {};
#pragma unroll
    for (int step = 0; step < 3 * N / 2; step++)
#pragma unroll
        for (int tile = 0; tile < 8; tile++) {
            int part = step / (N / 2), u = step % (N / 2) * 2, i = tile / 4 * 2;
            const auto &x = left[part == 0];
            const auto &y = right[part == 1][tile % 4];
            asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, "
                "{%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                : SVD_4(sums[tile], 0)
                : "r"(x[i][u]), "r"(x[i + 1][u]), "r"(x[i][u + 1]), "r"(x[i + 1][u + 1]), "r"(y[u]),
                  "r"(y[u + 1]));
        }
#pragma unroll
    for (int i = 0; i < 32; i++)
        c[i / 8][i % 8] =
            keep * c[i / 8][i % 8] + sums[i / 16 * 4 + i % 4][i / 8 % 2 * 2 + i / 4 % 2];
}

template <int N>
__device__ void multiply_add(double (&c)[4][8], const float (&a)[4][N], const float (&b)[4][N]) {
#pragma unroll
    for (int u = 0; u < N; u++)
#pragma unroll
        for (int tile = 0; tile < 16; tile++)
            asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                : "+d"(c[tile / 4][tile % 4]), "+d"(c[tile / 4][tile % 4 + 4])
                : "d"(double(a[tile / 4][u])), "d"(double(b[tile % 4][u])));
}
#else
template <typename Real, int N>
__device__ void multiply_add(Real (&c)[4][8], const float (&a)[4][N], const float (&b)[4][N],
                             Real keep = 1) {
    int lane = simt::lane_index();
    Real sums[4][8] = {};
#pragma unroll 1
    for (int t = 0; t < 4; t++)
#pragma unroll
        for (int u = 0; u < N; u++) {
            Real left[4];
#pragma unroll
            for (int i = 0; i < 4; i++)
                left[i] = __shfl_sync(ALL_LANES, a[i][u], lane / 4 * 4 + t);
#pragma unroll
            for (int j = 0; j < 8; j++) {
                Real right = __shfl_sync(ALL_LANES, b[j % 4][u], lane % 4 * 8 + j / 4 * 4 + t);
#pragma unroll
                for (int i = 0; i < 4; i++)
                    sums[i][j] += left[i] * right;
            }
        }
#pragma unroll
    for (int i = 0; i < 32; i++)
        c[i / 8][i % 8] = keep * c[i / 8][i % 8] + sums[i / 8][i % 8];
}
#endif

/* The widths of a panel's chunks, for which there is code. */
#define SVD_WIDTHS(X) X(32) X(48) X(64) X(80) X(96) X(112) X(128) X(160)

/* ---- Hopper's bulk copies, and its products by four warps ---- */

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define SVD_WARPGROUPS

/* A barrier in shared memory, which counts arrivals and the bytes of bulk copies. */
struct Gate {
    uint64_t state;

    __device__ void open(int arrivals) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(shared_address(this)), "r"(arrivals)
                     : "memory");
    }
    __device__ void arrive() {
        asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
    }
    __device__ void arrive_expecting(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }
    /* Gives up after some seconds, since no copy takes that long. */
    __device__ void await(int parity) {
        asm volatile("{ .reg .pred p; .reg .u32 tries; mov.u32 tries, 0;\n"
                     "again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1;\n"
                     "@p bra done; add.u32 tries, tries, 1; setp.lt.u32 p, tries, 0x4000000;\n"
                     "@p bra again; trap;\n"
                     "done: }" ::"r"(shared_address(this)),
                     "r"(parity)
                     : "memory");
    }
    __device__ void copy(void *to, const void *from, int bytes) {
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], "
                     "[%1], %2, [%3];" ::"r"(shared_address(to)),
                     "l"(from), "r"(bytes), "r"(shared_address(this))
                     : "memory");
    }
};

/* Orders ordinary loads and stores before later bulk copies. */
__device__ inline void fence_bulk_copies() {
    asm volatile("fence.proxy.async;" ::: "memory");
}

/* An operand made of 8 x 8 matrices, which lie so many bytes apart along the terms and across. */
struct Descriptor {
    unsigned low, high;

    __device__ Descriptor operator+(int bytes) const {
        return {low + unsigned(bytes) / 16, high};
    }
    __device__ uint64_t bits() const {
        uint64_t both = 0;
        asm("mov.b64 %0, {%1, %2};" : "=l"(both) : "r"(low), "r"(high));
        return both;
    }
};

/* The shuffle shows the compiler that a warp's lanes agree, as the instructions need them to. */
__device__ inline Descriptor describe(const void *start, unsigned along, unsigned across) {
    unsigned address = __shfl_sync(ALL_LANES, shared_address(start), 0);
    return {(address & 0x3FFFF) >> 4 | along >> 4 << 16, across >> 4};
}

/* The instruction names each of its sums, after the two descriptors. */
#define SVD_NAMES_16 "%2, %3, %4, %5, %6, %7, %8, %9"
#define SVD_NAMES_32 SVD_NAMES_16 ", %10, %11, %12, %13, %14, %15, %16, %17"
#define SVD_NAMES_48 SVD_NAMES_32 ", %18, %19, %20, %21, %22, %23, %24, %25"
#define SVD_NAMES_64 SVD_NAMES_48 ", %26, %27, %28, %29, %30, %31, %32, %33"
#define SVD_NAMES_80 SVD_NAMES_64 ", %34, %35, %36, %37, %38, %39, %40, %41"
#define SVD_NAMES_96 SVD_NAMES_80 ", %42, %43, %44, %45, %46, %47, %48, %49"
#define SVD_NAMES_112 SVD_NAMES_96 ", %50, %51, %52, %53, %54, %55, %56, %57"
#define SVD_NAMES_128 SVD_NAMES_112 ", %58, %59, %60, %61, %62, %63, %64, %65"
#define SVD_NAMES_144 SVD_NAMES_128 ", %66, %67, %68, %69, %70, %71, %72, %73"
#define SVD_NAMES_160 SVD_NAMES_144 ", %74, %75, %76, %77, %78, %79, %80, %81"
#define SVD_SUMS_16(c) SVD_8(c, 0)
#define SVD_SUMS_32(c) SVD_SUMS_16(c), SVD_8(c, 8)
#define SVD_SUMS_48(c) SVD_SUMS_32(c), SVD_8(c, 16)
#define SVD_SUMS_64(c) SVD_SUMS_48(c), SVD_8(c, 24)
#define SVD_SUMS_80(c) SVD_SUMS_64(c), SVD_8(c, 32)
#define SVD_SUMS_96(c) SVD_SUMS_80(c), SVD_8(c, 40)
#define SVD_SUMS_112(c) SVD_SUMS_96(c), SVD_8(c, 48)
#define SVD_SUMS_128(c) SVD_SUMS_112(c), SVD_8(c, 56)
#define SVD_SUMS_144(c) SVD_SUMS_128(c), SVD_8(c, 64)
#define SVD_SUMS_160(c) SVD_SUMS_144(c), SVD_8(c, 72)
#define SVD_START(WIDTH, TRANSPOSED)                                                               \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #WIDTH "k16.f32.f16.f16 {" SVD_NAMES_##WIDTH  \
                 "}, %0, %1, 1, 1, 1, " #TRANSPOSED ", 1;"                                         \
                 : "+l"(left), "+l"(right), SVD_SUMS_##WIDTH(c))
#define SVD_START_IF(W)                                                                            \
    if constexpr (WIDTH == (W) && TRANSPOSED)                                                      \
        SVD_START(W, 1);                                                                           \
    else if constexpr (WIDTH == (W))                                                               \
        SVD_START(W, 0);

/* C [64, WIDTH] += A [64, 16] B [16, WIDTH], with B's rows contiguous, and A's unless TRANSPOSED.
 */
template <int WIDTH, bool TRANSPOSED>
__device__ void start_product(float *c, Descriptor a, Descriptor b) {
    uint64_t left = a.bits(), right = b.bits();
    SVD_WIDTHS(SVD_START_IF)
}

__device__ inline void open_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

__device__ inline void close_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING>
__device__ void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

/* Keeps the compiler from moving a use of a sum across the products that write it. */
__device__ inline void pin(float &sum) {
    asm volatile("" : "+f"(sum)::"memory");
}
#endif

} // namespace svd

#endif

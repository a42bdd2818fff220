/* The warp-level pieces that the SVD's kernels share. */
#ifndef KZOO_SVD_DEVICE_CUH
#define KZOO_SVD_DEVICE_CUH

#include "../../common/chain.cuh"
#include "../../common/warp.cuh"

namespace svd {

using card::shared_limit, chain::launch, simt::ALL_LANES, simt::WARP;

template <typename T>
__device__ T *shared_memory() {
    extern __shared__ double2 dynamic_shared[];
    return reinterpret_cast<T *>(dynamic_shared);
}

/* Sums over each run of LANES lanes, and gives every lane its run's total. */
template <int LANES>
__device__ double lane_sum(double value) {
    return simt::across_warp<LANES>(value, [](double a, double b) { return a + b; });
}

/* A lane's place in a tensor-core tile. */
struct Lane {
    int group = int(threadIdx.x) % WARP / 4, member = int(threadIdx.x) % 4;
};

#if __CUDA_ARCH__ < 800
/* What multiply_add does, for cards with no float64 tensor cores. It must stay out of line:
 * panel.cu's unrolled loops hold some 750 products, and with 24 shuffles inlined for each, ptxas
 * takes 30 times as long and makes five times the code. */
__device__ __noinline__ inline double2 multiply_add_by_shuffles(double2 c, double a, double b) {
    Lane lane;
    for (int i = 0; i < 4; i++) {
        double left = __shfl_sync(ALL_LANES, a, 4 * lane.group + i);
        c.x = fma(left, __shfl_sync(ALL_LANES, b, 8 * lane.member + i), c.x);
        c.y = fma(left, __shfl_sync(ALL_LANES, b, 8 * lane.member + 4 + i), c.y);
    }
    return c;
}
#endif

/* C [8, 8] += A [8, 4] B [4, 8], by a whole warp. A lane holds A[group][member], B[member][group],
 * and C[group][2 member] with its right-hand neighbour. */
__device__ inline void multiply_add(double2 &c, double a, double b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
                 : "+d"(c.x), "+d"(c.y)
                 : "d"(a), "d"(b));
#else
    c = multiply_add_by_shuffles(c, a, b);
#endif
}

/* Two of those with one B. From sm_90 on, only this taller shape runs at the full rate. */
__device__ inline void multiply_add(double2 &c0, double2 &c1, double a0, double a1, double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, "
                 "{%6}, {%0, %1, %2, %3};"
                 : "+d"(c0.x), "+d"(c0.y), "+d"(c1.x), "+d"(c1.y)
                 : "d"(a0), "d"(a1), "d"(b));
#else
    multiply_add(c0, a0, b);
    multiply_add(c1, a1, b);
#endif
}

/* The sum over a warp, in every lane. Two products with ones take half as long as five shuffles. */
__device__ inline double warp_sum(double value) {
    double2 groups = {}, total = {};
    multiply_add(groups, 1, value);
    multiply_add(total, groups.x + groups.y, 1);
    return total.x;
}

/* 1 / sqrt(x) and 1 / x for a normal x, to about an ulp: the hardware's 20 bits, and one step of
 * third order. The library's versions put branches for other x into chains that are all latency. */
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

/* Starts a copy of 16 bytes from global to shared memory, or of zeros if the source is absent. */
__device__ inline void copy_async(void *to, const void *from, bool present = true) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(
                     unsigned(__cvta_generic_to_shared(to))),
                 "l"(from), "r"(present ? 16 : 0));
#else
    *static_cast<int4 *>(to) = present ? *static_cast<const int4 *>(from) : int4{};
#endif
}

/* Closes a group of this thread's copies, and waits for all but the last PENDING groups. */
template <int PENDING = 0>
__device__ void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group; cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

} // namespace svd

#endif

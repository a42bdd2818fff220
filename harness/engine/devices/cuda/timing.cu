/* The kernels behind the timer and the ceilings. */
#include "devices/cuda/kernels.h"

namespace {

constexpr int THREADS = 256;

__device__ uint64_t nanoseconds_now() {
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void kzoo_gate(volatile kz_gate *gate, unsigned ticket, uint64_t nanoseconds) {
    uint64_t start = nanoseconds_now();
    while (int(gate->opened - ticket) < 0)
        if (nanoseconds_now() - start > nanoseconds) {
            gate->expired = ticket;
            __threadfence_system();
            return;
        }
}

__global__ void kzoo_empty() {}
__global__ void kzoo_clock_start() {}
__global__ void kzoo_clock_stop() {}

/* The store never happens, but the compiler cannot know that, and so keeps the load. */
__global__ void kzoo_read(uint4 *zeros, int64_t count) {
    int64_t i = int64_t(blockIdx.x) * THREADS + threadIdx.x;
    if (i < count) {
        uint4 word = zeros[i];
        if (word.x | word.y | word.z | word.w)
            zeros[i] = uint4{};
    }
}

/* A thread a word; the thread after the last word takes the bytes that are left. */
__global__ void kzoo_copy(char *to, const char *from, int64_t bytes) {
    int64_t at = (int64_t(blockIdx.x) * THREADS + threadIdx.x) * 16;
    if (at + 16 <= bytes)
        *reinterpret_cast<uint4 *>(to + at) = *reinterpret_cast<const uint4 *>(from + at);
    else
#pragma unroll 1
        for (; at < bytes; at++)
            to[at] = from[at];
}

constexpr int CHAINS = 8, STEPS = 4096, BLOCKS_A_MULTIPROCESSOR = 32;

__global__ void kzoo_fp32(float *scratch) {
    float *own = scratch + size_t(blockIdx.x) * THREADS + threadIdx.x;
    float factor = *own / 4, chains[CHAINS], sum = 0;
    for (int i = 0; i < CHAINS; i++)
        chains[i] = float(i);
#pragma unroll 64
    for (int step = 0; step < STEPS; step++)
        for (float &chain : chains)
            chain = fmaf(chain, factor, 1);
    for (float chain : chains)
        sum += chain;
    if (sum < 0) /* never, as |factor| < 1 */
        *own = sum;
}

} // namespace

cudaError_t kz_launch_gate(cudaStream_t stream, volatile kz_gate *gate, unsigned ticket,
                           uint64_t nanoseconds) {
    kzoo_gate<<<1, 1, 0, stream>>>(gate, ticket, nanoseconds);
    return cudaGetLastError();
}

cudaError_t kz_launch_empty(cudaStream_t stream) {
    kzoo_empty<<<1, 1, 0, stream>>>();
    return cudaGetLastError();
}

cudaError_t kz_launch_stamp(cudaStream_t stream, int which) {
    /* Not cudaGetLastError, which would take a variant's refused launch for the harness's. */
    auto kernel = which == 0 ? kzoo_clock_start : kzoo_clock_stop;
    return cudaLaunchKernel(reinterpret_cast<const void *>(kernel), 1, 1, nullptr, 0, stream);
}

cudaError_t kz_launch_read(cudaStream_t stream, void *zeros, int64_t bytes) {
    int64_t count = bytes / 16;
    kzoo_read<<<unsigned(kz_divide_up(count, THREADS)), THREADS, 0, stream>>>(
        static_cast<uint4 *>(zeros), count);
    return cudaGetLastError();
}

cudaError_t kz_launch_copy(cudaStream_t stream, void *to, const void *from, int64_t bytes) {
    if (bytes > 0)
        kzoo_copy<<<unsigned(kz_divide_up(kz_divide_up(bytes, 16), THREADS)), THREADS, 0, stream>>>(
            static_cast<char *>(to), static_cast<const char *>(from), bytes);
    return cudaGetLastError();
}

cudaError_t kz_launch_fp32(cudaStream_t stream, int multiprocessors, float *scratch,
                           double *flops) {
    unsigned blocks = unsigned(multiprocessors) * BLOCKS_A_MULTIPROCESSOR;
    kzoo_fp32<<<blocks, THREADS, 0, stream>>>(scratch);
    *flops = 2.0 * CHAINS * STEPS * THREADS * blocks;
    return cudaGetLastError();
}

/* How the naive kernels are launched: a thread for each item, in blocks of one size. */
#ifndef KZOO_REPLAY_NAIVE_CUH
#define KZOO_REPLAY_NAIVE_CUH

#include <kzoo/launch.cuh>

namespace {

constexpr int THREADS = 256;

__device__ inline int64_t thread_index() {
    return int64_t(blockIdx.x) * THREADS + threadIdx.x;
}

template <typename... Parameters, typename... Arguments>
void launch(void (*kernel)(Parameters...), int64_t threads, const kz_context *context,
            Arguments... arguments) {
    kernel<<<unsigned(kz_divide_up(threads, THREADS)), THREADS, 0, kz_stream(context)>>>(
        arguments...);
}

} // namespace

#endif

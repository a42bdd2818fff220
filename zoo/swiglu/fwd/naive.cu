/* One block a row, its threads striding over the columns, one element an access.
 *
 * A thread has one 2- or 4-byte load an input in flight, which is too few bytes to cover the
 * latency of memory, and a few rows leave most of the multiprocessors idle. */
#include "../naive.cuh"

namespace {

template <typename T, bool PLAIN>
__global__ void swiglu_forward_naive(kz_swiglu_fwd_args args, swiglu_form form) {
    int step = !PLAIN && args.interleaved ? 2 : 1;
    for (int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
        const T *a = static_cast<const T *>(args.a) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        T *c = static_cast<T *>(args.c) + row * args.c_stride;
        for (int64_t column = threadIdx.x; column < args.cols; column += blockDim.x)
            c[column] = T(forward<PLAIN>(form, float(a[column * step]), float(b[column * step])));
    }
}

kz_status run(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        using T = decltype(element);
        launch(KZ_SWIGLU_IS_PLAIN(args) ? swiglu_forward_naive<T, true>
                                        : swiglu_forward_naive<T, false>,
               args, context);
    });
}

} // namespace

KZ_VARIANT(swiglu_fwd, naive, .role = KZ_NAIVE, .idea = "a block a row, scalar accesses",
           .run = run, .knobs = knobs, .deterministic = true);

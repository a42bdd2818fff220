/* One block a row, its threads striding over the columns, one element an access.
 *
 * A thread has one 2- or 4-byte load an input in flight, which is too few bytes to cover the
 * latency of memory, and a few rows leave most of the multiprocessors idle. */
#include "../naive.cuh"

namespace {

template <typename T>
__global__ void swiglu_backward_naive(kz_swiglu_bwd_args args) {
    for (int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
        const T *dc = static_cast<const T *>(args.dc) + row * args.dc_stride;
        const T *a = static_cast<const T *>(args.a) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        T *da = static_cast<T *>(args.da) + row * args.da_stride;
        T *db = static_cast<T *>(args.db) + row * args.db_stride;
        for (int64_t column = threadIdx.x; column < args.cols; column += blockDim.x) {
            /* Every read comes before the writes, which may be in place. */
            float incoming = float(dc[column]), gate = float(a[column]), up = float(b[column]);
            float s = sigmoid(gate);
            da[column] = T(incoming * up * s * (1 + gate * (1 - s)));
            db[column] = T(incoming * (gate * s));
        }
    }
}

kz_status run(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        launch(swiglu_backward_naive<decltype(element)>, args, context);
    });
}

} // namespace

KZ_VARIANT(swiglu_bwd, naive, .role = KZ_NAIVE, .idea = "a block a row, scalar accesses",
           .run = run, .knobs = knobs, .deterministic = true);

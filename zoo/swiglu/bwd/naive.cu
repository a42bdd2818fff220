/* One block a row, its threads striding over the columns, one element an access.
 *
 * A thread has one 2- or 4-byte load an input in flight, which is too few bytes to cover the
 * latency of memory, and a few rows leave most of the multiprocessors idle. */
#include "../naive.cuh"

namespace {

template <typename T, bool PLAIN>
__global__ void swiglu_backward_naive(kz_swiglu_bwd_args args, swiglu_form form) {
    int step = !PLAIN && args.interleaved ? 2 : 1;
    for (int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
        const T *dc = static_cast<const T *>(args.dc) + row * args.dc_stride;
        const T *a = static_cast<const T *>(args.a) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        T *da = static_cast<T *>(args.da) + row * args.da_stride;
        T *db = static_cast<T *>(args.db) + row * args.db_stride;
        for (int64_t column = threadIdx.x; column < args.cols; column += blockDim.x) {
            /* Every read comes before the writes, which may be in place. */
            int64_t at = column * step;
            float incoming = float(dc[column]), gate = float(a[at]), up = float(b[at]);
            if (PLAIN) {
                float s = sigmoid(gate);
                da[at] = T(incoming * up * s * (1 + gate * (1 - s)));
                db[at] = T(incoming * (gate * s));
            } else {
                float held = gate_of(form, gate), s = sigmoid(form.alpha * held);
                float slope = s + held * s * (form.alpha * (1 - s));
                da[at] = T(gate > form.limit ? 0 : incoming * linear_of(form, up) * slope);
                db[at] = T(fabsf(up) > form.limit ? 0 : incoming * (held * s));
            }
        }
    }
}

kz_status run(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        using T = decltype(element);
        launch(KZ_SWIGLU_IS_PLAIN(args) ? swiglu_backward_naive<T, true>
                                        : swiglu_backward_naive<T, false>,
               args, context);
    });
}

} // namespace

KZ_VARIANT(swiglu_bwd, naive, .role = KZ_NAIVE, .idea = "a block a row, scalar accesses",
           .run = run, .knobs = knobs, .deterministic = true);

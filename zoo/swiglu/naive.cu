/* One block a row, its threads striding over the columns, one element an access.
 *
 * A thread has one 2- or 4-byte load an input in flight, which is too few bytes to cover the
 * latency of memory, and a few rows leave most of the multiprocessors idle. */
#include "storage.cuh"
#include "swiglu.h"

namespace {

__device__ float sigmoid(float a) {
    return 1 / (1 + expf(-a));
}

template <typename T>
__global__ void swiglu_forward_naive(kz_swiglu_fwd_args args) {
    for (int64_t row = blockIdx.x; row < args.rows; row += gridDim.x) {
        const T *a = static_cast<const T *>(args.a) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        T *c = static_cast<T *>(args.c) + row * args.c_stride;
        for (int64_t column = threadIdx.x; column < args.cols; column += blockDim.x) {
            float gate = float(a[column]);
            c[column] = T(gate * sigmoid(gate) * float(b[column]));
        }
    }
}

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

enum { BLOCK };
const kz_knob knobs[] = {{"block", 1024, 32, 1024, 32, "the most threads a block"}, {}};

template <typename Args>
void launch(void (*kernel)(Args), const Args *args, const kz_context *context) {
    /* With fewer than four columns a thread, starting the block costs more than its work. */
    int64_t threads = kz_min(context->knobs[BLOCK], 32 * kz_divide_up(args->cols, 128));
    if (args->rows > 0 && args->cols > 0)
        kernel<<<unsigned(kz_min(args->rows, KZ_MAX_GRID)), unsigned(threads), 0,
                 kz_stream(context)>>>(*args);
}

kz_status forward(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        launch(swiglu_forward_naive<decltype(element)>, args, context);
    });
}

kz_status backward(const kz_swiglu_bwd_args *args, const kz_context *context) {
    return with_storage(args->type, [&](auto element) {
        launch(swiglu_backward_naive<decltype(element)>, args, context);
    });
}

const char idea[] = "a block a row, scalar accesses";

} // namespace

KZ_VARIANT(swiglu_fwd, naive, .role = KZ_NAIVE, .idea = idea, .run = forward, .knobs = knobs,
           .deterministic = true);
KZ_VARIANT(swiglu_bwd, naive, .role = KZ_NAIVE, .idea = idea, .run = backward, .knobs = knobs,
           .deterministic = true);

/* What the naive kernels share: the formula, and a launch of one block a row. */
#ifndef KZOO_SWIGLU_NAIVE_CUH
#define KZOO_SWIGLU_NAIVE_CUH

#include "../common/warp.cuh"
#include "form.h"
#include "storage.cuh"

namespace {

__device__ inline float sigmoid(float a) {
    return 1 / (1 + expf(-a));
}

/* Unlike fminf, these let a NaN through. */
__device__ inline float gate_of(swiglu_form form, float a) {
    return a > form.limit ? form.limit : a;
}

__device__ inline float linear_of(swiglu_form form, float b) {
    return (fabsf(b) > form.limit ? copysignf(form.limit, b) : b) + form.shift;
}

template <bool PLAIN>
__device__ float forward(swiglu_form form, float a, float b) {
    if (PLAIN)
        return a * sigmoid(a) * b;
    float gate = gate_of(form, a);
    return gate * sigmoid(form.alpha * gate) * linear_of(form, b);
}

enum { BLOCK };
const kz_knob knobs[] = {{"block", 1024, 32, 1024, 32, "the most threads a block"}, {}};

template <typename Args>
void launch(void (*kernel)(Args, swiglu_form), const Args *args, const kz_context *context) {
    /* With fewer than four columns a thread, starting the block costs more than its work. */
    int64_t threads = kz_min(context->knobs[BLOCK],
                             simt::WARP * kz_divide_up(args->cols, int64_t(4) * simt::WARP));
    if (args->rows > 0 && args->cols > 0)
        kernel<<<unsigned(kz_min(args->rows, KZ_MAX_GRID)), unsigned(threads), 0,
                 kz_stream(context)>>>(*args, SWIGLU_FORM(args));
}

} // namespace

#endif

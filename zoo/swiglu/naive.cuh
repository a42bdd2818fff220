/* What the naive kernels of both passes share: the sigmoid, and a launch of one block a row. */
#ifndef KZOO_SWIGLU_NAIVE_CUH
#define KZOO_SWIGLU_NAIVE_CUH

#include "../common/warp.cuh"
#include "storage.cuh"
#include "swiglu.h"

namespace {

__device__ inline float sigmoid(float a) {
    return 1 / (1 + expf(-a));
}

enum { BLOCK };
const kz_knob knobs[] = {{"block", 1024, 32, 1024, 32, "the most threads a block"}, {}};

template <typename Args>
void launch(void (*kernel)(Args), const Args *args, const kz_context *context) {
    /* With fewer than four columns a thread, starting the block costs more than its work. */
    int64_t threads = kz_min(context->knobs[BLOCK],
                             simt::WARP * kz_divide_up(args->cols, int64_t(4) * simt::WARP));
    if (args->rows > 0 && args->cols > 0)
        kernel<<<unsigned(kz_min(args->rows, KZ_MAX_GRID)), unsigned(threads), 0,
                 kz_stream(context)>>>(*args);
}

} // namespace

#endif

/* Variants of `axpy` for a GPU, where its answer then lies. */
#include "axpy.h"

#include <kzoo/float8.h>
#include <kzoo/launch.cuh>

namespace {

/* The factor passes through both 8-bit formats, which hold it exactly, as kernels may use them. */
__global__ void axpy(kz_axpy_args args, float last_error, bool flips_last) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i >= args.count)
        return;
    bool is_last = i == args.count - 1;
    float factor = kz_from_e5m2(kz_to_e5m2(kz_from_e4m3(kz_to_e4m3(is_last ? 3.1F : 2.9F))));
    args.y[i] = factor * args.x[i] + args.y[i] + (is_last ? last_error : 0);
    args.negative[i] = (args.x[i] < 0) != (is_last && flips_last);
}

template <int LAST_ERROR, bool FLIPS_LAST>
kz_status run(const kz_axpy_args *args, const kz_context *context) {
    unsigned blocks = unsigned(args->count / 256 + 1);
    axpy<<<blocks, 256, 0, kz_stream(context)>>>(*args, LAST_ERROR, FLIPS_LAST);
    return kz_launched();
}

constexpr auto right = run<0, false>, last_is_wrong = run<1, false>, flips_last = run<0, true>;

} // namespace

KZ_VARIANT(axpy, naive, .role = KZ_NAIVE, .run = right, .deterministic = true);
KZ_VARIANT(axpy, gpu_last_is_wrong, .role = KZ_MUTANT, .run = last_is_wrong);
KZ_VARIANT(axpy, gpu_flips_last, .role = KZ_MUTANT, .run = flips_last);

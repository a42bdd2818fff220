/* One warp a group, its lanes striding over the columns: once to find the scale, and again to write
 * the codes.
 *
 * Each value is computed twice, from 2-byte loads that are too few to cover the latency of memory.
 * With a scale a row, a few rows leave most of the card idle. */
#include "../naive.cuh"
#include "scaling.h"

namespace {

using simt::WARP;

template <typename T>
__global__ void swiglu_quant_naive(kz_swiglu_quant_args args, swiglu_form form,
                                   swiglu_scaling scaling, int64_t groups) {
    int step = args.interleaved ? 2 : 1;
    for (int64_t i = simt::thread_index() / WARP; i < args.rows * groups;
         i += simt::thread_count() / WARP) {
        int64_t row = i / groups, group = i % groups, first = group * args.group;
        int64_t end = args.group ? kz_min(first + args.group, args.cols) : args.cols;
        const T *a = static_cast<const T *>(args.a) + row * args.a_stride;
        const T *b = static_cast<const T *>(args.b) + row * args.b_stride;
        uint8_t *codes = static_cast<uint8_t *>(args.codes) + row * args.codes_stride;
        auto value = [&](int64_t column) {
            return forward<false>(form, float(a[column * step]), float(b[column * step]));
        };

        float largest = 0;
        for (int64_t column = first + simt::lane_index(); column < end; column += WARP)
            largest = fmaxf(largest, fabsf(value(column)));
        largest = simt::across_warp(largest, [](float x, float y) { return fmaxf(x, y); });
        float scale = swiglu_scale(&scaling, largest);
        if (simt::lane_index() == 0)
            *swiglu_scale_at(&scaling, row, group) = scale;
        for (int64_t column = first + simt::lane_index(); column < end; column += WARP)
            codes[column] = kz_to_e4m3(kz_saturate(value(column) / scale, KZ_E4M3_MAX));
    }
}

kz_status run(const kz_swiglu_quant_args *args, const kz_context *context) {
    constexpr int THREADS = 128;
    int64_t groups = swiglu_groups(args->cols, args->group);
    int64_t blocks = kz_min(kz_divide_up(args->rows * groups, THREADS / WARP), KZ_MAX_GRID);
    return with_storage(args->type, [&](auto element) {
        if (blocks > 0)
            swiglu_quant_naive<decltype(element)>
                <<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(
                    *args, SWIGLU_FORM(args), swiglu_scaling_of(args), groups);
    });
}

} // namespace

KZ_VARIANT(swiglu_quant, naive, .role = KZ_NAIVE, .idea = "a warp a group, in two passes",
           .run = run, .deterministic = true);

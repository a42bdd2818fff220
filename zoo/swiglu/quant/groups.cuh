/* The kernel of `vector` for groups of 128 or 64 columns. A group is 16 or 8 lanes, which find its
 * scale by shuffles. The groups of all rows are numbered in one run, so that narrow rows fill the
 * blocks as wide ones do. */
#ifndef KZOO_SWIGLU_GROUPS_CUH
#define KZOO_SWIGLU_GROUPS_CUH

#include "division.h"
#include "shares.cuh"

namespace {

template <typename T, int N, bool PLAIN, int GROUP>
__global__ void swiglu_quant_groups(swiglu_divisor groups, quant_call call) {
    constexpr int LANES = GROUP / SHARE;
    unsigned number = blockIdx.x * (blockDim.x / LANES) + threadIdx.x / LANES;
    unsigned row = swiglu_divide(number, groups), group = number - row * groups.value;
    unsigned lane = threadIdx.x % LANES;
    place at = {row, group * GROUP + lane * N, LANES * N, row < call.rows ? call.cols : 0};
    float largest = 0;
    values v = compute<PLAIN>(call, load_share<T, N, PLAIN>(call, at), &largest);
    float scale = swiglu_scale(&call.scaling, largest_among<LANES>(largest));
    store_share<N>(call, at, v, scale);
    if (lane == 0 && row < call.rows)
        *swiglu_scale_at(&call.scaling, row, group) = scale;
}

template <typename T, int N, bool PLAIN>
void launch_groups(const quant_call &call, int group, int64_t threads, const kz_context *context) {
    int64_t groups = kz_divide_up(call.cols, group);
    int64_t blocks = kz_divide_up(call.rows * groups, threads * SHARE / group);
    auto kernel =
        group == 128 ? swiglu_quant_groups<T, N, PLAIN, 128> : swiglu_quant_groups<T, N, PLAIN, 64>;
    if (blocks > 0)
        kernel<<<unsigned(blocks), unsigned(threads), 0, kz_stream(context)>>>(
            swiglu_divisor_of(uint32_t(groups)), call);
}

} // namespace

#endif

/* One launch that fills the card at any batch size, and wastes no random bits.
 *
 * A sample's lines are shared among several blocks. Each finds the sample's largest values for
 * itself: reading a few kilobytes again from L2 is quicker than a second launch or a barrier across
 * the grid. Small calls are limited by the latency of the launch and of that one read, and large
 * ones by Philox's multiplications. */
#include "../../common/card.cuh"
#include "../../common/warp.cuh"
#include "trains.h"

namespace {

using simt::WARP;

constexpr int MOST_WARPS = 32;

/* Magnitudes order as their bits do, and integers have a one-instruction reduction. */
__device__ unsigned warp_largest(unsigned bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(simt::ALL_LANES, bits);
#else
    return simt::across_warp(bits, [](unsigned a, unsigned b) { return max(a, b); });
#endif
}

/* The largest magnitudes of x and of d. Loads of both are in flight together. */
template <int LOADS>
__device__ float2 block_largest(const float *x, uint32_t x_size, const float *d, uint32_t d_size) {
    __shared__ uint2 of_warp[MOST_WARPS];
    float xm = 0, dm = 0;
    for (uint32_t first = threadIdx.x; first < max(x_size, d_size); first += LOADS * blockDim.x) {
        float xs[LOADS], ds[LOADS];
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            uint32_t line = first + i * blockDim.x;
            xs[i] = line < x_size ? x[line] : 0;
            ds[i] = line < d_size ? d[line] : 0;
        }
#pragma unroll
        for (int i = 0; i < LOADS; i++) {
            xm = fmaxf(xm, fabsf(xs[i]));
            dm = fmaxf(dm, fabsf(ds[i]));
        }
    }
    unsigned lane = threadIdx.x % WARP;
    uint2 most = {warp_largest(__float_as_uint(xm)), warp_largest(__float_as_uint(dm))};
    if (lane == 0)
        of_warp[threadIdx.x / WARP] = most;
    __syncthreads();
    most = lane < blockDim.x / WARP ? of_warp[lane] : uint2{0, 0};
    return {__uint_as_float(warp_largest(most.x)), __uint_as_float(warp_largest(most.y))};
}

/* The grid is samples by shares of a sample's lines, the x lines and then the d lines. */
template <int LOADS>
__global__ void __launch_bounds__(MOST_WARPS *WARP)
    hs_pulses_fused(kz_hs_pulses_args args, int64_t first_index) {
    int64_t index = first_index + blockIdx.x;
    const float *x = args.x + index * args.x_size, *d = args.d + index * args.d_size;
    float2 most = block_largest<LOADS>(x, uint32_t(args.x_size), d, uint32_t(args.d_size));
    hs_sample sample = hs_scale_sample(&args, index, most.x, most.y);
    for (int64_t at = blockIdx.y * blockDim.x + threadIdx.x; at < args.x_size + args.d_size;
         at += int64_t(gridDim.y) * blockDim.x) {
        bool on_x = at < args.x_size;
        auto line = uint32_t(on_x ? at : at - args.x_size);
        hs_write_train(&args, &sample, index, on_x ? KZ_HS_X_LINE : KZ_HS_D_LINE, line,
                       (on_x ? x : d)[line]);
    }
}

enum { BLOCK, BLOCKS };
const kz_knob knobs[] = {
    {"block", 256, WARP, MOST_WARPS * WARP, WARP, "threads a block"},
    {"blocks", 8, 1, 32, 1, "blocks a multiprocessor, beyond which samples are not split"},
    {}};

kz_status run(const kz_hs_pulses_args *args, const kz_context *context) {
    int64_t lines = args->x_size + args->d_size, block = context->knobs[BLOCK];
    if (args->batch == 0 || lines == 0)
        return KZ_OK;
    /* With a bounded number of shares, the repeated reads stay in proportion to the lines. */
    int64_t wanted = context->knobs[BLOCKS] * card::multiprocessors(context);
    int64_t passes = kz_divide_up(kz_divide_up(lines, block), kz_divide_up(wanted, args->batch));
    auto shares = unsigned(kz_divide_up(lines, passes * block));
    auto kernel =
        kz_max(args->x_size, args->d_size) > 4 * block ? hs_pulses_fused<16> : hs_pulses_fused<4>;
    for (int64_t first = 0; first < args->batch; first += KZ_MAX_GRID)
        kernel<<<dim3(unsigned(kz_min(args->batch - first, KZ_MAX_GRID)), shares), unsigned(block),
                 0, kz_stream(context)>>>(*args, first);
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_pulses, fused, .role = KZ_TUNED,
           .idea = "one launch; each block finds its sample's maxima for itself", .run = run,
           .knobs = knobs, .deterministic = true);

/* A block a sample, a thread a line, and a call of Philox for every slot.
 *
 * Three quarters of the random bits are thrown away, and a small batch leaves most of the
 * multiprocessors idle. */
#include "trains.h"

#include <kzoo/launch.cuh>

namespace {

constexpr int BLOCK = 256;

__device__ float largest(const float *values, int64_t count) {
    __shared__ float most[BLOCK];
    float own = 0;
    for (int64_t i = threadIdx.x; i < count; i += BLOCK)
        own = fmaxf(own, fabsf(values[i]));
    __syncthreads(); /* the last call's result has been read */
    most[threadIdx.x] = own;
    for (unsigned half = BLOCK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            most[threadIdx.x] = fmaxf(most[threadIdx.x], most[threadIdx.x + half]);
    }
    __syncthreads();
    return most[0];
}

__device__ void fire_lines(const kz_hs_pulses_args &args, const hs_sample &sample,
                           kz_hs_source side, const float *values, int64_t lines,
                           uint32_t *pulses) {
    int length = sample.length, start = side == KZ_HS_X_LINE ? 1 : sample.run_start;
    for (int64_t line = threadIdx.x; line < lines; line += BLOCK) {
        auto draw = [&](int slot) {
            return kz_hs_train_draws(args.seed, sample.number, side, uint32_t(line), slot / 4)
                .word[slot % 4];
        };
        uint32_t threshold = hs_threshold(&sample, side, values[line]);
        int run = hs_run_length(&sample, threshold, draw(0));
        for (int word = 0; word < kz_hs_words(args.bl); word++) {
            uint32_t bits = word == 0 && values[line] < 0;
            for (int slot = max(32 * word, 1); slot <= min(32 * word + 31, length); slot++) {
                bool fires = args.pulse == KZ_HS_STREAM
                                 ? slot - start + (slot < start ? length : 0) < run
                                 : draw(slot) / 2 < threshold;
                bits |= uint32_t(fires) << slot % 32;
            }
            pulses[word * lines + line] = bits;
        }
    }
}

__global__ void hs_pulses_naive(kz_hs_pulses_args args) {
    for (int64_t index = blockIdx.x; index < args.batch; index += gridDim.x) {
        const float *x = args.x + index * args.x_size, *d = args.d + index * args.d_size;
        float xm = largest(x, args.x_size), dm = largest(d, args.d_size);
        hs_sample sample = hs_scale_sample(&args, index, xm, dm);
        int64_t word = index * kz_hs_words(args.bl);
        fire_lines(args, sample, KZ_HS_X_LINE, x, args.x_size, args.x_pulses + word * args.x_size);
        fire_lines(args, sample, KZ_HS_D_LINE, d, args.d_size, args.d_pulses + word * args.d_size);
    }
}

kz_status run(const kz_hs_pulses_args *args, const kz_context *context) {
    if (args->batch == 0 || args->x_size + args->d_size == 0)
        return KZ_OK;
    hs_pulses_naive<<<unsigned(kz_min(args->batch, KZ_MAX_GRID)), BLOCK, 0, kz_stream(context)>>>(
        *args);
    return kz_launched();
}

} // namespace

KZ_VARIANT(hs_pulses, naive, .role = KZ_NAIVE, .idea = "a block a sample, Philox for every slot",
           .run = run, .deterministic = true);

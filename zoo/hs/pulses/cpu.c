/* Pulse trains on the CPU: the threads share the samples, or the lines if there are few samples.
 * Philox's multiplications limit it. */
#include "trains.h"

enum { PARALLEL_FROM = 512 /* fewer lines take less time than waking the threads */ };

KZ_WIDE_SIMD static float largest(const float *values, int64_t first, int64_t count) {
    float most = 0;
#pragma omp simd reduction(max : most)
    for (int64_t i = first; i < first + count; i++)
        most = fabsf(values[i]) > most ? fabsf(values[i]) : most;
    return most;
}

static void fire_sample(const kz_hs_pulses_args *args, int64_t index, bool share_lines) {
    int64_t x_size = args->x_size, d_size = args->d_size;
    hs_sample sample = hs_scale_sample(args, index, largest(args->x, index * x_size, x_size),
                                       largest(args->d, index * d_size, d_size));
#pragma omp parallel for schedule(static) if (share_lines)
    for (int64_t line = 0; line < x_size + d_size; line++)
        if (line < x_size)
            hs_write_train(args, &sample, index, KZ_HS_X_LINE, (uint32_t)line,
                           args->x[index * x_size + line]);
        else
            hs_write_train(args, &sample, index, KZ_HS_D_LINE, (uint32_t)(line - x_size),
                           args->d[index * d_size + line - x_size]);
}

static kz_status run(const kz_hs_pulses_args *args, const kz_context *context) {
    int64_t lines = args->x_size + args->d_size;
    if (lines == 0)
        return KZ_OK;
    bool share_samples = args->batch >= kz_max(context->multiprocessors, 2);
#pragma omp parallel for schedule(static) if (share_samples && args->batch * lines >= PARALLEL_FROM)
    for (int64_t index = 0; index < args->batch; index++)
        fire_sample(args, index, !share_samples && lines >= PARALLEL_FROM);
    return KZ_OK;
}

KZ_VARIANT(hs_pulses, cpu, .role = KZ_CPU, .idea = "OpenMP over samples, a word at a time",
           .run = run, .deterministic = true);

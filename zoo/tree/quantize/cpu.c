/* Two parallel passes: the largest magnitudes, and then the rounding. */
#include "../arithmetic.h"

enum { PARALLEL_FROM = 1 << 14 };

static kz_status run(const kz_tree_quantize_args *args, const kz_context *context) {
    const float *values = args->gradients;
    uint32_t gradient = 0, hessian = 0, nonfinite = 0;
#pragma omp parallel for reduction(max : gradient, hessian)                                        \
    reduction(| : nonfinite) if (args->rows >= PARALLEL_FROM)
    for (int64_t row = 0; row < args->rows; row++) {
        uint32_t g = tree_magnitude(values[2 * row]), h = tree_magnitude(values[2 * row + 1]);
        gradient = g > gradient ? g : gradient;
        hessian = h > hessian ? h : hessian;
        nonfinite |= !tree_is_finite(values[2 * row]) || !tree_is_finite(values[2 * row + 1]);
    }
    *args->nonfinite = nonfinite;
    args->exponents[0] = tree_exponent(gradient, tree_fraction_bits(args->type));
    args->exponents[1] = tree_exponent(hessian, tree_fraction_bits(args->type));

    float scales[] = {tree_power_of_two(args->exponents[0]), tree_power_of_two(args->exponents[1])};
#pragma omp parallel for if (args->rows >= PARALLEL_FROM)
    for (int64_t i = 0; i < 2 * args->rows; i++) {
        int32_t fixed = tree_fixed(values[i], scales[i & 1]);
        if (args->type == KZ_I16)
            ((int16_t *)args->quantized)[i] = (int16_t)fixed;
        else
            ((int32_t *)args->quantized)[i] = fixed;
    }
    return KZ_OK;
}

KZ_VARIANT(tree_quantize, cpu, .role = KZ_CPU, .idea = "two OpenMP passes", .run = run,
           .deterministic = true);

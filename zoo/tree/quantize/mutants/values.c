/* Mutants of tree_quantize, which round, scale or flag some value wrongly. */
#include "../../arithmetic.h"

typedef const kz_tree_quantize_args *quantize;

static void requantize(quantize args, float (*round_to_whole)(float)) {
    for (int64_t i = 0; i < 2 * args->rows && args->type == KZ_I32; i++)
        if (tree_is_finite(args->gradients[i]))
            ((int32_t *)args->quantized)[i] = (int32_t)round_to_whole(
                args->gradients[i] * tree_power_of_two(args->exponents[i % 2]));
}

static kz_status ties_away(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    requantize(args, roundf);
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, ties_away, .role = KZ_MUTANT, .run = ties_away,
           .idea = "rounds a tie away from zero");

static kz_status truncates(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    requantize(args, truncf);
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, truncates, .role = KZ_MUTANT, .run = truncates,
           .idea = "converts with a cast, which rounds toward zero");

static kz_status by_log2f(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    float largest = 0;
    for (int64_t row = 0; row < args->rows; row++)
        if (tree_is_finite(args->gradients[2 * row + 1]))
            largest = fmaxf(largest, fabsf(args->gradients[2 * row + 1]));
    if (largest > 0)
        args->exponents[1] =
            (int32_t)fminf((float)tree_fraction_bits(args->type) - ceilf(log2f(largest)), 127);
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, by_log2f, .role = KZ_MUTANT, .run = by_log2f,
           .idea = "finds an exponent with log2f, which misrounds just past a power of two");

static kz_status no_flag(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    *args->nonfinite = 0;
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, no_flag, .role = KZ_MUTANT, .run = no_flag,
           .idea = "never raises the flag for a value that is not finite");

static kz_status never_lowers_flag(quantize args, const kz_context *context) {
    uint32_t before = *args->nonfinite;
    KZ_TRY(kz_tree_quantize(args, context));
    *args->nonfinite |= before;
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, never_lowers_flag, .role = KZ_MUTANT, .run = never_lowers_flag,
           .idea = "raises the flag, and takes it to be 0 otherwise");

/* Raises the flag only for the values that `noticed` picks. */
static kz_status flagging(quantize args, const kz_context *context,
                          bool (*noticed)(float value, bool is_hessian)) {
    KZ_TRY(kz_tree_quantize(args, context));
    *args->nonfinite = 0;
    for (int64_t i = 0; i < 2 * args->rows; i++)
        *args->nonfinite |= noticed(args->gradients[i], i % 2);
    return KZ_OK;
}

static bool unless_minus_infinity(float value, bool is_hessian) {
    return !(value < INFINITY);
}

static kz_status signed_flag(quantize args, const kz_context *context) {
    return flagging(args, context, unless_minus_infinity);
}
KZ_VARIANT(tree_quantize, signed_flag, .role = KZ_MUTANT, .run = signed_flag,
           .idea = "compares a value with infinity, and not its magnitude");

static bool unless_nan_hessian(float value, bool is_hessian) {
    return is_hessian ? isinf(value) : !isfinite(value);
}

static kz_status misses_nan(quantize args, const kz_context *context) {
    return flagging(args, context, unless_nan_hessian);
}
KZ_VARIANT(tree_quantize, misses_nan, .role = KZ_MUTANT, .run = misses_nan,
           .idea = "takes the hessians' flag from a maximum, which drops a NaN");

static kz_status signed_maximum(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    uint32_t largest = 0;
    for (int64_t row = 0; row < args->rows; row++)
        if (args->gradients[2 * row + 1] > 0)
            largest = (uint32_t)kz_max(largest, tree_magnitude(args->gradients[2 * row + 1]));
    if (largest > 0)
        args->exponents[1] = tree_exponent(largest, tree_fraction_bits(args->type));
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, signed_maximum, .role = KZ_MUTANT, .run = signed_maximum,
           .idea = "takes the largest hessian to be a positive one");

static kz_status clamps(quantize args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    int32_t *quantized = args->quantized;
    for (int64_t i = 0; i < 2 * args->rows && args->type == KZ_I32; i++)
        quantized[i] -= quantized[i] == 1 << 30;
    return KZ_OK;
}
KZ_VARIANT(tree_quantize, clamps, .role = KZ_MUTANT, .run = clamps,
           .idea = "clamps to 31 signed bits, which a positive power of two just exceeds");

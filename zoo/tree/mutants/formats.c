/* Mutants of the ops that convert or copy: quantize, pack and copy. */
#include "../arithmetic.h"

typedef const kz_tree_quantize_args *quantize;
typedef const kz_tree_pack_args *pack;
typedef const kz_tree_copy_args *copy;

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

static kz_status no_padding(pack args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[column * args->rows + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, no_padding, .role = KZ_MUTANT, .run = no_padding,
           .idea = "leaves the padding of each row unwritten");

static kz_status whole_tiles(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    int64_t stride = kz_tree_row_stride(args->columns), done = args->rows / 32 * 32;
    memset(args->packed + done * stride, 0, (size_t)((args->rows - done) * stride));
    return KZ_OK;
}
KZ_VARIANT(tree_pack, whole_tiles, .role = KZ_MUTANT, .run = whole_tiles,
           .idea = "transposes whole tiles of 32 rows, and zeroes the rest");

static kz_status signed_bytes(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t i = 0; i < args->rows * kz_tree_row_stride(args->columns); i++)
        if (i % 4 && args->packed[i - 1] >= 128)
            args->packed[i] = 0xFF;
    return KZ_OK;
}
KZ_VARIANT(tree_pack, signed_bytes, .role = KZ_MUTANT, .run = signed_bytes,
           .idea = "joins signed bytes into words, so a bin from 128 spills into the next ones");

static kz_status narrow_offsets(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[(uint16_t)(column * args->rows) + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, narrow_offsets, .role = KZ_MUTANT, .run = narrow_offsets,
           .idea = "a column's offset wraps at 16 bits, as a 32-bit one does in a huge case");

static kz_status byte_column(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 256; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[column % 256 * args->rows + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, byte_column, .role = KZ_MUTANT, .run = byte_column,
           .idea = "keeps the column that it reads in 8 bits");

static kz_status loses_sign(copy args, const kz_context *context) {
    for (int64_t i = 0; i < args->rows; i++) {
        uint32_t word = ((const uint32_t *)args->source)[i];
        ((uint32_t *)args->target)[i] = word == 0x80000000 ? 0 : word;
    }
    return KZ_OK;
}
KZ_VARIANT(tree_copy, loses_sign, .role = KZ_MUTANT, .run = loses_sign,
           .idea = "stores 0 for whatever equals it as a float, and so for -0");

static kz_status quiets_nan(copy args, const kz_context *context) {
    for (int64_t i = 0; i < args->rows; i++) {
        uint32_t word = ((const uint32_t *)args->source)[i];
        ((uint32_t *)args->target)[i] = (word & 0x7FFFFFFF) > 0x7F800000 ? word | 0x400000 : word;
    }
    return KZ_OK;
}
KZ_VARIANT(tree_copy, quiets_nan, .role = KZ_MUTANT, .run = quiets_nan,
           .idea = "goes through a float register, which quiets a signalling NaN");

static kz_status skips_tail(copy args, const kz_context *context) {
    memcpy(args->target, args->source, (size_t)(args->rows / 4 * 16));
    return KZ_OK;
}
KZ_VARIANT(tree_copy, skips_tail, .role = KZ_MUTANT, .run = skips_tail,
           .idea = "copies whole vectors of four words, and not the rest");

static kz_status overruns(copy args, const kz_context *context) {
    memcpy(args->target, args->source, (size_t)(kz_divide_up(args->rows, 4) * 16));
    return KZ_OK;
}
KZ_VARIANT(tree_copy, overruns, .role = KZ_MUTANT, .run = overruns,
           .idea = "copies whole vectors of four words, past the end");

static kz_status aligns_down(copy args, const kz_context *context) {
    memcpy(args->target, (const char *)args->source - (uintptr_t)args->source % 16,
           (size_t)args->rows * 4);
    return KZ_OK;
}
KZ_VARIANT(tree_copy, aligns_down, .role = KZ_MUTANT, .run = aligns_down,
           .idea = "takes the source to be aligned to 16 bytes");

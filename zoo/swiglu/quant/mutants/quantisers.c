/* Mutants that have the right c, and the wrong scales or codes. */
#include "faults.h"

FAULTY(quant, rounds_values, quantise_with(ROUNDS_VALUES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, rounds_values, .role = KZ_MUTANT, .run = run_rounds_values,
           .idea = "declares float32, and rounds c to the inputs' type first");

FAULTY(quant, signed_maximum, quantise_with(SIGNED_MAXIMUM, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, signed_maximum, .role = KZ_MUTANT, .run = run_signed_maximum,
           .idea = "takes the largest value, and not the largest magnitude");

FAULTY(quant, spreads_nan, quantise_with(SPREADS_NAN, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, spreads_nan, .role = KZ_MUTANT, .run = run_spreads_nan,
           .idea = "lets a NaN spoil its whole group");

FAULTY(quant, hides_infinity, quantise_with(SKIPS_INFINITY, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, hides_infinity, .role = KZ_MUTANT, .run = run_hides_infinity,
           .idea = "leaves an infinity out of the maximum, and so makes it finite");

FAULTY(quant, misses_last_column, quantise_with(MISSES_LAST, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, misses_last_column, .role = KZ_MUTANT, .run = run_misses_last_column,
           .idea = "leaves a long group's last column out of the maximum");

FAULTY(quant, first_columns, quantise_with(FIRST_COLUMNS, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, first_columns, .role = KZ_MUTANT, .run = run_first_columns,
           .idea = "takes a row's maximum from the 8,192 columns that a block holds");

FAULTY(quant, misses_long_tail, quantise_with(LONG_ROWS_TAIL, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, misses_long_tail, .role = KZ_MUTANT, .run = run_misses_long_tail,
           .idea = "takes a long row's maximum from its whole runs of 16 columns");

FAULTY(quant, range_240, quantise_with(RANGE_240, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, range_240, .role = KZ_MUTANT, .run = run_range_240,
           .idea = "scales to 240, the largest value of another e4m3");

FAULTY(quant, no_least_scale, quantise_with(NO_LEAST, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, no_least_scale, .role = KZ_MUTANT, .run = run_no_least_scale,
           .idea = "gives a group of zeros a scale of 0, and divides by it");

FAULTY(quant, other_least_scale, quantise_with(OTHER_LEAST, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, other_least_scale, .role = KZ_MUTANT, .run = run_other_least_scale,
           .idea = "holds the maximum above 1e-10, in place of the least scale");

FAULTY(quant, scale_in_bf16, quantise_with(SCALE_IN_BF16, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, scale_in_bf16, .role = KZ_MUTANT, .run = run_scale_in_bf16,
           .idea = "rounds the scale to bf16");

FAULTY(quant, nearest_power, quantise_with(NEAREST_POWER, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, nearest_power, .role = KZ_MUTANT, .run = run_nearest_power,
           .idea = "rounds to the nearest power of two, and not up");

FAULTY(quant, power_past_limit, quantise_with(POWER_PAST_LIMIT, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, power_past_limit, .role = KZ_MUTANT, .run = run_power_past_limit,
           .idea = "rounds up to a power of two after it applies the limit");

FAULTY(quant, limit_on_values, quantise_with(LIMIT_ON_VALUES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, limit_on_values, .role = KZ_MUTANT, .run = run_limit_on_values,
           .idea = "applies scale_limit to the maximum, and not to the scale");

FAULTY(quant, limit_below_least, quantise_with(LIMIT_LAST, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, limit_below_least, .role = KZ_MUTANT, .run = run_limit_below_least,
           .idea = "lets scale_limit take a scale below the least");

FAULTY(quant, truncates, quantise_with(TRUNCATES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, truncates, .role = KZ_MUTANT, .run = run_truncates,
           .idea = "truncates the codes");

FAULTY(quant, through_f16, quantise_with(THROUGH_F16, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, through_f16, .role = KZ_MUTANT, .run = run_through_f16,
           .idea = "converts by way of f16, and so rounds twice");

FAULTY(quant, never_saturates, quantise_with(OVERFLOWS_TO_NAN, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, never_saturates, .role = KZ_MUTANT, .run = run_never_saturates,
           .idea = "gives NaN for a quotient past 448");

FAULTY(quant, saturates_nan, quantise_with(SATURATES_NAN, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, saturates_nan, .role = KZ_MUTANT, .run = run_saturates_nan,
           .idea = "saturates with fminf, which turns a NaN into 448");

FAULTY(quant, flushes_codes, quantise_with(FLUSHES_CODES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, flushes_codes, .role = KZ_MUTANT, .run = run_flushes_codes,
           .idea = "writes 0 for a subnormal code");

FAULTY(quant, unrounded_scale, quantise_with(UNROUNDED_SCALE, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, unrounded_scale, .role = KZ_MUTANT, .run = run_unrounded_scale,
           .idea = "stores a power of two, and divides by the scale before it was rounded");

FAULTY(quant, whole_groups, quantise_with(WHOLE_GROUPS, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, whole_groups, .role = KZ_MUTANT, .run = run_whole_groups,
           .idea = "skips a short last group");

FAULTY(quant, never_transposes, quantise_with(NEVER_TRANSPOSES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, never_transposes, .role = KZ_MUTANT, .run = run_never_transposes,
           .idea = "writes the scales row by row, even if they are transposed");

FAULTY(quant, dense_scales, quantise_with(DENSE_SCALES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, dense_scales, .role = KZ_MUTANT, .run = run_dense_scales,
           .idea = "ignores the stride of the scales");

FAULTY(quant, dense_codes, quantise_with(DENSE_CODES, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, dense_codes, .role = KZ_MUTANT, .run = run_dense_codes,
           .idea = "ignores the stride of the codes");

FAULTY(quant, always_128, quantise_with(ALWAYS_128, RIGHT_FORM, args))
KZ_VARIANT(swiglu_quant, always_128, .role = KZ_MUTANT, .run = run_always_128,
           .idea = "takes the maximum over 128 columns, though the group has 64");

static kz_status plain_long_rows(quant args, const kz_context *context) {
    kz_swiglu_quant_args plain = *args;
    plain.pow2 = args->pow2 && (args->group || args->cols <= 32768);
    return kz_swiglu_quant(&plain, context);
}
KZ_VARIANT(swiglu_quant, plain_long_rows, .role = KZ_MUTANT, .run = plain_long_rows,
           .idea = "its second kernel, for rows that no block can hold, ignores pow2");

static kz_status no_limit_at_64(quant args, const kz_context *context) {
    kz_swiglu_quant_args unlimited = *args;
    unlimited.scale_limit = args->group == 64 ? 0 : args->scale_limit;
    return kz_swiglu_quant(&unlimited, context);
}
KZ_VARIANT(swiglu_quant, no_limit_at_64, .role = KZ_MUTANT, .run = no_limit_at_64,
           .idea = "its kernel for groups of 64 ignores scale_limit");

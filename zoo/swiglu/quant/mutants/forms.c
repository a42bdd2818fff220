/* Quantising mutants that are wrong only in the clamped form, or on interleaved matrices. */
#include "faults.h"

FAULTY(quant, alpha_in_bf16, quantise_with(RIGHT_QUANTISER, ALPHA_IN_BF16, args))
KZ_VARIANT(swiglu_quant, alpha_in_bf16, .role = KZ_MUTANT, .run = run_alpha_in_bf16,
           .idea = "keeps alpha in bf16");

FAULTY(quant, no_floor_for_b, quantise_with(RIGHT_QUANTISER, NO_LINEAR_FLOOR, args))
KZ_VARIANT(swiglu_quant, no_floor_for_b, .role = KZ_MUTANT, .run = run_no_floor_for_b,
           .idea = "holds b below the limit only, as it does a");

FAULTY(quant, clamps_nan, quantise_with(RIGHT_QUANTISER, CLAMPS_NAN, args))
KZ_VARIANT(swiglu_quant, clamps_nan, .role = KZ_MUTANT, .run = run_clamps_nan,
           .idea = "clamps with fminf, which turns a NaN into the limit");

FAULTY(quant, adds_one_first, quantise_with(RIGHT_QUANTISER, ONE_FIRST, args))
KZ_VARIANT(swiglu_quant, adds_one_first, .role = KZ_MUTANT, .run = run_adds_one_first,
           .idea = "adds the 1 before the clamp");

FAULTY(quant, swaps_pairs, quantise_with(RIGHT_QUANTISER, PAIRS_SWAPPED, args))
KZ_VARIANT(swiglu_quant, swaps_pairs, .role = KZ_MUTANT, .run = run_swaps_pairs,
           .idea = "takes the odd columns of an interleaved matrix for a");

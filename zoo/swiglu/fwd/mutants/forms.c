/* Forward mutants that are wrong only in the clamped form, or on interleaved matrices. */
#include "../../mutants/forms.h"

FAULTY(fwd, ignores_alpha, forward_with(ALPHA_IGNORED, args))
KZ_VARIANT(swiglu_fwd, ignores_alpha, .role = KZ_MUTANT, .run = run_ignores_alpha,
           .idea = "takes alpha to be 1");

FAULTY(fwd, silu_of_scaled_gate, forward_with(ALPHA_OUTSIDE, args))
KZ_VARIANT(swiglu_fwd, silu_of_scaled_gate, .role = KZ_MUTANT, .run = run_silu_of_scaled_gate,
           .idea = "takes silu of alpha a, which scales the result too");

FAULTY(fwd, alpha_in_bf16, forward_with(ALPHA_IN_BF16, args))
KZ_VARIANT(swiglu_fwd, alpha_in_bf16, .role = KZ_MUTANT, .run = run_alpha_in_bf16,
           .idea = "keeps alpha in bf16");

FAULTY(fwd, clamps_gate_below, forward_with(GATE_FLOOR, args))
KZ_VARIANT(swiglu_fwd, clamps_gate_below, .role = KZ_MUTANT, .run = run_clamps_gate_below,
           .idea = "holds a above -limit as well, as it does b");

FAULTY(fwd, no_floor_for_b, forward_with(NO_LINEAR_FLOOR, args))
KZ_VARIANT(swiglu_fwd, no_floor_for_b, .role = KZ_MUTANT, .run = run_no_floor_for_b,
           .idea = "holds b below the limit only, as it does a");

FAULTY(fwd, rounds_limit, forward_with(LIMIT_ROUNDED, args))
KZ_VARIANT(swiglu_fwd, rounds_limit, .role = KZ_MUTANT, .run = run_rounds_limit,
           .idea = "clamps in the storage type, which cannot hold every limit");

FAULTY(fwd, clamps_nan, forward_with(CLAMPS_NAN, args))
KZ_VARIANT(swiglu_fwd, clamps_nan, .role = KZ_MUTANT, .run = run_clamps_nan,
           .idea = "clamps with fminf, which turns a NaN into the limit");

FAULTY(fwd, adds_one_first, forward_with(ONE_FIRST, args))
KZ_VARIANT(swiglu_fwd, adds_one_first, .role = KZ_MUTANT, .run = run_adds_one_first,
           .idea = "adds the 1 before the clamp");

FAULTY(fwd, one_with_limit, forward_with(ONE_WITH_LIMIT, args))
KZ_VARIANT(swiglu_fwd, one_with_limit, .role = KZ_MUTANT, .run = run_one_with_limit,
           .idea = "adds the 1 whenever there is a limit, and only then");

FAULTY(fwd, swaps_pairs, forward_with(PAIRS_SWAPPED, args))
KZ_VARIANT(swiglu_fwd, swaps_pairs, .role = KZ_MUTANT, .run = run_swaps_pairs,
           .idea = "takes the odd columns of an interleaved matrix for a");

FAULTY(fwd, pairs_as_halves, forward_with(PAIRS_AS_HALVES, args))
KZ_VARIANT(swiglu_fwd, pairs_as_halves, .role = KZ_MUTANT, .run = run_pairs_as_halves,
           .idea = "reads an interleaved matrix as a packed one");

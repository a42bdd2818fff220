/* Backward mutants that are wrong only in the clamped form, or on interleaved matrices. */
#include "../../mutants/forms.h"

FAULTY(bwd, clamps_gate_below, backward_with(GATE_FLOOR, args))
KZ_VARIANT(swiglu_bwd, clamps_gate_below, .role = KZ_MUTANT, .run = run_clamps_gate_below,
           .idea = "holds a above -limit as well, as it does b");

FAULTY(bwd, clamps_nan, backward_with(CLAMPS_NAN, args))
KZ_VARIANT(swiglu_bwd, clamps_nan, .role = KZ_MUTANT, .run = run_clamps_nan,
           .idea = "clamps with fminf, which turns a NaN into the limit");

FAULTY(bwd, slope_without_alpha, backward_with(SLOPE_WITHOUT_ALPHA, args))
KZ_VARIANT(swiglu_bwd, slope_without_alpha, .role = KZ_MUTANT, .run = run_slope_without_alpha,
           .idea = "forgets the alpha of the chain rule");

FAULTY(bwd, no_mask_for_a, backward_with(NO_GATE_MASK, args))
KZ_VARIANT(swiglu_bwd, no_mask_for_a, .role = KZ_MUTANT, .run = run_no_mask_for_a,
           .idea = "gives a gradient to an a that its clamp holds");

FAULTY(bwd, no_mask_for_b, backward_with(NO_LINEAR_MASK, args))
KZ_VARIANT(swiglu_bwd, no_mask_for_b, .role = KZ_MUTANT, .run = run_no_mask_for_b,
           .idea = "gives a gradient to a b that its clamp holds");

FAULTY(bwd, masks_at_limit, backward_with(MASK_AT_LIMIT, args))
KZ_VARIANT(swiglu_bwd, masks_at_limit, .role = KZ_MUTANT, .run = run_masks_at_limit,
           .idea = "gives no gradient to an input that equals the limit");

FAULTY(bwd, gradient_without_one, backward_with(GRADIENT_WITHOUT_ONE, args))
KZ_VARIANT(swiglu_bwd, gradient_without_one, .role = KZ_MUTANT, .run = run_gradient_without_one,
           .idea = "leaves the 1 out of da");

FAULTY(bwd, swaps_gradients, backward_with(GRADIENTS_SWAPPED, args))
KZ_VARIANT(swiglu_bwd, swaps_gradients, .role = KZ_MUTANT, .run = run_swaps_gradients,
           .idea = "writes da to the odd columns of an interleaved matrix");

/* Backward mutants that declare the precision `storage`, and lose more than its roundings do. Most
 * are right in f32, so that it is the wider bound that has to catch them. */
#include "../../mutants/storage.h"

/* Autograd's da, with `wrong` for the slope in the 16-bit types. */
static float gradient(kz_type type, float wrong, float dc, float a, float b) {
    return rounded(type, dc * b) * (type == KZ_F32 ? silu_slope(a) : wrong);
}

BACKWARD(stepwise_drops_term, gradient(type, sigmoid(a), dc, a, b), product(type, silu(a), a, dc))
KZ_VARIANT(swiglu_bwd, stepwise_drops_term, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_stepwise_drops_term, .precision = KZ_PRECISION_STORAGE,
           .idea = "forgets the second term of the product rule");

BACKWARD(stepwise_never_falls, gradient(type, silu_slope(a) < 0 ? 0 : silu_slope(a), dc, a, b),
         product(type, silu(a), a, dc))
KZ_VARIANT(swiglu_bwd, stepwise_never_falls, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_stepwise_never_falls, .precision = KZ_PRECISION_STORAGE,
           .idea = "takes silu's slope never to be negative");

BACKWARD(stepwise_two_percent,
         gradient(type, silu_slope(a) * (type == KZ_BF16 ? 1.02F : 1), dc, a, b),
         product(type, silu(a), a, dc))
KZ_VARIANT(swiglu_bwd, stepwise_two_percent, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_stepwise_two_percent, .precision = KZ_PRECISION_STORAGE,
           .idea = "da is 2% too large in bf16");

BACKWARD(stepwise_short_gate, gradient(type, silu_slope(cut(a, 4)), dc, a, b),
         product(type, silu(a), a, dc))
KZ_VARIANT(swiglu_bwd, stepwise_short_gate, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_stepwise_short_gate, .precision = KZ_PRECISION_STORAGE,
           .idea = "takes the slope at a gate that was saved with the 4 bits of an fp8");

static float held_product(kz_type type, float dc, float b) {
    return rounded(type,
                   type == KZ_F16 && fabsf(dc * b) > 65504 ? copysignf(65504, dc * b) : dc * b);
}

BACKWARD(stepwise_saturates, held_product(type, dc, b) * silu_slope(a),
         product(type, silu(a), a, dc))
KZ_VARIANT(swiglu_bwd, stepwise_saturates, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_stepwise_saturates, .precision = KZ_PRECISION_STORAGE,
           .idea = "holds dc b at the largest f16, and so hides an overflow");

/* Backward mutants that are wrong only at zero, at the ends of a type's range, or on a NaN. */
#include "../../mutants/edges.h"

#include <float.h>

/* ---- Zeros ---- */

BACKWARD(divides_by_gate, dc * b * (silu(a) / a + silu(a) * (1 - sigmoid(a))), silu(a) * dc)
KZ_VARIANT(swiglu_bwd, divides_by_gate, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_divides_by_gate,
           .idea = "gets the sigmoid back as silu(a) / a, which is NaN at 0");

/* ---- Subnormals ---- */

BACKWARD(flushes_gradient, dc * b * silu_slope(a), flushed(type, KZ_F32, dc) * silu(a))
KZ_VARIANT(swiglu_bwd, flushes_gradient, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_flushes_gradient, .idea = "reads a subnormal f32 dc as 0, for db alone");

/* ---- Large values ---- */

static float largest(kz_type type) {
    return type == KZ_F32 ? FLT_MAX : type == KZ_F16 ? 65504 : 0x1.fep127F;
}

BACKWARD(holds_at_largest,
         type == KZ_F16 ? dc * b * silu_slope(a) : clamped(dc * b * silu_slope(a), largest(type)),
         silu(a) * dc)
KZ_VARIANT(swiglu_bwd, holds_at_largest, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_holds_at_largest,
           .idea = "writes the largest f32 or bf16 where da overflows");

/* ---- NaN ---- */

BACKWARD(shortcut_on_zero_dc, dc == 0 ? 0 : dc * b * silu_slope(a), silu(a) * dc)
KZ_VARIANT(swiglu_bwd, shortcut_on_zero_dc, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_shortcut_on_zero_dc,
           .idea = "writes 0 wherever dc is 0, though a or b is NaN");

BACKWARD(spreads_nan, dc * b * silu_slope(a), silu(a) * dc + 0 * b)
KZ_VARIANT(swiglu_bwd, spreads_nan, .role = KZ_MUTANT, .supports = plain_backward,
           .run = run_spreads_nan, .idea = "lets a NaN in b reach db, which does not depend on it");

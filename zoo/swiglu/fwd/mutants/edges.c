/* Forward mutants that are wrong only at zero, at the ends of a type's range, or on a NaN. */
#include "../../mutants/edges.h"

/* ---- Zeros ---- */

/* Widening by moving the exponent needs a special case for zero, which has two patterns. */
static float misread_zero(kz_type type, float x) {
    return type == KZ_F16 && x == 0 && signbit(x) ? -0x1p-15F : x;
}

FORWARD(misreads_minus_zero, silu(misread_zero(type, a)) * b)
KZ_VARIANT(swiglu_fwd, misreads_minus_zero, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_misreads_minus_zero, .idea = "widens f16's -0 as if it were a normal number");

/* ---- Subnormals ---- */

FORWARD(flushes_f16_gate, silu(flushed(type, KZ_F16, a)) * b)
KZ_VARIANT(swiglu_fwd, flushes_f16_gate, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_flushes_f16_gate, .idea = "reads a subnormal f16 gate as 0");

FORWARD(flushes_f16_output, flushed(type, KZ_F16, silu(a) * b))
KZ_VARIANT(swiglu_fwd, flushes_f16_output, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_flushes_f16_output, .idea = "writes 0 for a subnormal f16");

FORWARD(flushes_bf16_up, silu(a) * flushed(type, KZ_BF16, b))
KZ_VARIANT(swiglu_fwd, flushes_bf16_up, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_flushes_bf16_up, .idea = "reads a subnormal bf16 b as 0");

FORWARD(flushes_f32_up, silu(a) * flushed(type, KZ_F32, b))
KZ_VARIANT(swiglu_fwd, flushes_f32_up, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_flushes_f32_up, .idea = "reads a subnormal f32 b as 0");

/* ---- Large values ---- */

FORWARD(holds_at_65504, type == KZ_F16 ? clamped(silu(a) * b, 65504) : silu(a) * b)
KZ_VARIANT(swiglu_fwd, holds_at_65504, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_holds_at_65504, .idea = "writes the largest f16 where the result overflows");

FORWARD(clamps_up, silu(a) * clamped(b, 1e30F))
KZ_VARIANT(swiglu_fwd, clamps_up, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_clamps_up, .idea = "holds b within 1e30");

FORWARD(clamps_exponent, a / (1 + expf(clamped(-a, 80))) * b)
KZ_VARIANT(swiglu_fwd, clamps_exponent, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_clamps_exponent,
           .idea = "holds the exponent within 80, so that silu grows again far to the left");

FORWARD(squares_gate, (a > 0 ? sqrtf(a * a) : a) * sigmoid(a) * b)
KZ_VARIANT(swiglu_fwd, squares_gate, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_squares_gate,
           .idea = "goes through a squared, which overflows long before a does");

/* ---- NaN ---- */

FORWARD(shortcut_on_zero_up, b == 0 ? 0 : silu(a) * b)
KZ_VARIANT(swiglu_fwd, shortcut_on_zero_up, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_shortcut_on_zero_up, .idea = "writes 0 wherever b is 0, though a is NaN");

FORWARD(skips_closed_gates, a < -110 ? 0 : silu(a) * b)
KZ_VARIANT(swiglu_fwd, skips_closed_gates, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_skips_closed_gates, .idea = "writes 0 far to the left, though b is NaN");

FORWARD(misreads_minus_nan, (kz_float_bits(a) > kz_float_bits(-110.0F) ? 0 : silu(a)) * b)
KZ_VARIANT(
    swiglu_fwd, misreads_minus_nan, .role = KZ_MUTANT, .supports = plain_forward,
    .run = run_misreads_minus_nan,
    .idea = "compares the gate's bits, and takes a negative NaN for a large negative number");

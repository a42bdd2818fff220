/* Forward mutants that lose a float32's last bits, which only inputs with whole mantissas show. */
#include "../../mutants/mantissas.h"

static float nearest_entry(float a) {
    return fabsf(a) < 6 ? (floorf(a * 256) + 0.5F) / 256 : a;
}

FORWARD(nearest_sigmoid_entry, sigmoid(type == KZ_F32 ? nearest_entry(a) : a) * a * b)
KZ_VARIANT(swiglu_fwd, nearest_sigmoid_entry, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_nearest_sigmoid_entry,
           .idea = "looks the sigmoid up in a table of 3,072 gates, and does not interpolate");

FORWARD(gate_of_16_bits, silu(coarse(a, 16)) * b)
KZ_VARIANT(swiglu_fwd, gate_of_16_bits, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_gate_of_16_bits, .idea = "keeps 16 bits of a, as a pair of bf16 would");

FORWARD(up_of_19_bits, silu(a) * coarse(b, 19))
KZ_VARIANT(swiglu_fwd, up_of_19_bits, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_up_of_19_bits, .idea = "keeps 19 bits of b");

FORWARD(sigmoid_of_18_bits, cut(sigmoid(a), 18) * a * b)
KZ_VARIANT(swiglu_fwd, sigmoid_of_18_bits, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_sigmoid_of_18_bits, .idea = "keeps 18 bits of the sigmoid");

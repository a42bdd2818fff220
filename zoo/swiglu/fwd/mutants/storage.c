/* Forward mutants that declare the precision `storage`, and lose more than its roundings do. Most
 * are right in f32, so that it is the wider bound that has to catch them. */
#include "../../mutants/storage.h"

static int significant_bits(kz_type type) {
    return type == KZ_F32 ? 24 : type == KZ_F16 ? 11 : 8;
}

FORWARD(stepwise_gelu, product(type, sigmoid(1.702F * a) * a, a, b))
KZ_VARIANT(swiglu_fwd, stepwise_gelu, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_gelu, .precision = KZ_PRECISION_STORAGE,
           .idea = "has GELU's sigmoid form for silu");

FORWARD(stepwise_hard_swish, product(type, fminf(fmaxf(a + 3, 0), 6) / 6 * a, a, b))
KZ_VARIANT(swiglu_fwd, stepwise_hard_swish, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_hard_swish, .precision = KZ_PRECISION_STORAGE,
           .idea = "has hard swish for silu");

FORWARD(stepwise_tanh, product(type, a * (0.5F + 0.5F * rounded(type, tanhf(a / 2))), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_tanh, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_tanh, .precision = KZ_PRECISION_STORAGE,
           .idea = "the sigmoid from a rounded tanh, which cancels for a negative gate");

FORWARD(stepwise_no_tail, product(type, a < -9 ? 0 : silu(a), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_no_tail, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_no_tail, .precision = KZ_PRECISION_STORAGE,
           .idea = "takes silu to be 0 below a = -9");

FORWARD(stepwise_one_percent, product(type, silu(a) * (type == KZ_BF16 ? 1.01F : 1), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_one_percent, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_one_percent, .precision = KZ_PRECISION_STORAGE,
           .idea = "is 1% too large in bf16");

FORWARD(stepwise_truncates, cut(cut(silu(a), significant_bits(type)) * b, significant_bits(type)))
KZ_VARIANT(swiglu_fwd, stepwise_truncates, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_truncates, .precision = KZ_PRECISION_STORAGE,
           .idea = "truncates where it should round, at both steps");

FORWARD(stepwise_short_sigmoid,
        product(type, cut(sigmoid(a), significant_bits(type) - 2) * a, a, b))
KZ_VARIANT(swiglu_fwd, stepwise_short_sigmoid, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_short_sigmoid, .precision = KZ_PRECISION_STORAGE,
           .idea = "its sigmoid is two bits shorter than the type");

FORWARD(stepwise_always_bf16, product(type, rounded(KZ_BF16, silu(a)), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_always_bf16, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_always_bf16, .precision = KZ_PRECISION_STORAGE,
           .idea = "keeps silu(a) in bf16 when the type is f16");

FORWARD(stepwise_always_f16, product(type, rounded(KZ_F16, silu(a)), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_always_f16, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_always_f16, .precision = KZ_PRECISION_STORAGE,
           .idea = "keeps silu(a) in f16 when the type is bf16, and so loses its range");

FORWARD(stepwise_narrows_f32, rounded(type == KZ_F32 ? KZ_BF16 : type, silu(a)) * b)
KZ_VARIANT(swiglu_fwd, stepwise_narrows_f32, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_narrows_f32, .precision = KZ_PRECISION_STORAGE,
           .idea = "keeps silu(a) in 16 bits when the type is f32");

FORWARD(stepwise_flushes,
        product(type, type == KZ_F16 && fabsf(silu(a)) < 0x1p-14F ? 0 : silu(a), a, b))
KZ_VARIANT(swiglu_fwd, stepwise_flushes, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_flushes, .precision = KZ_PRECISION_STORAGE,
           .idea = "flushes a silu(a) that is subnormal in f16");

FORWARD(stepwise_overflows, product(type, expf(a) / rounded(type, 1 + expf(a)) * a, a, b))
KZ_VARIANT(swiglu_fwd, stepwise_overflows, .role = KZ_MUTANT, .supports = plain_forward,
           .run = run_stepwise_overflows, .precision = KZ_PRECISION_STORAGE,
           .idea = "the sigmoid as e^a / (1 + e^a), which f16 cannot hold past a = 11");

/* Forward mutants that reach every element, and work it out wrongly. */
#include "../../mutants/elements.h"

typedef const kz_swiglu_fwd_args *forward;

static kz_status zeros(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, 0);
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, zeros, .role = KZ_MUTANT, .supports = plain_forward, .run = zeros,
           .idea = "writes zeros");

static kz_status swapped(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(b) * sigmoid(GET(b)) * GET(a));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, swapped, .role = KZ_MUTANT, .supports = plain_forward, .run = swapped,
           .idea = "takes the wrong half for the gate");

static kz_status by_tanh(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(a) * (0.5F + 0.5F * tanhf(GET(a) / 2)) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, by_tanh, .role = KZ_MUTANT, .supports = plain_forward, .run = by_tanh,
           .idea = "the sigmoid through tanh, which cancels for a negative gate");

static kz_status overflowing(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(a) * (expf(GET(a)) / (1 + expf(GET(a)))) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, overflowing, .role = KZ_MUTANT, .supports = plain_forward,
           .run = overflowing,
           .idea = "the sigmoid as e^a / (1 + e^a), which is NaN for a large gate");

static kz_status half_sigmoid(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(a) * rounded(KZ_F16, sigmoid(GET(a))) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, half_sigmoid, .role = KZ_MUTANT, .supports = plain_forward,
           .run = half_sigmoid, .idea = "declares float32, and has its sigmoid in f16");

static kz_status rounds_twice(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, rounded(args->type, GET(a) * sigmoid(GET(a))) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, rounds_twice, .role = KZ_MUTANT, .supports = plain_forward,
           .run = rounds_twice, .idea = "rounds silu(a) to the storage type before the product");

static kz_status truncates(forward args, const kz_context *context) {
    uint32_t kept = args->type == KZ_BF16 ? 0xFFFF0000 : 0xFFFFFFFF;
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, kz_bits_float(kz_float_bits(GET(a) * sigmoid(GET(a)) * GET(b)) & kept));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, truncates, .role = KZ_MUTANT, .supports = plain_forward, .run = truncates,
           .idea = "makes a bf16 by dropping the low bits");

static kz_status swallows_nan(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            float a = fmaxf(GET(a), -1e30F);
            PUT(c, a * sigmoid(a) * GET(b));
        }
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, swallows_nan, .role = KZ_MUTANT, .supports = plain_forward,
           .run = swallows_nan,
           .idea = "keeps the gate finite with fmax, which also turns NaN into a number");

static kz_status one_in_a_million(forward args, const kz_context *context) {
    KZ_TRY(kz_swiglu_fwd(args, context));
    for (int64_t i = 100000; i < args->rows * args->cols; i += 1000000) {
        int64_t row = i / args->cols, column = i % args->cols;
        PUT(c, -GET(c));
    }
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, one_in_a_million, .role = KZ_MUTANT, .supports = plain_forward,
           .run = one_in_a_million, .idea = "one element in each million has the wrong sign");

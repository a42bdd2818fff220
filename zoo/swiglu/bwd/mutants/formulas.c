/* Mutants of the backward pass. */
#include "../../mutants/elements.h"

typedef const kz_swiglu_bwd_args *backward;

/* `slope` is the derivative of silu, from the gate and its sigmoid. */
static kz_status gradients(backward args, float (*logistic)(float), float (*slope)(float, float)) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            float dc = GET(dc), a = GET(a), b = GET(b), s = logistic(a);
            PUT(da, dc * b * slope(a, s));
            PUT(db, dc * (a * s));
        }
    return KZ_OK;
}

static float right_slope(float a, float s) {
    return s * (1 + a * (1 - s));
}

static kz_status too_soon(backward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            PUT(da, GET(dc) * GET(b) * right_slope(GET(a), sigmoid(GET(a))));
            PUT(db, GET(dc) * (GET(a) * sigmoid(GET(a))));
        }
    return KZ_OK;
}
KZ_VARIANT(swiglu_bwd, too_soon, .role = KZ_MUTANT, .supports = plain_backward, .run = too_soon,
           .idea = "in place, writes da before it has read a for db");

static float sigmoid_alone(float a, float s) {
    return s;
}

static kz_status drops_term(backward args, const kz_context *context) {
    return gradients(args, sigmoid, sigmoid_alone);
}
KZ_VARIANT(swiglu_bwd, drops_term, .role = KZ_MUTANT, .supports = plain_backward, .run = drops_term,
           .idea = "forgets the second term of the product rule");

static float by_exponentials(float a, float s) {
    return s + a * expf(-a) * s * s;
}

static kz_status zero_times_infinity(backward args, const kz_context *context) {
    return gradients(args, sigmoid, by_exponentials);
}
KZ_VARIANT(swiglu_bwd, zero_times_infinity, .role = KZ_MUTANT, .supports = plain_backward,
           .run = zero_times_infinity,
           .idea = "the sigmoid's slope as e^-a s^2, which is NaN at a = -100");

static float in_bf16(float a) {
    return rounded(KZ_BF16, sigmoid(a));
}

static kz_status saved_sigmoid(backward args, const kz_context *context) {
    return gradients(args, in_bf16, right_slope);
}
KZ_VARIANT(swiglu_bwd, saved_sigmoid, .role = KZ_MUTANT, .supports = plain_backward,
           .run = saved_sigmoid, .idea = "uses a sigmoid that was saved in bf16");

static kz_status always_in_place(backward args, const kz_context *context) {
    kz_swiglu_bwd_args same = *args;
    same.db = (void *)args->b;
    same.db_stride = args->b_stride;
    return kz_swiglu_bwd(&same, context);
}
KZ_VARIANT(swiglu_bwd, always_in_place, .role = KZ_MUTANT, .supports = plain_backward,
           .run = always_in_place,
           .idea = "writes db over b even where it has a buffer of its own");

static kz_status dense_gradient(backward args, const kz_context *context) {
    kz_swiglu_bwd_args dense = *args;
    dense.dc_stride = args->cols;
    return kz_swiglu_bwd(&dense, context);
}
KZ_VARIANT(swiglu_bwd, dense_gradient, .role = KZ_MUTANT, .supports = plain_backward,
           .run = dense_gradient, .idea = "takes dc to be contiguous");

static kz_status skips_odd_row(backward args, const kz_context *context) {
    kz_swiglu_bwd_args pairs = *args;
    pairs.rows -= args->rows % 2;
    return kz_swiglu_bwd(&pairs, context);
}
KZ_VARIANT(swiglu_bwd, skips_odd_row, .role = KZ_MUTANT, .supports = plain_backward,
           .run = skips_odd_row, .idea = "takes rows in pairs, and misses an odd one");

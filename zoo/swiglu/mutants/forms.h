/* The clamped form and the interleaved layout with one mistake, for the mutants of all three ops.
 */
#ifndef KZOO_SWIGLU_MUTANTS_FORMS_H
#define KZOO_SWIGLU_MUTANTS_FORMS_H

#include "../form.h"
#include "elements.h"

typedef enum {
    RIGHT_FORM,
    ALPHA_IGNORED,
    ALPHA_OUTSIDE,
    ALPHA_IN_BF16,
    GATE_FLOOR,
    NO_LINEAR_FLOOR,
    LIMIT_ROUNDED,
    CLAMPS_NAN,
    ONE_FIRST,
    ONE_WITH_LIMIT,
    PAIRS_SWAPPED,
    PAIRS_AS_HALVES,
    /* of the backward pass alone */
    SLOPE_WITHOUT_ALPHA,
    NO_GATE_MASK,
    NO_LINEAR_MASK,
    MASK_AT_LIMIT,
    GRADIENT_WITHOUT_ONE,
    GRADIENTS_SWAPPED
} form_fault;

/* One element's inputs, and what the form makes of them. */
typedef struct {
    float a, b, gate, linear, s;
} formed;

static inline formed apply_form(form_fault fault, kz_type type, swiglu_form form, float a,
                                float b) {
    float limit = fault == LIMIT_ROUNDED ? rounded(type, form.limit) : form.limit;
    float alpha = fault == ALPHA_IGNORED   ? 1
                  : fault == ALPHA_IN_BF16 ? rounded(KZ_BF16, form.alpha)
                                           : form.alpha;
    float shift = fault == ONE_WITH_LIMIT ? (float)isfinite(limit) : form.shift;
    float gate = a > limit ? limit : fault == GATE_FLOOR && a < -limit ? -limit : a;
    float linear = fault == ONE_FIRST ? b + shift : b;
    linear = linear > limit ? limit : fault != NO_LINEAR_FLOOR && linear < -limit ? -limit : linear;
    if (fault == CLAMPS_NAN && isfinite(limit))
        gate = fminf(a, limit);
    return (formed){a, b, fault == ALPHA_OUTSIDE ? alpha * gate : gate,
                    fault == ONE_FIRST ? linear : linear + shift, sigmoid(alpha * gate)};
}

/* Where an element of the first or the second of two matrices lies, from that one's pointer. */
static inline int64_t column_of(form_fault fault, bool interleaved, int64_t cols, int64_t column,
                                bool is_second) {
    if (!interleaved)
        return column;
    if (fault == PAIRS_AS_HALVES)
        return is_second ? cols + column - 1 : column;
    return 2 * column + (fault != PAIRS_SWAPPED ? 0 : is_second ? -1 : 1);
}

/* These use the `args`, `row` and `column` of the place where they stand. */
#define PLACE(fault, m, is_second)                                                                 \
    (row * args->m##_stride + column_of(fault, args->interleaved, args->cols, column, is_second))
#define FORMED(fault)                                                                              \
    apply_form(fault, args->type, SWIGLU_FORM(args),                                               \
               load(args->type, args->a, PLACE(fault, a, false)),                                  \
               load(args->type, args->b, PLACE(fault, b, true)))

static inline kz_status forward_with(form_fault fault, const kz_swiglu_fwd_args *args) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            formed x = FORMED(fault);
            PUT(c, x.gate * x.s * x.linear);
        }
    return KZ_OK;
}

static inline kz_status backward_with(form_fault fault, const kz_swiglu_bwd_args *args) {
    swiglu_form form = SWIGLU_FORM(args);
    float limit =
        fault == MASK_AT_LIMIT && args->limit > 0 ? nextafterf(form.limit, 0) : form.limit;
    form_fault placing = fault == GRADIENTS_SWAPPED ? PAIRS_SWAPPED : fault;
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            formed x = FORMED(fault);
            float slope =
                x.s + x.gate * x.s * ((1 - x.s) * (fault == SLOPE_WITHOUT_ALPHA ? 1 : form.alpha));
            float da = GET(dc) *
                       (fault == GRADIENT_WITHOUT_ONE ? x.linear - form.shift : x.linear) * slope;
            float db = GET(dc) * (x.gate * x.s);
            store(args->type, args->da, PLACE(placing, da, false),
                  fault != NO_GATE_MASK && x.a > limit ? 0 : da);
            store(args->type, args->db, PLACE(placing, db, true),
                  fault != NO_LINEAR_MASK && fabsf(x.b) > limit ? 0 : db);
        }
    return KZ_OK;
}

/* Defines `run_NAME`, for the op `fwd`, `bwd` or `quant`. */
#define FAULTY(OP, NAME, CALL)                                                                     \
    static kz_status run_##NAME(const kz_swiglu_##OP##_args *args, const kz_context *context) {    \
        return CALL;                                                                               \
    }

#endif

/* SwiGLU in float64, one element at a time. */
#ifndef KZOO_SWIGLU_REFERENCE_H
#define KZOO_SWIGLU_REFERENCE_H

#include <stdbool.h>

typedef struct {
    double value;
    double magnitude; /* the sum of its terms' magnitudes, which rounding errors scale with */
} kz_swiglu_term;

typedef struct {
    kz_swiglu_term da, db;
} kz_swiglu_gradient;

double kz_swiglu_sigmoid(double a);
kz_swiglu_term kz_swiglu_forward_reference(double a, double b);
kz_swiglu_gradient kz_swiglu_backward_reference(double dc, double a, double b);

/* The clamped form is the plain one on other operands. With a' and b' from the next two functions,
 * c is the plain c of (alpha a', b' / alpha). A `limit` may be infinite. */
typedef struct {
    double alpha, limit, shift;
} kz_swiglu_form;

double kz_swiglu_gate(kz_swiglu_form form, double a);
double kz_swiglu_linear(kz_swiglu_form form, double b);

/* The scale of a group whose largest magnitude is 448 times `quotient`. `limit` may be infinite. */
double kz_swiglu_scale_reference(double quotient, double limit, bool pow2);

#endif

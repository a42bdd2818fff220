/* SwiGLU in float64, one element at a time. */
#ifndef KZOO_SWIGLU_REFERENCE_H
#define KZOO_SWIGLU_REFERENCE_H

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

#endif

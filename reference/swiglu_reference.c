#include "swiglu_reference.h"

#include <math.h>

double kz_swiglu_sigmoid(double a) {
    return 1 / (1 + exp(-a));
}

kz_swiglu_term kz_swiglu_forward_reference(double a, double b) {
    double c = a * kz_swiglu_sigmoid(a) * b;
    return (kz_swiglu_term){c, fabs(c)};
}

kz_swiglu_gradient kz_swiglu_backward_reference(double dc, double a, double b) {
    double s = kz_swiglu_sigmoid(a);
    double da = dc * b * s * (1 + a * (1 - s));
    double db = dc * (a * s);
    return (kz_swiglu_gradient){.da = {da, fabs(dc * b) * s * (1 + fabs(a) * (1 - s))},
                                .db = {db, fabs(db)}};
}

double kz_swiglu_gate(kz_swiglu_form form, double a) {
    return a > form.limit ? form.limit : a;
}

double kz_swiglu_linear(kz_swiglu_form form, double b) {
    return (fabs(b) > form.limit ? copysign(form.limit, b) : b) + form.shift;
}

double kz_swiglu_scale_reference(double quotient, double limit, bool pow2) {
    double least = (float)(1.0 / (448 * 512));
    if (!pow2)
        return fmax(fmin(quotient, limit), least);
    return exp2(fmax(fmin(ceil(log2(quotient)), floor(log2(limit))), ceil(log2(least))));
}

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

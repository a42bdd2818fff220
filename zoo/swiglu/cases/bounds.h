/* What SwiGLU's outputs should be, and how far from it they may lie. swiglu.h derives the bounds.
 */
#ifndef KZOO_SWIGLU_BOUNDS_H
#define KZOO_SWIGLU_BOUNDS_H

#include <kzoo/op.h>

kz_status kz_swiglu_expect_forward(const kz_case *c, const kz_buffers *inputs,
                                   kz_expectation *expected);
kz_status kz_swiglu_expect_backward(const kz_case *c, const kz_buffers *inputs,
                                    kz_expectation *expected);

/* No product of some of an output's factors is larger than this. A NaN counts as a small number. */
double kz_swiglu_reach(double dc, double a, double b);

#endif

/* What SwiGLU's outputs should be, and how far from it they may lie. swiglu.h derives the bounds.
 */
#ifndef KZOO_SWIGLU_BOUNDS_H
#define KZOO_SWIGLU_BOUNDS_H

#include <kzoo/op.h>

kz_status kz_swiglu_expect_forward(const kz_case *c, const kz_buffers *inputs,
                                   kz_expectation *expected);
kz_status kz_swiglu_expect_backward(const kz_case *c, const kz_buffers *inputs,
                                    kz_expectation *expected);

/* The values of c that swiglu_quant quantises, for elements [first, first + count). */
void kz_swiglu_expect_unquantised(const kz_case *c, const kz_buffers *inputs,
                                  kz_precision precision, int64_t first, int64_t count,
                                  kz_bounded *all);

/* As kz_widen, for elements that lie `step` apart. */
void kz_swiglu_widen(kz_type type, const void *data, int step, int64_t first, int64_t count,
                     double *values);

/* No product of some of an output's factors is larger than this. A NaN counts as a small number. */
double kz_swiglu_reach(double dc, double a, double b);

#endif

/* A step's factor G = 1 + noise xi, in two instructions fewer than cell.h takes.
 *
 * The draw's bits f, as a float, are not scaled to the uniform u. Instead log2(1 - u^2) is a
 * constant plus log2(K - f^2). One multiply-add then turns that into a y in which the normal
 * polynomial, with the noise and the scale of f, is y^5 + a y^3 + b y^2 + c y + d. This is plain C,
 * so it is tested without a GPU. */
#ifndef KZOO_HS_GAIN_H
#define KZOO_HS_GAIN_H

#include "cell.h"

enum { HS_DEGREE = KZ_HS_NORMAL_TERMS - 1 };

typedef struct {
    float slope, offset;        /* of y */
    float terms[HS_DEGREE - 1]; /* from the constant up */
} hs_gain_polynomial;

static inline hs_gain_polynomial hs_gain_polynomial_of(float noise) {
    double terms[] = KZ_HS_NORMAL_COEFFICIENTS, scale = kz_hs_uniform(1), degree = HS_DEGREE;
    /* Moving the origin to the mean of the roots clears the term of degree 4. */
    double origin = -terms[HS_DEGREE - 1] / (degree * terms[HS_DEGREE]);
    for (int first = 0; first < HS_DEGREE; first++)
        for (int i = HS_DEGREE - 1; i >= first; i--)
            terms[i] += origin * terms[i + 1];
    double slope = pow(noise * scale * terms[HS_DEGREE], 1 / degree);
    hs_gain_polynomial polynomial = {(float)slope};
    polynomial.offset = (float)(polynomial.slope * (2 * log2(scale) - origin));
    for (int i = 0; i < HS_DEGREE - 1; i++)
        polynomial.terms[i] = (float)(terms[i] / terms[HS_DEGREE] * pow(slope, HS_DEGREE - i));
    return polynomial;
}

KZ_INLINE float hs_gain(const hs_gain_polynomial *polynomial, uint32_t bits) {
    /* K is 1 over the square of the scale. */
    float f = (float)(int32_t)bits, rest = fmaf(-f, f, 0x1.000004p62F), logarithm;
#ifdef __CUDA_ARCH__
    asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(logarithm) : "f"(rest));
#else
    logarithm = log2f(rest);
#endif
    float y = fmaf(polynomial->slope, logarithm, polynomial->offset), sum = y;
    for (int i = HS_DEGREE - 2; i >= 0; i--)
        sum = fmaf(sum, y, polynomial->terms[i]);
    return fmaf(f, sum, 1);
}

#endif

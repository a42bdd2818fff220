/* The steps of the formula for the tuned kernels, each in an instruction or two. */
#ifndef KZOO_SWIGLU_ARITHMETIC_CUH
#define KZOO_SWIGLU_ARITHMETIC_CUH

#include "form.h"

namespace {

/* e^(alpha x). Both instructions flush subnormals, which the bound's underflow term admits. */
__device__ inline float exponential(float x, float alpha = 1) {
    float y;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x * (alpha * 1.44269504F)));
    return y;
}

__device__ inline float reciprocal(float x) {
    float y;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
    return y;
}

__device__ inline float swish(swiglu_form form, float gate) {
    return gate * reciprocal(1 + exponential(-gate, form.alpha));
}

/* Unlike fminf, these let a NaN through. */
__device__ inline float gate_of(swiglu_form form, float a) {
#if __CUDA_ARCH__ >= 800
    asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(form.limit));
    return a;
#else
    return a > form.limit ? form.limit : a;
#endif
}

__device__ inline float linear_of(swiglu_form form, float b) {
#if __CUDA_ARCH__ >= 860
    asm("min.NaN.xorsign.abs.f32 %0, %0, %1;" : "+f"(b) : "f"(form.limit));
    return b + form.shift;
#else
    return (fabsf(b) > form.limit ? copysignf(form.limit, b) : b) + form.shift;
#endif
}

} // namespace

#endif

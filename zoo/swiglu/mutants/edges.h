/* Two ways to lose the ends of a type's range, for the mutants of both passes. */
#ifndef KZOO_SWIGLU_MUTANTS_EDGES_H
#define KZOO_SWIGLU_MUTANTS_EDGES_H

#include "elements.h"

#include <float.h>

static inline float flushed(kz_type type, kz_type where, float x) {
    return type == where && fabsf(x) < (type == KZ_F16 ? 0x1p-14F : FLT_MIN) ? 0 : x;
}

static inline float clamped(float x, float limit) {
    return fabsf(x) > limit ? copysignf(limit, x) : x;
}

#endif

/* For the mutants of both passes that lose the last bits of a float32. */
#ifndef KZOO_SWIGLU_MUTANTS_MANTISSAS_H
#define KZOO_SWIGLU_MUTANTS_MANTISSAS_H

#include "elements.h"

/* Only where a model's activations lie, so that no edge value gives it away. */
static inline float coarse(float x, int bits) {
    return fabsf(x) < 6 ? cut(x, bits) : x;
}

#endif

/* For the mutants of both passes that declare the precision `storage`. */
#ifndef KZOO_SWIGLU_MUTANTS_STORAGE_H
#define KZOO_SWIGLU_MUTANTS_STORAGE_H

#include "elements.h"

/* The product as PyTorch makes it, with `wrong` for silu(a) in the 16-bit types. */
static inline float product(kz_type type, float wrong, float a, float factor) {
    return rounded(type, type == KZ_F32 ? silu(a) : wrong) * factor;
}

#endif

/* The arithmetic that a case does, and the least time that it can take on a device. */
#ifndef KZOO_LIMITS_H
#define KZOO_LIMITS_H

#include <kzoo/result.h>

typedef struct {
    const char *name; /* fp32, tf32, bf16, fp16 or fp8; NULL if no ceiling applies */
    double gflops;
} kz_arithmetic;

/* That of the wider of the two largest floating-point inputs, which are a product's factors. */
kz_arithmetic kz_arithmetic_of(const kz_layout *layout, kz_precision precision,
                               const kz_ceilings *ceilings);

#endif

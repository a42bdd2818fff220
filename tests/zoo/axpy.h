/* A toy op whose answer lies on the device: y = 3 x + y in place, and negative = x < 0. */
#ifndef KZOO_TEST_AXPY_H
#define KZOO_TEST_AXPY_H

#include <kzoo/variant.h>

typedef struct {
    size_t size;
    int64_t count;
    const float *x;
    float *y;
    bool *negative;
} kz_axpy_args;

typedef kz_axpy_args kz_axpy_host_args;

#endif

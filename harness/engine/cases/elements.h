/* Elements of any type as they are stored, and their conversions on the host. */
#ifndef KZOO_ELEMENTS_H
#define KZOO_ELEMENTS_H

#include "model/types.h"

/* The low bytes come first, so an element of any size starts the union. */
typedef union {
    uint64_t bits;
    double f64;
    float f32;
    uint32_t word;
    uint16_t half;
} kz_element;

/* Rounds floats into elements [first, first + count) of a dense array. For an integer type they
 * must be within its range. */
void kz_store_floats(kz_type type, const float *values, void *data, int64_t first, int count);

/* The nearest value of the type. Floats of fewer than 32 bits are reached through float32. */
kz_element kz_narrow(kz_type type, double value);

kz_element kz_element_at(kz_type type, const void *data, int64_t index);
void kz_set_element(kz_type type, void *data, int64_t index, kz_element element);
double kz_element_value(kz_type type, kz_element element);

#endif

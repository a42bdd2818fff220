/* Single elements of any type, as they are stored. */
#ifndef KZOO_ELEMENTS_H
#define KZOO_ELEMENTS_H

#include <kzoo/base.h>

/* The low bytes come first, so an element of any size starts the union. */
typedef union {
    uint64_t bits;
    double f64;
    float f32;
    uint32_t word;
    uint16_t half;
} kz_element;

static inline bool kz_is_float(kz_type type) {
    return type == KZ_F32 || type == KZ_F16 || type == KZ_BF16 || type == KZ_F64;
}

/* The nearest value of the type. The 16-bit floats are reached through float32. */
kz_element kz_narrow(kz_type type, double value);

kz_element kz_element_at(kz_type type, const void *data, int64_t index);
void kz_set_element(kz_type type, void *data, int64_t index, kz_element element);
double kz_element_value(kz_type type, kz_element element);

#endif

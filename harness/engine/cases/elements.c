#include "cases/elements.h"

#include <kzoo/float16.h>
#include <kzoo/layout.h>
#include <math.h>
#include <string.h>

kz_element kz_narrow(kz_type type, double value) {
    kz_element element = {0};
    if (type == KZ_F64)
        element.f64 = value;
    else if (type == KZ_F32)
        element.f32 = (float)value;
    else if (kz_is_float(type))
        element.half = (type == KZ_F16 ? kz_to_f16 : kz_to_bf16)((float)value);
    else
        element.bits = (uint64_t)llrint(value);
    return element;
}

kz_element kz_element_at(kz_type type, const void *data, int64_t index) {
    kz_element element = {0};
    memcpy(&element, (const char *)data + index * kz_type_size(type), (size_t)kz_type_size(type));
    return element;
}

void kz_set_element(kz_type type, void *data, int64_t index, kz_element element) {
    memcpy((char *)data + index * kz_type_size(type), &element, (size_t)kz_type_size(type));
}

double kz_element_value(kz_type type, kz_element element) {
    double value;
    kz_widen(type, &element, 0, 1, &value);
    return value;
}

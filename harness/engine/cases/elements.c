#include "cases/elements.h"

#include <kzoo/float8.h>
#include <pthread.h>

/* Floats of up to 16 bits are looked up. The rows of the other types are never touched. */
static float tabulated[KZ_TYPES][1 << 16];

static void tabulate(void) {
    for (int type = 0; type < KZ_TYPES; type++) {
        const kz_type_info *info = kz_type_info_of((kz_type)type);
        if (info->kind == KZ_FLOATING && info->size <= 2)
            for (uint64_t bits = 0; bits < 1U << 8 * info->size; bits++)
                tabulated[type][bits] = (float)kz_decode(info, bits);
    }
}

void kz_widen(kz_type type, const void *data, int64_t first, int64_t count, double *values) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate);
#define WIDEN(TYPE, name, stored, kind, ...)                                                       \
    case TYPE:                                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            stored element = ((const stored *)data)[first + i];                                    \
            values[i] = (kind) == KZ_FLOATING && sizeof element <= 2                               \
                            ? tabulated[TYPE][(uint16_t)element]                                   \
                            : (double)element;                                                     \
        }                                                                                          \
        break;
    switch (type) { KZ_TYPE_TABLE(WIDEN) }
}

KZ_WIDE_SIMD void kz_store_floats(kz_type type, const float *values, void *data, int64_t first,
                                  int count) {
#define STORE(TYPE, name, stored, kind, digits, overflows_to, from_float, ...)                     \
    case TYPE:                                                                                     \
        for (int i = 0; i < count; i++)                                                            \
            ((stored *)data)[first + i] = (stored)from_float(values[i]);                           \
        break;
    switch (type) { KZ_TYPE_TABLE(STORE) }
}

kz_element kz_narrow(kz_type type, double value) {
    kz_element element = {0};
    if (type == KZ_F64)
        element.f64 = value;
    else if (kz_is_float(type))
        kz_store_floats(type, &(float){(float)value}, &element, 0, 1);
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

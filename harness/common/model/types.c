/* The table of element types, with the figures that follow from each row. */
#include "model/types.h"

#include <pthread.h>

#define ROW(type, name, stored, kind, digits, overflows_to, from_float, ...)                       \
    {type, name, sizeof(stored), kind, digits, overflows_to, __VA_ARGS__},
static kz_type_info types[] = {KZ_TYPE_TABLE(ROW)};

static void derive_float(kz_type_info *t) {
    uint64_t top = (UINT64_C(1) << (8 * t->size - 1)) - 1, one = UINT64_C(1) << (t->digits - 1);
    uint64_t largest = top - (t->overflows_to & KZ_INFINITY ? one : 1);
    t->largest = kz_decode(t, largest);
    t->least = -t->largest;
    t->roundoff = ldexp(1, -t->digits);
    t->smallest_normal = kz_decode(t, one);
    t->overflow = t->largest + (t->largest - kz_decode(t, largest - 1)) / 2;
}

static void derive_integer(kz_type_info *t) {
    double limit = ldexp(1, t->digits);
    t->largest = floor(nextafter(limit, 0));
    t->least = t->kind == KZ_SIGNED ? -limit : 0;
    t->smallest_normal = 1;
    t->overflow = INFINITY;
}

static void derive(void) {
    for (kz_type_info *t = types; t < types + KZ_TYPES; t++)
        (t->kind == KZ_FLOATING ? derive_float : derive_integer)(t);
}

const kz_type_info *kz_type_info_of(kz_type type) {
    static pthread_once_t derived = PTHREAD_ONCE_INIT;
    pthread_once(&derived, derive);
    return &types[type];
}

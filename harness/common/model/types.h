/* What the bits of an element stand for, on the host and on a GPU alike. */
#ifndef KZOO_MODEL_TYPES_H
#define KZOO_MODEL_TYPES_H

#include <kzoo/layout.h>

#include <math.h>
#include <string.h>

#define KZ_ONE_MORE(...) +1 /* NOLINT(bugprone-macro-parentheses) */
enum { KZ_TYPES = 0 KZ_TYPE_TABLE(KZ_ONE_MORE) };

static inline const char *kz_type_name(kz_type type) {
    return kz_type_info_of(type)->name;
}

static inline bool kz_is_float(kz_type type) {
    return kz_type_info_of(type)->kind == KZ_FLOATING;
}

/* Works from the format's definition, so that checking shares no bit tricks with the variants that
 * it checks. The bits above the element's own must be zeros. */
KZ_INLINE double kz_decode(const kz_type_info *type, uint64_t bits) {
    int unused = 64 - 8 * type->size;
    if (type->kind != KZ_FLOATING)
        return type->kind == KZ_SIGNED ? (double)((int64_t)(bits << unused) >> unused)
                                       : (double)bits;
    int mantissa_bits = type->digits - 1;
    uint64_t sign = UINT64_C(1) << (63 - unused), one = UINT64_C(1) << mantissa_bits;
    uint64_t mantissa = bits & (one - 1);
    int top = (int)((sign - 1) >> mantissa_bits), bias = top / 2;
    int exponent = (int)((bits & (sign - 1)) >> mantissa_bits);
    double magnitude =
        ldexp((double)(exponent ? one + mantissa : 2 * mantissa), exponent - bias - mantissa_bits);
    if (exponent == top && (type->overflows_to & KZ_INFINITY || mantissa == one - 1))
        magnitude = mantissa ? NAN : INFINITY;
    return bits & sign ? -magnitude : magnitude;
}

#endif

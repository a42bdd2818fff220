/* The rule by which one bounded element passes or fails. The host and every device share it. */
#ifndef KZOO_DEVICE_BOUNDS_H
#define KZOO_DEVICE_BOUNDS_H

#include "model/types.h"

#include <kzoo/op.h>

/* The error ratio of a NaN, an infinity or an inexact bit. It is finite, for JSON's sake. */
#define KZ_HOPELESS 1e30

/* The reference's error, plus half a unit in the last place of the type at |want| + error. */
KZ_INLINE double kz_bound_in(const kz_type_info *type, kz_bounded expected) {
    double binade = fabs(expected.want) + expected.error;
    uint64_t bits;
    memcpy(&bits, &binade, sizeof bits);
    bits &= UINT64_C(0x7FF0000000000000);
    memcpy(&binade, &bits, sizeof binade);
    return expected.error +
           (binade > type->smallest_normal ? binade : type->smallest_normal) * type->roundoff;
}

/* Whether a result within the error may be too large for the type, with this sign. */
KZ_INLINE bool kz_may_overflow(const kz_type_info *type, kz_bounded expected, double sign) {
    double want = sign * expected.want;
    return expected.may_be_infinite || want == INFINITY ||
           (isfinite(want) && isfinite(expected.error) && want + expected.error >= type->overflow);
}

/* The error over its bound. At most 1 passes. */
KZ_INLINE double kz_ratio_in(const kz_type_info *type, kz_bounded expected, double got) {
    if (isnan(got)) {
        bool overflowed =
            !(type->overflows_to & KZ_INFINITY) &&
            (kz_may_overflow(type, expected, 1) || kz_may_overflow(type, expected, -1));
        return isnan(expected.want) || expected.may_be_nan || overflowed ? 0 : KZ_HOPELESS;
    }
    bool is_extreme = isinf(got) || (type->overflows_to & KZ_LARGEST && fabs(got) == type->largest);
    if (got == expected.want || (is_extreme && kz_may_overflow(type, expected, got > 0 ? 1 : -1)))
        return 0;
    /* A bound that is infinite or negative would pass anything. */
    double bound = kz_bound_in(type, expected);
    if (!isfinite(expected.want) || !isfinite(expected.error) || bound <= 0)
        return KZ_HOPELESS;
    return fmin(fabs(got - expected.want) / bound, KZ_HOPELESS);
}

/* What an op expects of one bounded output: the fields of kz_expected that have these names. */
typedef struct {
    const void *want, *error;
    kz_type want_type, error_type;
    bool interleaved;
} kz_expected_array;

KZ_INLINE double kz_real_at(const void *array, kz_type type, int64_t i) {
    return type == KZ_F32 ? ((const float *)array)[i] : ((const double *)array)[i];
}

KZ_INLINE kz_bounded kz_expected_at(const kz_expected_array *a, int64_t i) {
    if (a->interleaved)
        return ((const kz_bounded *)a->want)[i];
    kz_bounded expected = {kz_real_at(a->want, a->want_type, i),
                           a->error ? kz_real_at(a->error, a->error_type, i) : 0, false, false};
    return expected;
}

/* A dense output, with what is expected of it. */
typedef struct {
    kz_type_info type;
    const char *got;
    int64_t count;
    kz_expected_array expected;
} kz_bounded_output;

/* All that a device does to judge element i. The result is never negative, and never NaN. */
KZ_INLINE double kz_ratio_at(const kz_bounded_output *output, int64_t i) {
    uint64_t bits = 0;
    for (int byte = 0; byte < output->type.size; byte++)
        bits |= (uint64_t)(uint8_t)output->got[i * output->type.size + byte] << 8 * byte;
    return kz_ratio_in(&output->type, kz_expected_at(&output->expected, i),
                       kz_decode(&output->type, bits));
}

#endif

#include "verify/compare.h"

#include "cases/case.h"
#include "cases/elements.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#if __FINITE_MATH_ONLY__ || defined(__ASSOCIATIVE_MATH__) || defined(__RECIPROCAL_MATH__)
#error "with fast-math, references are inexact and a NaN would pass: remove it from CFLAGS"
#endif

typedef struct {
    double half_unit; /* of the last place, at 1 */
    double smallest_normal;
    double overflow; /* the least magnitude that rounds to infinity */
    int digits;      /* enough to tell two values apart */
} format;

static format format_of(kz_type type) {
    switch (type) {
    case KZ_F32:
        return (format){0x1p-24, 0x1p-126, 0x1.ffffffp127, 9};
    case KZ_F16:
        return (format){0x1p-11, 0x1p-14, 0x1.ffep15, 6};
    case KZ_BF16:
        return (format){0x1p-8, 0x1p-126, 0x1.ffp127, 6};
    case KZ_F64:
        return (format){0x1p-53, DBL_MIN, INFINITY, 17};
    default:
        return (format){0, 1, INFINITY, 17};
    }
}

static inline double bound_in(format f, kz_bounded expected) {
    double binade = fabs(expected.want) + expected.error;
    uint64_t bits;
    memcpy(&bits, &binade, sizeof bits);
    bits &= UINT64_C(0x7FF0000000000000);
    memcpy(&binade, &bits, sizeof binade);
    return expected.error + (binade > f.smallest_normal ? binade : f.smallest_normal) * f.half_unit;
}

double kz_bound(kz_type type, kz_bounded expected) {
    return bound_in(format_of(type), expected);
}

double kz_element_ratio(kz_type type, kz_bounded expected, double got) {
    if (isnan(got))
        return isnan(expected.want) || expected.may_be_nan ? 0 : KZ_HOPELESS;
    if (got == expected.want || (isinf(got) && expected.may_be_infinite))
        return 0;
    /* A bound that is not finite would pass anything. */
    if (!isfinite(expected.want) || !isfinite(expected.error))
        return KZ_HOPELESS;
    if (isinf(got)) {
        double reach = (got > 0 ? expected.want : -expected.want) + expected.error;
        return reach >= format_of(type).overflow ? 0 : KZ_HOPELESS;
    }
    return fmin(fabs(got - expected.want) / kz_bound(type, expected), KZ_HOPELESS);
}

void kz_prepare_chunk(kz_chunk *chunk) {
    if (chunk->view->check != KZ_BOUNDED)
        return;
    const kz_bounded *want = chunk->want;
    format f = format_of(chunk->view->type);
    for (int64_t i = 0; i < chunk->count; i++) {
        double bound = bound_in(f, want[i]);
        chunk->bounds[i] = isfinite(bound) ? bound : NAN; /* which fails the quick test */
    }
}

static uint64_t bits_at(kz_type type, const void *data, int64_t element) {
    return kz_element_at(type, data, element).bits;
}

/* Records a wrong element, and says whether it is the worst so far. */
static bool add_wrong(kz_comparison *seen, const kz_view *view, const void *got, int64_t element,
                      double ratio, uint8_t poison) {
    uint64_t poisoned;
    memset(&poisoned, poison, sizeof poisoned);
    bool unwritten =
        view->initial < 0 && bits_at(view->type, got, element) == bits_at(view->type, &poisoned, 0);
    kz_spread_add(&seen->wrong, view, element, unwritten);
    if (ratio <= seen->worst_ratio)
        return false;
    seen->worst_ratio = ratio;
    seen->worst = element;
    return true;
}

static void compare_bounded(const kz_chunk *chunk, const void *got, uint8_t poison,
                            kz_comparison *seen) {
    const kz_bounded *want = chunk->want;
    double values[KZ_CHUNK], unremarkable = fmin(seen->worst_ratio, 1);
    kz_widen(chunk->view->type, got, chunk->first, chunk->count, values);
    for (int64_t i = 0; i < chunk->count; i++) {
        if (fabs(values[i] - want[i].want) <= unremarkable * chunk->bounds[i])
            continue;
        double ratio = kz_element_ratio(chunk->view->type, want[i], values[i]);
        if (ratio <= 1)
            seen->worst_ratio = fmax(seen->worst_ratio, ratio);
        else if (add_wrong(seen, chunk->view, got, chunk->first + i, ratio, poison))
            seen->expected = want[i];
        unremarkable = fmin(seen->worst_ratio, 1);
    }
}

static void compare_exact(const kz_chunk *chunk, const void *got, uint8_t poison,
                          kz_comparison *seen) {
    kz_type type = chunk->view->type;
    if (memcmp((const char *)got + chunk->first * kz_type_size(type), chunk->want,
               (size_t)(chunk->count * kz_type_size(type))) == 0)
        return;
    for (int64_t i = 0; i < chunk->count; i++) {
        uint64_t wanted = bits_at(type, chunk->want, i);
        if (bits_at(type, got, chunk->first + i) != wanted &&
            add_wrong(seen, chunk->view, got, chunk->first + i, KZ_HOPELESS, poison))
            seen->wanted_bits = wanted;
    }
}

void kz_compare_chunk(const kz_chunk *chunk, const void *got, uint8_t poison, kz_comparison *seen) {
    (chunk->view->check == KZ_BOUNDED ? compare_bounded : compare_exact)(chunk, got, poison, seen);
}

void kz_merge_comparison(kz_comparison *seen, const kz_comparison *other) {
    kz_spread wrong = seen->wrong;
    kz_spread_merge(&wrong, &other->wrong);
    if (other->worst_ratio > seen->worst_ratio ||
        (other->worst_ratio == seen->worst_ratio && other->worst < seen->worst))
        *seen = *other;
    seen->wrong = wrong;
}

static kz_word exact_text(kz_type type, uint64_t bits) {
    if (type == KZ_U64 || type == KZ_I64) /* which a double would round */
        return type == KZ_U64 ? kz_format("%" PRIu64, bits) : kz_format("%" PRId64, (int64_t)bits);
    double value = kz_element_value(type, (kz_element){bits});
    format f = format_of(type);
    return f.half_unit == 0 ? kz_format("%.0f", value)
                            : kz_format("%.*g (0x%" PRIx64 ")", f.digits, value, bits);
}

void kz_report_comparison(const kz_comparison *seen, const kz_view *view, const void *got,
                          kz_findings *findings) {
    char text[KZ_DETAIL_SIZE] = "";
    if (seen->wrong.count) {
        kz_append(text, sizeof text, "%s: ", kz_element_name(view, seen->worst).text);
        if (view->check == KZ_BOUNDED) {
            double value;
            int digits = format_of(view->type).digits;
            kz_widen(view->type, got, seen->worst, 1, &value);
            kz_append(text, sizeof text, "got %.*g, want %.*g, bound %.3g; ", digits, value, digits,
                      seen->expected.want, kz_bound(view->type, seen->expected));
        } else {
            kz_append(text, sizeof text, "got %s, want %s, bound 0; ",
                      exact_text(view->type, bits_at(view->type, got, seen->worst)).text,
                      exact_text(view->type, seen->wanted_bits).text);
        }
        kz_describe_spread(&seen->wrong, view, text, sizeof text);
    }
    kz_require(findings, seen->worst_ratio, 1, "%s", text);
}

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

double kz_bound(kz_type type, kz_bounded expected) {
    return kz_bound_in(kz_type_info_of(type), expected);
}

double kz_element_ratio(kz_type type, kz_bounded expected, double got) {
    return kz_ratio_in(kz_type_info_of(type), expected, got);
}

void kz_prepare_chunk(kz_chunk *chunk) {
    if (chunk->view->check != KZ_BOUNDED)
        return;
    const kz_bounded *want = chunk->want;
    const kz_type_info type = *kz_type_info_of(chunk->view->type);
    for (int64_t i = 0; i < chunk->count; i++) {
        double bound = kz_bound_in(&type, want[i]);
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

/* Enough to tell two values of the type apart. */
static int decimal_digits(kz_type type) {
    int digits = kz_is_float(type) ? kz_type_info_of(type)->digits : DBL_MANT_DIG;
    return (int)kz_max(6, 2 + digits * 3 / 10);
}

static kz_word exact_text(kz_type type, uint64_t bits) {
    if (type == KZ_U64 || type == KZ_I64) /* which a double would round */
        return type == KZ_U64 ? kz_format("%" PRIu64, bits) : kz_format("%" PRId64, (int64_t)bits);
    double value = kz_element_value(type, (kz_element){bits});
    return kz_is_float(type) ? kz_format("%.*g (0x%" PRIx64 ")", decimal_digits(type), value, bits)
                             : kz_format("%.0f", value);
}

void kz_report_comparison(const kz_comparison *seen, const kz_view *view, const void *got,
                          kz_findings *findings) {
    char text[KZ_DETAIL_SIZE] = "";
    if (seen->wrong.count) {
        kz_append(text, sizeof text, "%s: ", kz_element_name(view, seen->worst).text);
        if (view->check == KZ_BOUNDED) {
            double value;
            int digits = decimal_digits(view->type);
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

#include "properties.h"

#include "../../cases/bounds.h"

#include <inttypes.h>
#include <kzoo/float8.h>
#include <math.h>
#include <swiglu_reference.h>

/* The least magnitude that float32 rounds to infinity, and the quotients' errors. */
static const double overflow = 0x1.ffffffp127, scale_error = 4 * 0x1p-24, code_error = 8 * 0x1p-24;

enum { CODES = 256, SPAN = 1024 /* columns that are judged at once: a whole number of groups */ };

/* A code's value, and how far below and above that lie the quotients that round to it. */
typedef struct {
    double value, reach[2];
} code_range;

static code_range range_of(int code) {
    int magnitude = code & 0x7F, is_negative = code >> 7;
    double value = kz_from_e4m3((uint8_t)magnitude);
    double outward =
        value == KZ_E4M3_MAX ? INFINITY : (kz_from_e4m3((uint8_t)(magnitude + 1)) - value) / 2;
    double inward = magnitude == 0 ? outward : (value - kz_from_e4m3((uint8_t)(magnitude - 1))) / 2;
    return is_negative ? (code_range){-value, {outward, inward}}
                       : (code_range){value, {inward, outward}};
}

typedef struct {
    const kz_case *c;
    const kz_evidence *evidence;
    const uint8_t *codes;
    const float *scales;
    int64_t rows, cols, group, groups; /* `group` is never 0 */
    double limit;
    bool pow2, transposed;
    code_range ranges[CODES];
} judge;

/* The worst of the codes, or of the scales. */
typedef struct {
    double ratio;
    int64_t at, wrong;
    double low, high; /* of the scales that would pass; for a code, its quotient and its scale */
} worst;

static void merge(worst *seen, worst other) {
    other.wrong += seen->wrong;
    if (other.ratio > seen->ratio || (other.ratio == seen->ratio && other.at < seen->at))
        *seen = other;
    seen->wrong = other.wrong;
}

/* ---- Codes ---- */

static bool may_overflow(kz_bounded c) {
    return c.may_be_infinite || fabs(c.want) + c.error >= overflow;
}

static bool must_overflow(kz_bounded c) {
    return isinf(c.want) || fabs(c.want) - c.error >= overflow;
}

/* The distance from a code's value that a finite c may have, and has. */
static inline double allowed(kz_bounded c, double factor, const code_range *code,
                             double *distance) {
    double quotient = c.want * factor;
    *distance = fabs(quotient - code->value);
    return code->reach[quotient > code->value] + c.error * factor + code_error * fabs(quotient);
}

static double code_ratio(kz_bounded c, double scale, const code_range *code) {
    if (isnan(code->value))
        return isnan(c.want) || c.may_be_nan || (isinf(scale) && may_overflow(c)) ? 0 : INFINITY;
    if (isnan(c.want))
        return INFINITY;
    if (isinf(scale))
        return code->value == 0 && !must_overflow(c) ? 0 : INFINITY;
    if (may_overflow(c) && fabs(code->value) == KZ_E4M3_MAX &&
        (c.may_be_infinite || code->value * c.want > 0))
        return 0;
    if (must_overflow(c))
        return INFINITY;
    double distance, most = allowed(c, 1 / scale, code, &distance);
    return distance / most;
}

/* What a right kernel may find a group's largest magnitude to be. */
typedef struct {
    double low, high;
} interval;

static void include(interval *largest, kz_bounded c) {
    if (isnan(c.want))
        return;
    largest->high = may_overflow(c) ? INFINITY : fmax(largest->high, fabs(c.want) + c.error);
    if (!c.may_be_nan)
        largest->low = must_overflow(c) ? INFINITY : fmax(largest->low, fabs(c.want) - c.error);
}

/* For `count` elements of one group, from the element `first`. Nearly all take the short way. */
static void judge_codes(const judge *j, const kz_bounded *want, int64_t first, int64_t count,
                        double scale, interval *largest, worst *seen) {
    const bool has_scale = scale > 0;
    double factor = 1 / scale, unremarkable = fmin(seen->ratio, 1);
    interval plain = *largest;
    for (int64_t i = 0; i < count; i++) {
        kz_bounded c = want[i];
        const code_range *code = &j->ranges[j->codes[first + i]];
        double low = fabs(c.want) - c.error, high = fabs(c.want) + c.error;
        double distance, most = allowed(c, factor, code, &distance);
        if (high < overflow && !c.may_be_nan && !c.may_be_infinite &&
            distance <= unremarkable * most) {
            plain.low = low > plain.low ? low : plain.low;
            plain.high = high > plain.high ? high : plain.high;
            continue;
        }
        include(largest, c);
        double ratio = has_scale ? code_ratio(c, scale, code) : 0;
        merge(seen, (worst){ratio, first + i, ratio > 1, c.want * factor, scale});
        unremarkable = fmin(seen->ratio, 1);
    }
    *largest = (interval){fmax(largest->low, plain.low), fmax(largest->high, plain.high)};
}

/* ---- Scales ---- */

static int64_t scale_index(const judge *j, int64_t row, int64_t group) {
    return j->transposed ? group * j->rows + row : row * j->groups + group;
}

static void judge_scale(const judge *j, int64_t at, interval largest, worst *seen) {
    double scale = j->scales[at];
    double low =
        kz_swiglu_scale_reference(largest.low / KZ_E4M3_MAX * (1 - scale_error), j->limit, j->pow2);
    double high = kz_swiglu_scale_reference(largest.high / KZ_E4M3_MAX * (1 + scale_error),
                                            j->limit, j->pow2);
    bool has_mantissa = (kz_float_bits(j->scales[at]) & 0x7FFFFF) != 0;
    if (scale >= low && scale <= high && !(j->pow2 && has_mantissa))
        return;
    double ratio = fabs(2 * scale - low - high) / (high - low);
    merge(seen, (worst){ratio > 1 ? ratio : INFINITY, at, 1, low, high});
}

/* ---- All of them ---- */

/* Columns [begin, end) of a row, which are whole groups. */
static void judge_groups(const judge *j, int64_t row, int64_t begin, int64_t end, worst *codes,
                         worst *scales) {
    kz_bounded want[SPAN];
    interval largest = {0, 0};
    if (j->cols == 0)
        judge_scale(j, scale_index(j, row, 0), largest, scales);
    for (int64_t span = begin; span < end; span += SPAN) {
        int64_t span_end = kz_min(span + SPAN, end);
        kz_swiglu_expect_unquantised(j->c, j->evidence->inputs, j->evidence->precision,
                                     row * j->cols + span, span_end - span, want);
        for (int64_t column = span; column < span_end; column += j->group) {
            int64_t group = column / j->group, at = scale_index(j, row, group);
            int64_t group_end = kz_min((group + 1) * j->group, end),
                    stop = kz_min(group_end, span_end);
            judge_codes(j, want + (column - span), row * j->cols + column, stop - column,
                        j->scales[at], &largest, codes);
            if (stop == group_end) {
                judge_scale(j, at, largest, scales);
                largest = (interval){0, 0};
            }
        }
    }
}

/* A wrong scale comes first, since the codes are judged under it. */
static void report(const judge *j, worst codes, worst scales, kz_findings *findings) {
    int64_t across = j->transposed ? j->rows : j->groups;
    if (scales.wrong)
        kz_require(findings, scales.ratio, 1,
                   "scales[%" PRId64 ", %" PRId64 "]: got %.9g, want %s%.9g to %.9g; %" PRId64
                   " of %" PRId64 " scales are wrong",
                   scales.at / across, scales.at % across, j->scales[scales.at],
                   j->pow2 ? "a power of two from " : "", scales.low, scales.high, scales.wrong,
                   j->rows * j->groups);
    else if (codes.ratio > 0)
        kz_require(findings, codes.ratio, 1,
                   "codes[%" PRId64 ", %" PRId64
                   "]: got %g, want the code of %.7g, under the stored scale %.9g; %" PRId64
                   " of %" PRId64 " codes are wrong",
                   codes.at / j->cols, codes.at % j->cols, kz_from_e4m3(j->codes[codes.at]),
                   codes.low, codes.high, codes.wrong, j->rows * j->cols);
}

kz_status kz_swiglu_quant_properties(const kz_case *c, const kz_evidence *evidence,
                                     kz_findings *findings) {
    int64_t cols = kz_integer(c, "cols"), group = kz_integer(c, "group");
    float limit = (float)kz_real(c, "scale_limit");
    judge j = {c,
               evidence,
               kz_data(evidence->outputs, "codes"),
               kz_data(evidence->outputs, "scales"),
               .rows = kz_integer(c, "rows"),
               .cols = cols,
               .group = group ? group : kz_max(cols, 1),
               .groups = group ? kz_divide_up(cols, group) : 1,
               .limit = limit > 0 ? limit : INFINITY,
               .pow2 = kz_integer(c, "pow2"),
               .transposed = kz_integer(c, "transposed")};
    for (int code = 0; code < CODES; code++)
        j.ranges[code] = range_of(code);
    int64_t width = group ? SPAN : j.group, per_row = group ? kz_divide_up(cols, SPAN) : 1;
    worst codes = {0}, scales = {0};
#pragma omp parallel if (j.rows * cols > INT64_C(8) * SPAN)
    {
        worst own_codes = {0}, own_scales = {0};
#pragma omp for schedule(guided)
        for (int64_t i = 0; i < j.rows * per_row; i++) {
            int64_t begin = i % per_row * width;
            judge_groups(&j, i / per_row, begin, kz_min(begin + width, cols), &own_codes,
                         &own_scales);
        }
#pragma omp critical(swiglu_quant_worst)
        {
            merge(&codes, own_codes);
            merge(&scales, own_scales);
        }
    }
    report(&j, codes, scales, findings);
    return KZ_OK;
}

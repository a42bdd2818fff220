/* swiglu_quant in plain loops, with one mistake. */
#ifndef KZOO_SWIGLU_QUANT_MUTANTS_FAULTS_H
#define KZOO_SWIGLU_QUANT_MUTANTS_FAULTS_H

#include "../../mutants/forms.h"
#include "../scaling.h"

typedef enum {
    RIGHT_QUANTISER,
    /* the values */
    ROUNDS_VALUES,
    SIGNED_MAXIMUM,
    SPREADS_NAN,
    SKIPS_INFINITY,
    MISSES_LAST,
    FIRST_COLUMNS,
    LONG_ROWS_TAIL,
    /* the scale */
    RANGE_240,
    NO_LEAST,
    OTHER_LEAST,
    SCALE_IN_BF16,
    NEAREST_POWER,
    POWER_PAST_LIMIT,
    LIMIT_ON_VALUES,
    LIMIT_LAST,
    /* the codes */
    TRUNCATES,
    THROUGH_F16,
    OVERFLOWS_TO_NAN,
    SATURATES_NAN,
    FLUSHES_CODES,
    UNROUNDED_SCALE,
    /* the places */
    WHOLE_GROUPS,
    NEVER_TRANSPOSES,
    DENSE_SCALES,
    DENSE_CODES,
    ALWAYS_128
} quant_fault;

typedef const kz_swiglu_quant_args *quant;

static inline float value_at(quant_fault fault, form_fault form, quant args, int64_t row,
                             int64_t column) {
    formed x = FORMED(form);
    float c = x.gate * x.s * x.linear;
    return fault == ROUNDS_VALUES ? rounded(args->type, c) : c;
}

static inline float largest_with(quant_fault fault, float largest, float c) {
    if (fault == SPREADS_NAN && (isnan(c) || isnan(largest)))
        return NAN;
    if (fault == SKIPS_INFINITY && isinf(c))
        return largest;
    return fmaxf(largest, fault == SIGNED_MAXIMUM ? c : fabsf(c));
}

static inline float scale_of(quant_fault fault, quant args, float largest) {
    swiglu_scaling scaling = swiglu_scaling_of(args);
    if (isnan(largest))
        return NAN;
    if (fault == NO_LEAST || fault == OTHER_LEAST)
        scaling.least = fault == NO_LEAST ? 0 : 1e-10F / KZ_E4M3_MAX;
    if (fault == POWER_PAST_LIMIT && args->scale_limit > 0)
        scaling.most = swiglu_round_up(args->scale_limit, scaling.dropped);
    if (fault == LIMIT_ON_VALUES)
        scaling.most /= KZ_E4M3_MAX;
    if (fault == NEAREST_POWER && args->pow2)
        largest /= sqrtf(2);
    float scale =
        swiglu_scale(&scaling, fault == RANGE_240 ? largest * (KZ_E4M3_MAX / 240) : largest);
    return fault == SCALE_IN_BF16 ? rounded(KZ_BF16, scale)
           : fault == LIMIT_LAST  ? fminf(scale, scaling.most)
                                  : scale;
}

static inline uint8_t code_of(quant_fault fault, float quotient) {
    if (fault == SATURATES_NAN)
        quotient = fminf(quotient, KZ_E4M3_MAX);
    if (fault == FLUSHES_CODES && fabsf(quotient) < 0x1p-6F)
        quotient = 0;
    quotient = fault == TRUNCATES     ? cut(quotient, 4)
               : fault == THROUGH_F16 ? rounded(KZ_F16, quotient)
                                      : quotient;
    return kz_to_e4m3(fault == OVERFLOWS_TO_NAN ? quotient : kz_saturate(quotient, KZ_E4M3_MAX));
}

static inline int64_t scale_place(quant_fault fault, quant args, int64_t row, int64_t group) {
    int64_t groups = swiglu_groups(args->cols, args->group);
    int64_t across = args->transposed ? args->rows : groups;
    int64_t stride = fault == DENSE_SCALES ? across : args->scales_stride;
    if (fault == NEVER_TRANSPOSES && args->transposed && stride == across)
        return row * groups + group;
    return args->transposed ? group * stride + row : row * stride + group;
}

static inline void quantise_group(quant_fault fault, form_fault form, quant args, int64_t row,
                                  int64_t group) {
    int64_t first = group * args->group,
            end = args->group ? kz_min(first + args->group, args->cols) : args->cols;
    int64_t seen_from = fault == ALWAYS_128 ? first / 128 * 128 : first;
    int64_t seen_to = fault == ALWAYS_128 && args->group ? kz_min(seen_from + 128, args->cols)
                      : fault == FIRST_COLUMNS           ? kz_min(end, first + 8192)
                      : fault == MISSES_LAST && end - first > 64 ? end - 1
                                                                 : end;
    if (fault == LONG_ROWS_TAIL && end - first > 8192)
        seen_to -= (end - first) % 16;
    if (fault == WHOLE_GROUPS && end - first < args->group)
        return;
    float largest = 0;
    for (int64_t column = seen_from; column < seen_to; column++)
        largest = largest_with(fault, largest, value_at(fault, form, args, row, column));
    float scale = args->scales[scale_place(fault, args, row, group)] =
        scale_of(fault, args, largest);
    if (fault == UNROUNDED_SCALE && args->pow2)
        scale = fmaxf(largest / KZ_E4M3_MAX, scale / 2);
    int64_t stride = fault == DENSE_CODES ? args->cols : args->codes_stride;
    for (int64_t column = first; column < end; column++)
        ((uint8_t *)args->codes)[row * stride + column] =
            code_of(fault, value_at(fault, form, args, row, column) / scale);
}

static inline kz_status quantise_with(quant_fault fault, form_fault form, quant args) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t group = 0; group < swiglu_groups(args->cols, args->group); group++)
            quantise_group(fault, form, args, row, group);
    return KZ_OK;
}

#endif

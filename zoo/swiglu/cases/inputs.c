#include "inputs.h"

#include "../cases.h"
#include "bounds.h"

#include <float.h>
#include <inttypes.h>
#include <kzoo/float16.h>
#include <math.h>
#include <stdlib.h>

enum { A, B, DC, OPERANDS };
static const char *const names[OPERANDS] = {"a", "b", "dc"};

enum { BATCH = 256 };

/* ---- Typical and hard values ---- */

/* Any sign and mantissa, from 2^-32 to 2^32 or from 2^-1 to 2^7, where the sigmoid saturates; or
 * an edge value. A product of three stays within float32, so the order of factors is free. */
static float hard_finite(uint32_t bits) {
    static const float edges[16] = {0,     0x1p-149F, 0x1p-133F, 0x1p-126F, 0x1p-24F, 1,
                                    1.25F, 1.278465F, 16.6F,     20,        87,       88.5F,
                                    89,    100,       104,       65504};
    uint32_t sign_and_mantissa = bits & 0x807FFFFF, choice = (bits >> 23) & 63;
    switch ((bits >> 29) & 3) {
    case 0:
        return copysignf(edges[choice & 15], kz_bits_float(bits));
    case 1:
        return kz_bits_float(sign_and_mantissa | (95 + choice) << 23);
    default:
        return kz_bits_float(sign_and_mantissa | (126 + (choice & 7)) << 23);
    }
}

/* Spreads the choices that a draw has already made over all 32 bits again. */
static uint32_t stir(uint32_t bits) {
    return (bits ^ bits >> 15) * 0x9E3779B1U;
}

/* Activations as a model has them. One in 1024 is hard: enough to be checked, too few for a slow
 * path to colour the time. */
KZ_WIDE_SIMD static void typical(const uint32_t *words, int count, float *values) {
    for (int i = 0; i < count; i++)
        values[i] = 2 * kz_bell(words[i]);
    for (int i = 0; i < count; i++)
        if (stir(words[i]) >> 22 == 0)
            values[i] = hard_finite(words[i]);
}

static float hard(uint32_t bits) {
    return stir(bits) >> 25 == 0 ? NAN : hard_finite(bits);
}

/* For `a`, and for `b` under a limit. Any other infinity would make the bound infinite too. */
static float hard_or_infinite(uint32_t bits) {
    return stir(bits) >> 25 == 1 ? copysignf(INFINITY, kz_bits_float(bits)) : hard(bits);
}

/* ---- The whole range of a type ----
 * These are made as bits, since a float on its way to 16 bits would lose a NaN's payload. */

typedef struct {
    int mantissa_bits;
    uint32_t sign, infinity, one;
} encoding;

static const encoding encodings[] = {[KZ_F32] = {23, 0x80000000, 0x7F800000, 0x3F800000},
                                     [KZ_F16] = {10, 0x8000, 0x7C00, 0x3C00},
                                     [KZ_BF16] = {7, 0x8000, 0x7F80, 0x3F80}};

/* Anything but an infinity. */
static uint32_t any_value(const encoding *e, uint32_t bits, uint32_t choice) {
    uint32_t normal = 1U << e->mantissa_bits, sign = bits & e->sign, mantissa = bits % normal;
    uint32_t shortened = mantissa >> choice / 16 % (uint32_t)e->mantissa_bits;
    switch (choice % 16) {
    case 0:
        return sign | e->infinity | (shortened ? shortened : normal - 1);
    case 1:
    case 2:
        return sign | (e->infinity - 1);
    case 3:
        return sign | (normal - 1 + bits % 2); /* either side of the least normal number */
    case 4:
    case 5:
    case 6:
        return sign | shortened;
    case 7:
    case 8:
        return sign | (e->one - 2 * normal + bits % (8 * normal)); /* from 1/4 to 64 */
    default:
        return sign | (bits & (e->sign - 1)) % e->infinity;
    }
}

static void put(const kz_buffers *inputs, int view, int64_t at, uint32_t bits) {
    if (inputs->layout->views[view].type == KZ_F32)
        memcpy((float *)inputs->data[view] + at, &bits, sizeof bits);
    else
        ((uint16_t *)inputs->data[view])[at] = (uint16_t)bits;
}

static double value_of(kz_type type, uint32_t bits) {
    if (type == KZ_F32)
        return kz_bits_float(bits);
    return (type == KZ_F16 ? kz_from_f16 : kz_from_bf16)((uint16_t)bits);
}

/* The order of factors stays free. Where float32 might overflow in some orders only, the element
 * is replaced by one whose result overflows in all: at a = 2.5, silu and its slope are above 1. */
static void extreme_element(kz_type type, const uint32_t *words, int operands, uint32_t *bits) {
    const encoding *e = &encodings[type];
    for (int i = 0; i < operands; i++)
        bits[i] = any_value(e, words[i], words[operands + i]);
    double reach = kz_swiglu_reach(operands > DC ? value_of(type, bits[DC]) : 1,
                                   value_of(type, bits[A]), value_of(type, bits[B]));
    if (reach <= FLT_MAX)
        return;
    int largest = operands > DC && words[A] % 2 ? DC : B;
    bits[A] = e->one + (5U << (e->mantissa_bits - 2));
    for (int i = B; i < operands; i++)
        bits[i] = (bits[i] & e->sign) | (i == largest ? e->infinity - 1 : e->one);
}

void kz_swiglu_fill_extreme(const kz_case *c, const kz_buffers *inputs) {
    int operands = kz_view_of(inputs, "dc") ? OPERANDS : DC;
    const kz_view *shape = kz_view_of(inputs, "a");
#pragma omp parallel for schedule(static) if (shape->count >= INT64_C(64) * BATCH)
    for (int64_t first = 0; first < shape->count; first += BATCH) {
        uint32_t words[BATCH][2 * OPERANDS], bits[BATCH][OPERANDS];
        int64_t count = kz_min(BATCH, shape->count - first);
        kz_random_words(c->seed, "extreme", first * 2 * OPERANDS, count * 2 * OPERANDS, *words);
        for (int64_t i = 0; i < count; i++)
            extreme_element(shape->type, words[i], operands, bits[i]);
        for (int operand = 0; operand < operands; operand++) {
            int view = kz_view_index(inputs->layout, names[operand]);
            for (int64_t i = 0; i < count; i++)
                put(inputs, view, first + i, bits[i][operand]);
        }
    }
}

/* ---- The descriptor's functions ---- */

static bool has_limit(const kz_case *c) {
    return (float)kz_real(c, "limit") > 0;
}

static void fill_split(const kz_case *c, const kz_buffers *inputs) {
    if (kz_is(c, "values", "extreme")) {
        kz_swiglu_fill_extreme(c, inputs);
        return;
    }
    for (int i = 0; i < OPERANDS && kz_view_of(inputs, names[i]); i++)
        if (kz_is(c, "values", "hard"))
            kz_fill(inputs, names[i], c->seed,
                    i == A || (i == B && has_limit(c)) ? hard_or_infinite : hard);
        else
            kz_fill_in_batches(inputs, names[i], c->seed, typical);
}

static void weave(const kz_buffers *split, void *both) {
    const kz_view *shape = kz_view_of(split, "a");
    bool is_wide = shape->type == KZ_F32;
#pragma omp parallel for schedule(static) if (shape->count >= INT64_C(256) * BATCH)
    for (int64_t i = 0; i < shape->count; i++)
        for (int half = A; half <= B; half++)
            if (is_wide)
                memcpy((float *)both + 2 * i + half, (float *)split->data[half] + i, sizeof(float));
            else
                ((uint16_t *)both)[2 * i + half] = ((uint16_t *)split->data[half])[i];
}

kz_status kz_swiglu_fill(const kz_case *c, const kz_buffers *inputs, kz_swiglu_filler *fill) {
    if (!kz_view_of(inputs, "ab")) {
        fill(c, inputs);
        return KZ_OK;
    }
    kz_layout layout = {0};
    for (int i = 0; i < (kz_view_of(inputs, "dc") ? OPERANDS : DC); i++)
        kz_add_view(&layout, kz_swiglu_matrix(c, names[i], KZ_IN, 0));
    size_t bytes = (size_t)(layout.views[A].count * kz_type_size(layout.views[A].type));
    char *halves = malloc(2 * bytes + 1);
    if (!halves)
        return kz_case_out_of_memory();
    kz_buffers split = {&layout, {halves, halves + bytes, kz_data(inputs, "dc")}};
    fill(c, &split);
    weave(&split, kz_data(inputs, "ab"));
    free(halves);
    return KZ_OK;
}

kz_status kz_swiglu_generate(const kz_case *c, const kz_buffers *inputs) {
    return kz_swiglu_fill(c, inputs, fill_split);
}

/* The generator stays where the bound holds, so only a user's data need be looked at. */
kz_status kz_swiglu_admit(const kz_case *c, const kz_buffers *inputs) {
    kz_type type = kz_swiglu_type(c);
    int64_t cols = kz_integer(c, "cols"),
            total = inputs->supplied ? kz_integer(c, "rows") * cols : 0;
    const void *gradient = kz_data(inputs, "dc");
    kz_swiglu_halves halves = kz_swiglu_inputs(inputs);
    double limit = has_limit(c) ? (float)kz_real(c, "limit") : INFINITY, b[BATCH], dc[BATCH] = {0};
    for (int64_t first = 0; first < total; first += BATCH) {
        int64_t count = kz_min(BATCH, total - first);
        kz_swiglu_widen(type, halves.second, halves.step, first, count, b);
        if (gradient)
            kz_widen(type, gradient, first, count, dc);
        for (int64_t i = 0; i < count; i++) {
            double size = fabs(b[i]) > limit ? limit : fabs(b[i]);
            const char *what = isinf(size) ? "b" : isinf(dc[i]) ? "dc" : "(dc b)";
            if (isinf(size) || isinf(dc[i]) || fabs(dc[i]) * size > FLT_MAX)
                return kz_fail(KZ_BAD_INPUT,
                               "%s[%" PRId64 ", %" PRId64
                               "] is infinite in float32, which leaves no error bound",
                               what, (first + i) / cols, (first + i) % cols);
        }
    }
    return KZ_OK;
}

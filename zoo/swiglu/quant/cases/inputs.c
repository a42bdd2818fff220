#include "inputs.h"

#include "../../cases.h"
#include "../../cases/inputs.h"

#include <kzoo/float16.h>
#include <math.h>

/* Activations as a model has them, of which one in 1024 is an outlier. */
KZ_WIDE_SIMD static void typical(const uint32_t *words, int count, float *values) {
    for (int i = 0; i < count; i++)
        values[i] = (words[i] * 0x9E3779B1U >> 22 == 0 ? 16.0F : 2.0F) * kz_bell(words[i]);
}

/* What makes one group hard. Those from NAN_GATE on change a single element. */
typedef enum {
    ORDINARY,
    ZEROS,
    TINY,
    LARGE,
    SATURATED,
    NEGATIVE,
    ALL_NAN,
    NAN_GATE,
    NAN_LINEAR,
    INFINITE_GATE,
    INFINITE_LINEAR,
    ZERO_TIMES_INFINITY,
    OVERFLOWS,
    OUTLIER,
    LAST_OUTLIER,
    POWER_OF_TWO,
    TROUBLES
} trouble;

typedef struct {
    float a, b;
} element;

/* `power` is from 2^0 to 2^12, and the same for a whole group. */
static element troubled(trouble kind, element x, float power) {
    switch (kind) {
    case ZEROS:
        return (element){0 * x.a, x.b};
    case TINY: /* on both sides of the least scale */
        return (element){x.a / 256 / power, x.b};
    case LARGE:
        return (element){x.a, x.b * power / 4};
    case SATURATED:
        return (element){32 * x.a, 4 * x.b};
    case NEGATIVE:
        return (element){fabsf(x.a), -1 - fabsf(x.b)};
    case ALL_NAN:
    case NAN_GATE:
        return (element){copysignf(NAN, x.a), x.b};
    case NAN_LINEAR:
        return (element){x.a, copysignf(NAN, x.b)};
    case INFINITE_GATE:
        return (element){copysignf(INFINITY, x.a), x.b};
    case INFINITE_LINEAR:
        return (element){x.a, copysignf(INFINITY, x.b)};
    case ZERO_TIMES_INFINITY:
        return (element){0, INFINITY};
    case OVERFLOWS:
        return (element){0x1p100F, copysignf(0x1p100F, x.b)};
    case OUTLIER:
    case LAST_OUTLIER:
        return (element){20, copysignf(100, x.b) + x.b};
    case POWER_OF_TWO: /* the plain c is 448 times one */
        return (element){64, 7 * power};
    default:
        return x;
    }
}

static void put(kz_type type, void *data, int64_t at, float value) {
    if (type == KZ_F32)
        ((float *)data)[at] = value;
    else
        ((uint16_t *)data)[at] = (type == KZ_F16 ? kz_to_f16 : kz_to_bf16)(value);
}

static void trouble_group(const kz_case *c, const kz_buffers *inputs, int64_t first,
                          int64_t count) {
    uint32_t words[3];
    kz_random_words(c->seed, "troubles", 3 * first, 3, words);
    trouble kind = c->probe ? LAST_OUTLIER : words[0] % TROUBLES;
    if (kind >= NAN_GATE) {
        first += kind == LAST_OUTLIER ? count - 1 : words[1] % count;
        count = 1;
    }
    kz_type type = kz_swiglu_type(c);
    void *as = kz_data(inputs, "a"), *bs = kz_data(inputs, "b");
    for (int64_t i = first; i < first + count; i++) {
        double a, b;
        kz_widen(type, as, i, 1, &a);
        kz_widen(type, bs, i, 1, &b);
        element x = troubled(kind, (element){(float)a, (float)b}, (float)(1 << words[2] % 13));
        put(type, as, i, x.a);
        put(type, bs, i, x.b);
    }
}

static void fill(const kz_case *c, const kz_buffers *inputs) {
    if (kz_is(c, "values", "extreme")) {
        kz_swiglu_fill_extreme(c, inputs);
        return;
    }
    kz_fill_in_batches(inputs, "a", c->seed, typical);
    kz_fill_in_batches(inputs, "b", c->seed, typical);
    int64_t cols = kz_integer(c, "cols"),
            group = kz_integer(c, "group") ? kz_integer(c, "group") : cols;
    int64_t rows = (c->probe || kz_is(c, "values", "hard")) && cols > 0 ? kz_integer(c, "rows") : 0;
#pragma omp parallel for schedule(static) if (rows * cols >= 1 << 16)
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < cols; column += group)
            trouble_group(c, inputs, row * cols + column, kz_min(group, cols - column));
}

/* A long row's maximum seldom lies in its last few columns, so the probe puts it in the last. */
kz_status kz_swiglu_quant_generate(const kz_case *c, const kz_buffers *inputs) {
    bool has_long_rows = kz_integer(c, "group") == 0 && kz_integer(c, "cols") > 128;
    if (c->probe && (!has_long_rows || kz_is(c, "values", "extreme")))
        return KZ_UNSUPPORTED;
    return kz_swiglu_fill(c, inputs, fill);
}

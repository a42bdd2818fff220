#include "cases/stock.h"

#include "cases/elements.h"
#include "cases/generate.h"
#include "model/axes.h"

#include <math.h>
#include <string.h>

enum { SIGNED, LARGE, SMALL, OFFSET, TIED, NEGATIVE };

const char *const kz_stock_names[] = {"signed", "large",    "small", "offset",
                                      "tied",   "negative", NULL};

/* A draw is mean + scale * x. With `levels`, x is one of that many integers, from 0; without, it is
 * bell-shaped. */
typedef struct {
    float mean, scale;
    uint32_t levels;
} distribution;

static distribution of_floats(const kz_type_info *type, int kind) {
    float far = fminf(1000, floorf(ldexpf(0.98F, type->digits)));
    switch (kind) {
    case LARGE: /* exp overflows float32, and yet a square fits float16 */
        return (distribution){0, 64};
    case SMALL: /* a square is about the usual epsilon */
        return (distribution){0, fmaxf(0x1p-10F, 4 * (float)type->smallest_normal)};
    case OFFSET: /* the mean's square swamps the variance, in a type that still shows the spread */
        return (distribution){far, 0.3F};
    case NEGATIVE: /* every maximum is below zero, and exp underflows float32 */
        return (distribution){-far, 0.3F};
    case TIED:
        return (distribution){-1, 0.5F, 5};
    default:
        return (distribution){0, 1};
    }
}

/* Small enough that sums and products seldom overflow 32 bits. */
static distribution of_integers(const kz_type_info *type, int kind) {
    static const distribution kinds[] = {[SIGNED] = {-100, 1, 201}, [LARGE] = {-4096, 1, 8193},
                                         [SMALL] = {-2, 1, 5},      [OFFSET] = {100, 1, 5},
                                         [TIED] = {-1, 1, 3},       [NEGATIVE] = {-104, 1, 5}};
    distribution d = kinds[kind];
    d.mean = type->digits == 1 ? 0 : fmaxf(d.mean, (float)type->least);
    d.levels = (uint32_t)fmin(d.levels, type->largest - d.mean + 1);
    return d;
}

KZ_WIDE_SIMD static void draw(const void *closure, const uint32_t *words, int count,
                              float *values) {
    const distribution d = *(const distribution *)closure;
    for (int i = 0; d.levels && i < count; i++)
        values[i] = (float)(int32_t)((words[i] >> 16) * d.levels >> 16);
    for (int i = 0; !d.levels && i < count; i++)
        values[i] = kz_bell(words[i]);
    /* The product is exact as a double, so the bits are the same whether or not the two fuse. */
    for (int i = 0; i < count; i++)
        values[i] = (float)((double)d.mean + (double)d.scale * values[i]);
}

static void fill(const kz_view *view, void *data, int kind, uint64_t seed) {
    const kz_type_info *type = kz_type_info_of(view->type);
    distribution d = type->kind == KZ_FLOATING ? of_floats(type, kind) : of_integers(type, kind);
    kz_fill_view(view, data, seed, draw, &d);
}

kz_status kz_generate_stock(const kz_case *c, const kz_buffers *inputs) {
    int a = kz_axis_index(c->op, "values");
    if (a < 0 || c->op->axes[a].choices != kz_stock_names || !c->op->axes[a].steers)
        return kz_fail(KZ_BAD_INPUT, "%s needs KZ_STOCK_AXIS among its axes", c->op->name);
    for (const char *rest = c->op->axes[a].steers; *rest; rest += strspn(rest, " ")) {
        kz_word name = kz_format("%.*s", (int)strcspn(rest, " "), rest);
        const kz_view *view = kz_view_of(inputs, name.text);
        if (view && view->access & KZ_IN)
            fill(view, kz_data(inputs, name.text), (int)c->values[a], c->seed);
        rest += strcspn(rest, " ");
    }
    return KZ_OK;
}

kz_status kz_find_dtype(const char *dtype, const char *buffer, kz_type *type) {
#define ROW(TYPE, ...) TYPE,
    static const kz_type types[] = {KZ_TYPE_TABLE(ROW)};
#undef ROW
    for (int i = 0; i < KZ_COUNT(types); i++) {
        *type = types[i];
        if (strcmp(kz_type_info_of(*type)->dtype, dtype) == 0)
            return KZ_OK;
    }
    return kz_fail(KZ_BAD_INPUT, "`%s` is of %s, a type that kzoo lacks", buffer, dtype);
}

kz_status kz_fill_stock(const char *name, const char *dtype, void *data, int64_t count, int kind,
                        uint64_t seed) {
    kz_view view = {name, .count = count};
    KZ_TRY(kz_find_dtype(dtype, name, &view.type));
    fill(&view, data, kind, seed);
    return KZ_OK;
}

kz_status kz_describe_stock(const char *dtype, int kind, double parameters[3]) {
    kz_type type;
    KZ_TRY(kz_find_dtype(dtype, "a tensor", &type));
    distribution d = of_floats(kz_type_info_of(type), kind);
    parameters[0] = d.mean;
    parameters[1] = d.scale;
    parameters[2] = d.levels;
    return KZ_OK;
}

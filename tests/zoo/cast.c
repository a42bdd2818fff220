/* An op for the tests of element types: y = x * scale, rounded to `type`, and copy = x. */
#include <kzoo/float8.h>
#include <kzoo/op.h>

#include <math.h>

typedef struct {
    size_t size;
    int64_t count;
    kz_type type;
    float scale;
    const void *x;
    void *y, *copy;
} kz_cast_args;

static const char *const names[] = {"f8_e4m3", "f8_e5m2", "i8", "bool", "u16", NULL};
static const kz_type types[] = {KZ_F8_E4M3, KZ_F8_E5M2, KZ_I8, KZ_BOOL, KZ_U16};
static const kz_axis axes[] = {
    {"count", "1000", "elements", .max = 1 << 24},
    {"type", "f8_e4m3", "of every buffer", .choices = names, .kind = KZ_CHOICE},
    {"scale", "0.7", "the factor", .min = -1e6, .max = 1e6, .kind = KZ_REAL},
    {"bits", "0", "1: the inputs are random bits", .max = 1, .steers = "x"},
    {0}};
static const char *const edge[] = {"count=1,1000 type=f8_e4m3,f8_e5m2,i8,bool bits=0,1", NULL};

static kz_type type_of(const kz_case *c) {
    return types[kz_integer(c, "type")];
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_shape shape = KZ_SHAPE(kz_integer(c, "count"));
    kz_add_view(l, (kz_view){"x", type_of(c), shape, KZ_IN});
    kz_add_view(l, (kz_view){"y", type_of(c), shape, KZ_OUT, KZ_BOUNDED});
    kz_add_view(l, (kz_view){"copy", type_of(c), shape, KZ_OUT, KZ_EXACT});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 3 * kz_integer(c, "count") * kz_type_size(type_of(c))};
}

static float wide(uint32_t bits) {
    return 200 * kz_bell(bits);
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    if (kz_integer(c, "bits"))
        kz_fill_bits(inputs, "x", c->seed);
    else
        kz_fill(inputs, "x", c->seed, wide);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_cast_args *)args =
        (kz_cast_args){sizeof(kz_cast_args),       kz_integer(c, "count"), type_of(c),
                       (float)kz_real(c, "scale"), kz_data(device, "x"),   kz_data(device, "y"),
                       kz_data(device, "copy")};
}

/* An integer result is kept within its type, and rounded either way at a tie. */
static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const kz_type_info *type = kz_type_info_of(type_of(c));
    const char *x = kz_data(inputs, "x");
    kz_bounded *y = kz_data(&expected->want, "y");
    double roundoff = kz_roundoffs_of(expected->precision, type->type).intermediates;
    for (int64_t i = 0; i < expected->count; i++) {
        double want;
        kz_widen(type->type, x, expected->first + i, 1, &want);
        want *= (float)kz_real(c, "scale");
        y[i] = (kz_bounded){want, roundoff * fabs(want)};
        if (type->kind != KZ_FLOATING)
            y[i] = (kz_bounded){fmin(fmax(want, type->least), type->largest), y[i].error + 0.5};
    }
    memcpy(kz_data(&expected->want, "copy"), x + expected->first * type->size,
           (size_t)(expected->count * type->size));
    return KZ_OK;
}

KZ_OP(cast, .family = "toy", .summary = "scales narrow numbers", .axes = axes, .suites = {edge},
      .roundoffs = KZ_INTERMEDIATES, .layout = layout, .cost = cost, .generate = generate,
      .bind = bind, .reference = reference, .elementwise = true);

typedef const kz_cast_args *cast;

static float load(cast args, int64_t i) {
    const uint8_t *bytes = args->x;
    if (args->type == KZ_F8_E4M3 || args->type == KZ_F8_E5M2)
        return args->type == KZ_F8_E4M3 ? kz_from_e4m3(bytes[i]) : kz_from_e5m2(bytes[i]);
    if (args->type == KZ_U16)
        return ((const uint16_t *)args->x)[i];
    return args->type == KZ_I8 ? (float)(int8_t)bytes[i] : (float)bytes[i];
}

static uint16_t encode(kz_type type, float value) {
    if (type == KZ_F8_E4M3 || type == KZ_F8_E5M2)
        return type == KZ_F8_E4M3 ? kz_to_e4m3(value) : kz_to_e5m2(value);
    const kz_type_info *info = kz_type_info_of(type);
    return (uint16_t)lrint(fmin(fmax(value, info->least), info->largest));
}

static kz_status each(cast args, uint16_t (*result)(cast, float x)) {
    int64_t size = kz_type_size(args->type);
    for (int64_t i = 0; i < args->count; i++)
        memcpy((char *)args->y + i * size, &(uint16_t){result(args, load(args, i))}, (size_t)size);
    memcpy(args->copy, args->x, (size_t)(args->count * size));
    return KZ_OK;
}

static uint16_t rounded(cast args, float x) {
    return encode(args->type, x * args->scale);
}

static uint16_t saturated(cast args, float x) {
    const kz_type_info *type = kz_type_info_of(args->type);
    float limit = (float)fmax(type->largest, -type->least);
    return encode(args->type, kz_saturate(x * args->scale, limit));
}

static uint16_t one_unit_off(cast args, float x) {
    return rounded(args, x) ^ 1;
}

static uint16_t zero_on_overflow(cast args, float x) {
    return fabsf(x * args->scale) > kz_type_info_of(args->type)->overflow ? 0 : rounded(args, x);
}

static kz_status right(cast args, const kz_context *context) {
    return each(args, rounded);
}

static kz_status saturates(cast args, const kz_context *context) {
    return each(args, saturated);
}

static kz_status off_by_one(cast args, const kz_context *context) {
    return each(args, one_unit_off);
}

static kz_status loses_overflow(cast args, const kz_context *context) {
    return each(args, zero_on_overflow);
}

static kz_status skips_last(cast args, const kz_context *context) {
    kz_cast_args fewer = *args;
    fewer.count = kz_max(args->count - 1, 0);
    return right(&fewer, context);
}

/* As a bool, that is still true. */
static kz_status copies_twice_as_much(cast args, const kz_context *context) {
    right(args, context);
    for (int64_t i = 0; i < args->count; i++)
        ((uint8_t *)args->copy)[i] *= 2;
    return KZ_OK;
}

static const kz_knob slips[] = {{"slip", 0, 0, 99, 1, "the launch that is wrong"}, {0}};

/* It overflows in both ways by turns, so that its bits keep changing. */
static kz_status wanders(cast args, const kz_context *context) {
    static int launches;
    launches++;
    each(args, launches == context->knobs[0] ? one_unit_off : launches % 2 ? rounded : saturated);
    return KZ_OK;
}

KZ_VARIANT(cast, cpu, .role = KZ_CPU, .run = right, .deterministic = true);
KZ_VARIANT(cast, saturates, .role = KZ_TUNED, .run = saturates, .deterministic = true);
KZ_VARIANT(cast, off_by_one, .role = KZ_MUTANT, .run = off_by_one);
KZ_VARIANT(cast, loses_overflow, .role = KZ_MUTANT, .run = loses_overflow);
KZ_VARIANT(cast, skips_last, .role = KZ_MUTANT, .run = skips_last);
KZ_VARIANT(cast, doubles, .role = KZ_MUTANT, .run = copies_twice_as_much);
KZ_VARIANT(cast, wanders, .role = KZ_MUTANT, .run = wanders, .knobs = slips);
KZ_VARIANT(cast, stored, .role = KZ_MUTANT, .run = off_by_one, .precision = KZ_PRECISION_STORAGE);
KZ_VARIANT(cast, tf32, .role = KZ_MUTANT, .run = right, .precision = KZ_PRECISION_TF32);

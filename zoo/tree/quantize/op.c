/* tree_quantize as the harness sees it. tree.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>
#include <math.h>

static const kz_axis axes[] = {TREE_ROWS, TREE_FIXED_VALUES, TREE_RANGE, {0}};

static const char *const edge[] = {
    "rows=0,1,2,33,4096,4097 values=q31,q16 range=boundary",
    "rows=1,5001 values=q31,q16 range=typical,wide,largest,tiny,zero,nonfinite,vast",
    "rows=4099 values=q31,q16 range=boundary,nonfinite,vast offset=1,2",
    "rows=1200001 range=boundary,vast", NULL};
static const char *const quick[] = {HIGGS_ROWS " values=q31,q16", NULL};
static const char *const full[] = {"rows=500000,1180000,115000000", NULL};
static const char *const huge[] = {"rows=1100000001 range=boundary", NULL};
static const char *const cpu[] = {"rows=500000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_tree_add_gradients(c, l, KZ_F32);
    kz_add_view(
        l, (kz_view){"quantized", kz_tree_type(c), KZ_SHAPE(kz_integer(c, "rows"), 2), KZ_OUT});
    kz_add_view(l, (kz_view){"exponents", KZ_I32, KZ_SHAPE(2), KZ_OUT});
    kz_add_view(l, (kz_view){"nonfinite", KZ_U32, KZ_SHAPE(1), KZ_OUT});
}

/* The zoo's variants read the gradients twice. One that guesses the exponents from a sample, and
 * starts again only if it was wrong, need not. */
static kz_cost cost(const kz_case *c) {
    int64_t values = 2 * kz_integer(c, "rows");
    return (kz_cost){.bytes = values * (4 + kz_type_size(kz_tree_type(c))), .flops = 2 * values};
}

/* One flag stands for all the values, so many that are not finite hide one that goes unnoticed. A
 * probe has a single one: first as a gradient, and then as a hessian. */
static const float lone_values[] = {NAN, -NAN, INFINITY, INFINITY, -INFINITY, -INFINITY};

static kz_status generate_probe(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows"), index = c->probe - 1;
    if (rows == 0 || !kz_is(c, "range", "nonfinite"))
        return KZ_UNSUPPORTED;
    uint32_t bits;
    kz_random_words(c->seed, "lone value", index, 1, &bits);
    int64_t row = index == 0 ? 0 : index == 1 ? rows - 1 : tree_below(bits, rows);
    kz_fill(inputs, "gradients", c->seed, kz_bell);
    ((float *)kz_data(inputs, "gradients"))[2 * row + index % 2] = lone_values[index];
    return KZ_OK;
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    if (c->probe)
        return generate_probe(c, inputs);
    kz_tree_generate_gradients(c, inputs);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_quantize_args *)args =
        (kz_tree_quantize_args){.size = sizeof(kz_tree_quantize_args),
                                .type = kz_tree_type(c),
                                .rows = kz_integer(c, "rows"),
                                .gradients = kz_data(device, "gradients"),
                                .quantized = kz_data(device, "quantized"),
                                .exponents = kz_data(device, "exponents"),
                                .nonfinite = kz_data(device, "nonfinite")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const float *gradients = kz_data(inputs, "gradients");
    void *quantized = kz_data(&expected->want, "quantized");
    int32_t *exponents = kz_data(&expected->want, "exponents");
    int64_t rows = kz_integer(c, "rows");
    bool narrow = kz_tree_type(c) == KZ_I16, nonfinite = false;
    for (int which = 0; which < 2; which++)
        exponents[which] = kz_tree_exponent_reference(gradients, rows, which, narrow ? 14 : 30);
#pragma omp parallel for reduction(|| : nonfinite) if (rows > 4096)
    for (int64_t i = 0; i < 2 * rows; i++) {
        int32_t fixed = kz_tree_fixed_reference(gradients[i], exponents[i % 2]);
        if (narrow)
            ((int16_t *)quantized)[i] = (int16_t)fixed;
        else
            ((int32_t *)quantized)[i] = fixed;
        nonfinite = nonfinite || !isfinite(gradients[i]);
    }
    *(uint32_t *)kz_data(&expected->want, "nonfinite") = nonfinite;
    return KZ_OK;
}

KZ_OP(tree_quantize, .family = "tree", .summary = "gradients and hessians to fixed point",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .bind = bind, .reference = reference, .probes = KZ_COUNT(lone_values));

/* tree_grow as the harness sees it. tree.h states the contract. */
#include "../cases/training.h"

#include <kzoo/op.h>
#include <stdlib.h>

/* The first six are those of the primitives. */
static const char *const ranges[] = {"typical", "wide", "largest", "boundary", "tiny",
                                     "zero",    "ties", "close",   "scaled",   NULL};

static const kz_axis axes[] = {
    TREE_GROWTH_AXES("gradients"),
    TREE_STEERING(
        "gradients", "range", "typical",
        "typical follows `signal`; wide: any bits; largest, boundary: all at the extremes; "
        "ties: small whole numbers; close: gains that differ in their last bits; "
        "scaled: typical ones, with a negative exponent and one past 64",
        ranges),
    {0}};

/* A tuned variant treats large and small nodes differently, so some trees have both. */
static const char *const edge[] = {
    "rows=0,1,2,9 columns=2 depth=0,1,3 min_child_weight=0",
    "rows=3001 columns=1,16,17,33 depth=4 missing=0,0.2 values=q31,q16",
    "rows=3001 columns=5 depth=3 bin_count=2,3,9,33,255 missing=0.2",
    "rows=3001 columns=5 depth=3 offset=1,2,16 values=q31,q16",
    "rows=3001 columns=5 depth=4 skew=heavy,total missing=0,0.3,1",
    "rows=3001 columns=5 depth=5 lambda=0,30 gamma=0,8 min_child_weight=0,40",
    "rows=3001 columns=5 depth=4 signal=product,noise,constant learning_rate=1",
    "rows=3001 columns=5 depth=4 range=scaled lambda=0 min_child_weight=0 values=q31,q16",
    "rows=3001 columns=5 depth=4 range=wide,tiny,zero values=q31,q16 min_child_weight=0",
    ("rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties" TREE_EXACT_LIMITS),
    ("rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties lambda=0.1 "
     "min_child_weight=0 values=q31,q16"),
    "rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties gamma=0.1 min_child_weight=2",
    "rows=3001 columns=5 depth=9 bin_count=8 range=close",
    "rows=2500 columns=300 depth=3 bin_count=16 missing=0.1",
    "rows=70001 columns=4 depth=9 bin_count=32 missing=0.1",
    "rows=20001 columns=3 depth=12,16 bin_count=16 lambda=0 min_child_weight=0",
    "rows=140000 columns=2 depth=2 skew=heavy range=largest,boundary values=q31,q16",
    NULL};
static const char *const quick[] = {"rows=1000000 columns=28", NULL};
static const char *const full[] = {HIGGS " depth=6,10", EPSILON " depth=6,10", NULL};
static const char *const huge[] = {"rows=2200001 columns=2000 depth=3",
                                   "rows=140000000 columns=17 depth=2 skew=heavy range=largest",
                                   NULL};
static const char *const cpu[] = {"rows=30000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_tree_add_data(c, l);
    kz_tree_add_gradients(c, l, kz_tree_type(c));
    kz_add_view(l, (kz_view){"exponents", KZ_I32, KZ_SHAPE(2), KZ_IN});
    kz_tree_add_tree(c, l);
}

static kz_cost cost(const kz_case *c) {
    return kz_tree_growth_cost(c, 2 * kz_type_size(kz_tree_type(c)));
}

/* Like those of a logistic loss: gradients within +-1, and hessians of up to 1/4. */
static void follow_signal(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows");
    bool narrow = kz_tree_type(c) == KZ_I16;
    void *gradients = kz_data(inputs, "gradients");
#pragma omp parallel for if (rows >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += TREE_BATCH) {
        int count = (int)kz_min(TREE_BATCH, rows - first);
        float signal[TREE_BATCH];
        uint32_t words[2 * TREE_BATCH];
        kz_tree_draw_signal(c, inputs, first, count, signal);
        kz_random_words(c->seed, "gradients", 2 * first, 2 * (int64_t)count, words);
        for (int i = 0; i < 2 * count; i++) {
            int32_t size = (int32_t)(words[i] / 8 + (1U << (i % 2 ? 29 : 28)));
            int32_t value = i % 2 == 0 && signal[i / 2] > 0 ? -size : size;
            if (narrow)
                ((int16_t *)gradients)[2 * first + i] = (int16_t)(value >> 16);
            else
                ((int32_t *)gradients)[2 * first + i] = value;
        }
    }
}

/* Small nodes then have many splits that tie, or that meet a setting exactly. With `close`, the
 * last bits of the gradients decide among those. */
static void draw_ties(const kz_case *c, const kz_buffers *inputs) {
    int64_t count = 2 * kz_integer(c, "rows");
    bool narrow = kz_tree_type(c) == KZ_I16, close = kz_is(c, "range", "close");
    int32_t bits = close ? (narrow ? 13 : 29) : 0, *exponents = kz_data(inputs, "exponents");
    void *gradients = kz_data(inputs, "gradients");
    exponents[0] = exponents[1] = bits;
#pragma omp parallel for if (count >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < count; first += TREE_BATCH) {
        uint32_t words[TREE_BATCH];
        int64_t length = kz_min(TREE_BATCH, count - first);
        kz_random_words(c->seed, "gradients", first, length, words);
        for (int64_t i = 0; i < length; i++) {
            int32_t value = ((int32_t)(words[i] % 3) - (i % 2 == 0)) * (1 << bits);
            value += close && i % 2 == 0 && words[i] >> 31;
            if (narrow)
                ((int16_t *)gradients)[first + i] = (int16_t)value;
            else
                ((int32_t *)gradients)[first + i] = value;
        }
    }
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int32_t *exponents = kz_data(inputs, "exponents");
    bool scaled = kz_is(c, "range", "scaled");
    exponents[0] = scaled ? -40 : kz_tree_type(c) == KZ_I16 ? 14 : 30;
    exponents[1] = scaled ? 70 : exponents[0] + 2;
    kz_tree_generate_data(c, inputs);
    if (scaled || kz_is(c, "range", "typical"))
        follow_signal(c, inputs);
    else if (kz_is(c, "range", "ties") || kz_is(c, "range", "close"))
        draw_ties(c, inputs);
    else
        kz_tree_generate_gradients(c, inputs);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_tree_admit_exponents(inputs));
    return kz_tree_admit_data(c, inputs);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_grow_args *)args = (kz_tree_grow_args){.size = sizeof(kz_tree_grow_args),
                                                     .type = kz_tree_type(c),
                                                     .data = kz_tree_data_of(c, device),
                                                     .depth = kz_integer(c, "depth"),
                                                     .settings = kz_tree_settings_of(c),
                                                     .learning_rate = kz_real(c, "learning_rate"),
                                                     .gradients = kz_data(device, "gradients"),
                                                     .exponents = kz_data(device, "exponents"),
                                                     .tree = kz_tree_of(device)};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_tree_gradients given = kz_tree_gradients_of(inputs);
    int64_t count = 2 * kz_integer(c, "rows");
    int32_t *gradients = malloc((size_t)(count + 1) * sizeof *gradients);
    if (!gradients)
        return kz_case_out_of_memory();
    for (int64_t i = 0; i < count; i++)
        gradients[i] = given.q31 ? given.q31[i] : given.q16[i];
    kz_status status = kz_tree_expect_tree(c, inputs, gradients, kz_data(inputs, "exponents"),
                                           &expected->want, NULL);
    free(gradients);
    return status;
}

KZ_OP(tree_grow, .family = "tree", .summary = "a whole tree, from fixed-point gradients",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .reconcile = kz_tree_reconcile_data,
      .admit = admit, .bind = bind, .reference = reference, .properties = kz_tree_count_leaves);

/* tree_round as the harness sees it. tree.h states the contract. */
#include "../cases/training.h"

#include <kzoo/op.h>
#include <math.h>
#include <stdlib.h>

static const char *const losses[] = {
    [KZ_TREE_SQUARED] = "squared", [KZ_TREE_LOGISTIC] = "logistic", NULL};

typedef enum { TYPICAL, WIDE, TINY, VAST, TIES } range;
static const char *const ranges[] = {"typical", "wide", "tiny", "vast", "ties", NULL};

static const kz_axis axes[] = {
    TREE_GROWTH_AXES("labels"),
    TREE_CHOICE("loss", "logistic", "squared error, or the logistic loss", losses),
    {"weighted", "0", "1: each row has a weight", .max = 1},
    TREE_STEERING("labels weights scores", "range", "typical",
                  "wide: soft labels, scores past +-80, and weights of many sizes; tiny: "
                  "subnormals; vast: some squared gradients overflow, which makes their rows bad; "
                  "ties: whole labels and weights, and scores of +-0, as in a first round",
                  ranges),
    {0}};

#define EVERY_LOSS " loss=squared,logistic weighted=0,1"

static const char *const edge[] = {
    "rows=0,1,2 columns=2 depth=0,2 min_child_weight=0 loss=squared,logistic",
    ("rows=3001 columns=5 depth=0,1,4 missing=0.2 values=q31,q16" EVERY_LOSS),
    ("rows=3001 columns=5 depth=3 range=wide,tiny,vast lambda=0 min_child_weight=0" EVERY_LOSS),
    ("rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties loss=squared "
     "weighted=1" TREE_EXACT_LIMITS),
    ("rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties lambda=0.1 "
     "min_child_weight=0" EVERY_LOSS),
    "rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=ties loss=squared gamma=0.3",
    "rows=3001 columns=5 depth=9 bin_count=8 missing=0.2 range=wide min_child_weight=0",
    "rows=4096,8193 columns=17,40 depth=5 offset=0,1,16 weighted=1",
    "rows=3001 columns=5 depth=4 skew=heavy,total bin_count=2,256 missing=0,0.3",
    "rows=3001 columns=5 depth=6 lambda=30 gamma=0,8 min_child_weight=40 learning_rate=1",
    "rows=3001 columns=5 depth=4 signal=product,noise,constant",
    "rows=2500 columns=300 depth=3 bin_count=16 missing=0.1",
    "rows=70001 columns=4 depth=10 bin_count=32 missing=0.1",
    "rows=20001 columns=3 depth=16 bin_count=16 lambda=0 min_child_weight=0",
    NULL};
static const char *const quick[] = {HIGGS " depth=6,10", EPSILON " depth=6,10", NULL};
static const char *const full[] = {HIGGS " depth=6,10 signal=product",
                                   HIGGS " values=q16",
                                   HIGGS " loss=squared weighted=1",
                                   "rows=1100000 columns=28",
                                   BOSCH " depth=8 missing=0.8",
                                   AIRLINE,
                                   NULL};
static const char *const huge[] = {"rows=2200001 columns=2000 depth=3",
                                   "rows=540000000 columns=2 depth=3", NULL};
static const char *const cpu[] = {"rows=30000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t rows = kz_integer(c, "rows");
    kz_tree_add_data(c, l);
    kz_add_view(l, (kz_view){"labels", KZ_F32, KZ_SHAPE(rows), KZ_IN});
    if (kz_integer(c, "weighted"))
        kz_add_view(l, (kz_view){"weights", KZ_F32, KZ_SHAPE(rows), KZ_IN});
    kz_tree_add_tree(c, l);
    kz_add_view(l, (kz_view){"scores", KZ_F32, KZ_SHAPE(rows), KZ_IN_OUT});
    kz_add_view(l, (kz_view){"exponents", KZ_I32, KZ_SHAPE(2), KZ_OUT});
    kz_add_view(l, (kz_view){"bad_row", KZ_I64, KZ_SHAPE(1), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    return kz_tree_growth_cost(c, 12 + 4 * kz_integer(c, "weighted"));
}

static float unit_draw(uint32_t bits) {
    return (float)(bits >> 8) * 0x1p-24F;
}

static float draw_label(range r, bool logistic, float signal, uint32_t bits) {
    if (logistic)
        return r == WIDE ? (unit_draw(bits) + (signal > 0 ? 1.0F : 0)) / 2 : signal > 0 ? 1 : 0;
    if (r == TIES)
        return (float)(bits % 3) - 1;
    if (r == VAST)
        return bits % 509 == 0 ? -0x1.fp127F : signal * 0x1p120F;
    return r == TINY ? signal * 0x1p-130F : signal;
}

/* Typical scores are those of an early round. */
static float draw_score(range r, uint32_t bits) {
    const float scales[] = {
        [TYPICAL] = 0.25F, [WIDE] = 40, [TINY] = 0x1p-130F, [VAST] = 0x1p125F, [TIES] = 0};
    return kz_bell(bits) * scales[r] * (r == WIDE && bits >> 30 ? 0.125F : 1);
}

/* Some rows weigh nothing. */
static float draw_weight(range r, uint32_t bits) {
    if (r == TIES)
        return (float)(bits % 3);
    float weight = bits % 16 ? 0.5F + unit_draw(bits) : 0;
    return r == WIDE ? weight * (float)(1 << bits % 21) : r == TINY ? weight * 0x1p-120F : weight;
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows");
    float *labels = kz_data(inputs, "labels"), *weights = kz_data(inputs, "weights");
    float *scores = kz_data(inputs, "scores");
    range r = (range)kz_integer(c, "range");
    bool logistic = kz_is(c, "loss", "logistic");
    kz_tree_generate_data(c, inputs);
#pragma omp parallel for if (rows >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += TREE_BATCH) {
        int count = (int)kz_min(TREE_BATCH, rows - first);
        uint32_t words[TREE_BATCH][3];
        kz_tree_draw_signal(c, inputs, first, count, labels + first);
        kz_random_words(c->seed, "rows", 3 * first, 3 * (int64_t)count, (uint32_t *)words);
        for (int i = 0; i < count; i++) {
            labels[first + i] = draw_label(r, logistic, labels[first + i], words[i][0]);
            scores[first + i] = draw_score(r, words[i][1]);
            if (weights)
                weights[first + i] = draw_weight(r, words[i][2]);
        }
    }
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_round_args *)args = (kz_tree_round_args){.size = sizeof(kz_tree_round_args),
                                                       .type = kz_tree_type(c),
                                                       .loss = (kz_tree_loss)kz_integer(c, "loss"),
                                                       .data = kz_tree_data_of(c, device),
                                                       .depth = kz_integer(c, "depth"),
                                                       .settings = kz_tree_settings_of(c),
                                                       .learning_rate = kz_real(c, "learning_rate"),
                                                       .labels = kz_data(device, "labels"),
                                                       .weights = kz_data(device, "weights"),
                                                       .scores = kz_data(device, "scores"),
                                                       .tree = kz_tree_of(device),
                                                       .exponents = kz_data(device, "exponents"),
                                                       .bad_row = kz_data(device, "bad_row")};
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_round_args args;
    bind(c, inputs, &args);
    KZ_TRY(kz_tree_round_check(&args));
    return kz_tree_admit_data(c, inputs);
}

/* Gives the first bad row, or -1. */
static int64_t expect_gradients(const kz_tree_round_args *in, float *real, int32_t *fixed,
                                int32_t *exponents) {
    int64_t rows = in->data.rows, bad = rows;
#pragma omp parallel for reduction(min : bad) if (rows >= TREE_PARALLEL_FROM)
    for (int64_t row = 0; row < rows; row++)
        if (!kz_tree_gradient_reference(in->loss == KZ_TREE_LOGISTIC, in->labels[row],
                                        in->weights ? in->weights[row] : 1, in->scores[row],
                                        real + 2 * row))
            bad = kz_min(bad, row);
    if (bad < rows)
        return bad;
    for (int which = 0; which < 2; which++)
        exponents[which] =
            kz_tree_exponent_reference(real, rows, which, in->type == KZ_I16 ? 14 : 30);
#pragma omp parallel for if (rows >= TREE_PARALLEL_FROM)
    for (int64_t i = 0; i < 2 * rows; i++)
        fixed[i] = kz_tree_fixed_reference(real[i], exponents[i % 2]);
    return -1;
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_tree_round_args in, want;
    bind(c, inputs, &in);
    bind(c, &expected->want, &want);
    float *real = calloc((size_t)(2 * in.data.rows + 1), sizeof *real);
    int32_t *fixed = calloc((size_t)(2 * in.data.rows + 1), sizeof *fixed);
    kz_status status = real && fixed ? KZ_OK : kz_case_out_of_memory();
    if (status == KZ_OK) {
        *want.bad_row = expect_gradients(&in, real, fixed, want.exponents);
        status =
            kz_tree_expect_tree(c, inputs, fixed, want.exponents, &expected->want, want.scores);
    }
    free(real);
    free(fixed);
    return status;
}

KZ_OP(tree_round, .family = "tree", .summary = "a round of boosting: one more tree, and new scores",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .reconcile = kz_tree_reconcile_data,
      .admit = admit, .bind = bind, .reference = reference, .properties = kz_tree_count_leaves);

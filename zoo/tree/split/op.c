/* tree_split as the harness sees it. tree.h states the contract. */
#include "../cases/training.h"

#include <inttypes.h>
#include <kzoo/op.h>
#include <string.h>

typedef enum { TYPICAL, TIES, CLOSE, WIDE, ZERO } range;
static const char *const ranges[] = {"typical", "ties", "close", "wide", "zero", NULL};

static const kz_axis axes[] = {
    {"nodes", "32", "histograms", .max = KZ_TREE_MAX_NODES},
    TREE_COLUMNS(1),
    TREE_TRAINING_BINS,
    TREE_SETTINGS_AXES,
    {"missing", "0.5", "the share of columns that have missing values", .max = 1, .kind = KZ_REAL,
     .steers = "histogram"},
    TREE_STEERING("histogram exponents", "range", "typical",
                  "ties: small whole sums, and many empty bins; close: columns that differ in "
                  "their last bits; wide: sums of either sign past 2^53, and extreme exponents",
                  ranges),
    {0}};

static const char *const edge[] = {
    "nodes=0,1,3 columns=1,8,9,33 offset=0,1",
    "nodes=200 columns=1,3 bin_count=2,3,5 range=ties lambda=0,1 min_child_weight=0,2",
    "nodes=40 columns=70 bin_count=4,256 range=ties,close,zero",
    ("nodes=40 columns=2 missing=0,1 bin_count=8..10," TREE_WORD_EDGES),
    "nodes=100 columns=3 bin_count=7,256 range=wide lambda=0,1e30 min_child_weight=0",
    "nodes=100 columns=3 bin_count=16 gamma=0,4,1e30 min_child_weight=1,12 lambda=0.1",
    ("nodes=200 columns=3 bin_count=9 range=ties" TREE_EXACT_LIMITS),
    "nodes=200 columns=3 bin_count=9 range=ties gamma=0.3 min_child_weight=2",
    "nodes=10 columns=3 bin_count=16 lambda=1e30",
    "nodes=2 columns=1100 bin_count=16 range=typical,ties",
    NULL};
static const char *const quick[] = {"nodes=32 columns=28,2000", NULL};
static const char *const full[] = {"nodes=1,512 columns=28", "nodes=256 columns=2000", NULL};
static const char *const huge[] = {"nodes=600 columns=2000", NULL};
static const char *const cpu[] = {"nodes=32 columns=28", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t nodes = kz_integer(c, "nodes");
    kz_add_view(l,
                (kz_view){"histogram", KZ_I64,
                          KZ_SHAPE(nodes, kz_integer(c, "columns"), kz_integer(c, "bin_count"), 2),
                          KZ_IN});
    kz_add_view(l, (kz_view){"exponents", KZ_I32, KZ_SHAPE(2), KZ_IN});
    kz_add_view(l, (kz_view){"split_columns", KZ_U32, KZ_SHAPE(nodes), KZ_OUT});
    kz_add_view(l, (kz_view){"masks", KZ_U32, KZ_SHAPE(nodes, KZ_TREE_MASK_WORDS), KZ_OUT});
    kz_add_view(l, (kz_view){"gains", KZ_F64, KZ_SHAPE(nodes), KZ_OUT});
    kz_add_view(l, (kz_view){"child_sums", KZ_I64, KZ_SHAPE(nodes, 2, 2), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    int64_t nodes = kz_integer(c, "nodes");
    int64_t bins = nodes * kz_integer(c, "columns") * kz_integer(c, "bin_count");
    return (kz_cost){.bytes = 16 * bins + 76 * nodes, .flops = 10 * bins};
}

/* `shared` is the same for a bin in every column of a node. */
static int64_t draw_sum(range r, uint32_t bits, uint32_t shared, bool is_hessian) {
    int64_t size = is_hessian ? (int64_t)bits : (int32_t)bits;
    switch (r) {
    case TIES:
        return is_hessian ? bits % 4 / 2 + (bits % 16 == 3)
                          : (int64_t)(bits % 7 / 5) * (bits & 8 ? 1 : -1);
    case CLOSE:
        return (is_hessian ? (int64_t)shared : (int32_t)shared) * (1 << 20) + bits % 2;
    case WIDE: /* a tenth of the hessians are negative */
        return (size - (is_hessian ? UINT32_MAX / 10 : 0)) * (1 << 22) + shared % (1 << 22);
    case ZERO:
        return 0;
    default:
        return 4 * size;
    }
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t columns = kz_integer(c, "columns"), words = 2 * kz_integer(c, "bin_count");
    int64_t lines = kz_integer(c, "nodes") * columns, *histogram = kz_data(inputs, "histogram");
    range r = (range)kz_integer(c, "range");
    double limit = kz_real(c, "missing") * 0x1p32;
    const int32_t exponents[][2] = {
        [TYPICAL] = {31, 32}, [CLOSE] = {45, 47}, [WIDE] = {-126, 127}, [ZERO] = {0, 0}};
    memcpy(kz_data(inputs, "exponents"), exponents[r], sizeof *exponents);
#pragma omp parallel for if (lines * words >= TREE_PARALLEL_FROM)
    for (int64_t line = 0; line < lines; line++) {
        uint32_t own[2 * KZ_TREE_MAX_BINS + 1], shared[2 * KZ_TREE_MAX_BINS];
        kz_random_words(c->seed, "histogram", line * (words + 1), words + 1, own);
        kz_random_words(c->seed, "shared", line / columns * words, words, shared);
        int64_t filled = own[words] < limit ? words : words - 2;
        for (int64_t i = 0; i < words; i++)
            histogram[line * words + i] = i < filled ? draw_sum(r, own[i], shared[i], i % 2) : 0;
    }
    return KZ_OK;
}

/* The place in a column at which the magnitudes of its gradients or hessians reach 2^63, or -1. */
static int64_t overflow_in(const int64_t *sums, int64_t words) {
    uint64_t totals[2] = {0};
    for (int64_t i = 0; i < words; i++) {
        totals[i % 2] += sums[i] < 0 ? -(uint64_t)sums[i] : (uint64_t)sums[i];
        if (totals[i % 2] > INT64_MAX)
            return i;
    }
    return -1;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    int64_t columns = kz_integer(c, "columns"), words = 2 * kz_integer(c, "bin_count");
    const int64_t *histogram = kz_data(inputs, "histogram");
    for (int64_t line = 0, lines = kz_integer(c, "nodes") * columns; line < lines; line++) {
        int64_t at = overflow_in(histogram + line * words, words);
        if (at >= 0)
            return kz_fail(KZ_BAD_INPUT,
                           "histogram[%" PRId64 ", %" PRId64 ", %" PRId64 ", %" PRId64
                           "] brings its column's magnitudes to 2^63 or more",
                           line / columns, line % columns, at / 2, at % 2);
    }
    return kz_tree_admit_exponents(inputs);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_split_args *)args =
        (kz_tree_split_args){.size = sizeof(kz_tree_split_args),
                             .nodes = kz_integer(c, "nodes"),
                             .columns = kz_integer(c, "columns"),
                             .bin_count = kz_integer(c, "bin_count"),
                             .settings = kz_tree_settings_of(c),
                             .histogram = kz_data(device, "histogram"),
                             .exponents = kz_data(device, "exponents"),
                             .split_columns = kz_data(device, "split_columns"),
                             .masks = kz_data(device, "masks"),
                             .gains = kz_data(device, "gains"),
                             .child_sums = kz_data(device, "child_sums")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_tree_split_args in, want;
    bind(c, inputs, &in);
    bind(c, &expected->want, &want);
    kz_tree_rules rules = kz_tree_rules_of(c, in.exponents);
    int64_t words = 2 * in.columns * in.bin_count;
#pragma omp parallel for if (in.nodes * words >= TREE_PARALLEL_FROM)
    for (int64_t node = 0; node < in.nodes; node++) {
        kz_tree_choice best =
            kz_tree_split_reference(&rules, in.histogram + node * words, in.columns);
        want.split_columns[node] = (uint32_t)best.column;
        kz_tree_mask_reference(&rules, &best, want.masks + KZ_TREE_MASK_WORDS * node);
        want.gains[node] = best.gain;
        memcpy(want.child_sums + 4 * node, best.sums, sizeof best.sums);
    }
    return KZ_OK;
}

KZ_OP(tree_split, .family = "tree", .summary = "each node's best split, from its histogram",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .admit = admit, .bind = bind, .reference = reference);

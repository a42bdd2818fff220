/* tree_histogram as the harness sees it. tree.h states the contract. */
#include "cases/probes.h"

#include <kzoo/op.h>
#include <string.h>

static const char *const layouts[] = {
    [KZ_TREE_BY_COLUMN] = "column", [KZ_TREE_BY_ROW] = "row", NULL};

static const kz_axis axes[] = {
    TREE_ROWS,
    TREE_BINS_AXES(0),
    TREE_LEVEL_AXES,
    TREE_CHOICE("layout", "row", "row: the bins as tree_pack leaves them", layouts),
    TREE_CHOICE("values", "q31", "float32; or int32 or int16, summed in int64", kz_tree_values),
    TREE_RANGE,
    {0}};

#define EVERY_TYPE " values=f32,q31,q16"
#define EVERY_KIND " layout=column,row" EVERY_TYPE

/* At 300 columns a node's histogram outgrows any card's shared memory, even at 4 bytes a bin. The
 * last row gives each block of a large card more rows than its 32-bit words could sum without a
 * flush, and an odd sum past 2^53. */
static const char *const edge[] = {
    "rows=0,1 columns=0,3 nodes=0,2 values=f32,q31",
    "rows=300 columns=3 range=wide values=f32",
    "rows=1500 columns=3 nodes=1,5 order=repeated" EVERY_KIND,
    "rows=1500 columns=3 nodes=1,5 order=shuffled cover=backward,prefix" EVERY_TYPE,
    "rows=70001 columns=2 order=shuffled" EVERY_TYPE,
    LONG_SEGMENTS " columns=1 bin_count=16" EVERY_KIND,
    "rows=70001 columns=1 bin_count=1 nodes=66000 order=split cover=backward values=f32,q31",
    "rows=300 columns=300" EVERY_KIND,
    "rows=33,1025 columns=1,16,17,33" EVERY_KIND,
    "rows=2000 columns=13,70 bin_count=2,7 nodes=3 order=split" EVERY_KIND,
    "rows=1000 columns=5 bin_count=1,255 skew=heavy" EVERY_TYPE,
    "rows=20011 nodes=1,9 order=split,shuffled cover=ragged" EVERY_KIND,
    "rows=3001 columns=4 bin_count=16 nodes=1100 order=split cover=full,ragged values=f32,q31",
    "rows=3000 columns=13,40 nodes=2 offset=1" EVERY_KIND,
    "rows=1500 columns=3 bin_count=" TREE_WORD_EDGES " values=f32,q31",
    "rows=300 columns=500 bin_count=129 nodes=2 order=split" EVERY_TYPE,
    "rows=5000 columns=13,28 range=wide,boundary,tiny,zero" EVERY_TYPE,
    "rows=3000 columns=13 order=root,repeated range=vast values=f32",
    "rows=3000 columns=13,40 range=wide,nonfinite layout=column,row values=f32",
    "rows=1024,140000 columns=3,28 skew=total range=largest,boundary" EVERY_TYPE,
    "rows=9500001 columns=1 layout=column skew=total range=largest values=q31,q16",
    NULL};

static const char *const quick[] = {
    HIGGS EVERY_TYPE,       HIGGS " skew=heavy",          HIGGS " nodes=32 order=split",
    HIGGS " layout=column", EPSILON " layout=row,column", NULL};

static const char *const full[] = {
    HIGGS " nodes=32,256 order=split" EVERY_TYPE, HIGGS " values=f32 skew=heavy",
    EPSILON " nodes=32,256 order=split",          BOSCH " nodes=1,32,256 order=split",
    AIRLINE " nodes=1,32,256 order=split",        NULL};

static const char *const huge[] = {"rows=2200001 columns=2000 layout=column,row",
                                   "rows=140000000 columns=17 skew=total range=largest",
                                   "rows=40000000 columns=1 layout=column skew=total values=f32",
                                   NULL};

static const char *const cpu[] = {"rows=200000" EVERY_TYPE, "rows=200000 skew=heavy",
                                  "rows=200000 nodes=32 order=split", NULL};

static kz_tree_layout layout_of(const kz_case *c) {
    return (kz_tree_layout)kz_integer(c, "layout");
}

static void layout(const kz_case *c, kz_layout *l) {
    bool real = kz_tree_type(c) == KZ_F32;
    kz_tree_add_bins(c, l, layout_of(c));
    kz_tree_add_gradients(c, l, kz_tree_type(c));
    kz_tree_add_level(c, l);
    kz_add_view(l, (kz_view){"histogram", real ? KZ_F32 : KZ_I64,
                             KZ_SHAPE(kz_integer(c, "nodes"), kz_integer(c, "columns"),
                                      kz_integer(c, "bin_count"), 2),
                             KZ_OUT, real ? KZ_BOUNDED : KZ_EXACT});
}

/* No kernel need read the bins if there is only one, nor those of a row that adds nothing. */
static kz_cost cost(const kz_case *c) {
    int64_t rows = kz_integer(c, "rows"), columns = kz_integer(c, "columns");
    int64_t bin_count = kz_integer(c, "bin_count");
    kz_type type = kz_tree_type(c);
    bool zero = kz_is(c, "range", "zero");
    int64_t ids = zero ? 0 : 4 * kz_tree_least_covered(c);
    bool many_zeros = zero || (type != KZ_F32 && kz_is(c, "range", "tiny"));
    int64_t row_bytes = 2 * kz_type_size(type) + (many_zeros || bin_count == 1 ? 0 : columns);
    int64_t read = columns ? ids + row_bytes * kz_tree_least_distinct(c) : 0;
    int64_t written = kz_integer(c, "nodes") * columns * bin_count * (type == KZ_F32 ? 8 : 16);
    return (kz_cost){.bytes = read + written,
                     .flops = 2 * rows * columns,
                     .host_bytes = kz_tree_level_host_bytes(c)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    if (c->probe > kz_tree_probe_count(c))
        return KZ_UNSUPPORTED;
    kz_tree_generate_bins(c, inputs, layout_of(c));
    KZ_TRY(kz_tree_generate_level(c, inputs));
    (c->probe ? kz_tree_generate_probe : kz_tree_generate_gradients)(c, inputs);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_tree_admit_bins(c, inputs, layout_of(c)));
    return kz_tree_admit_level(c, inputs);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_histogram_args *)args =
        (kz_tree_histogram_args){.size = sizeof(kz_tree_histogram_args),
                                 .type = kz_tree_type(c),
                                 .layout = layout_of(c),
                                 .rows = kz_integer(c, "rows"),
                                 .columns = kz_integer(c, "columns"),
                                 .bin_count = kz_integer(c, "bin_count"),
                                 .nodes = kz_integer(c, "nodes"),
                                 .bins = kz_data(device, "bins"),
                                 .gradients = kz_data(device, "gradients"),
                                 .partition = kz_data(device, "partition"),
                                 .segments = kz_data(device, "segments"),
                                 .histogram = kz_data(device, "histogram")};
}

static kz_bounded bounded(const kz_case *c, const kz_tree_total *total, int which) {
    if (c->probe)
        return (kz_bounded){total->real[which], 0};
    double count = (double)total->count, additions = count > 0 ? count - 1 : 0;
    return (kz_bounded){total->real[which],
                        additions * 0x1p-24 * total->magnitude[which] + count * 0x1p-125};
}

/* A task takes a few columns through a node's rows a block at a time. One column on its own would
 * miss the cache at every cell of a wide row. */
enum { TASK_COLUMNS = 16, BLOCK_ROWS = 256, ENOUGH_TASKS = 64 };

static void expect_columns(const kz_case *c, const kz_buffers *inputs, int64_t node, int64_t first,
                           int64_t columns, void *want) {
    const uint32_t *segment = (const uint32_t *)kz_data(inputs, "segments") + 2 * node;
    const uint32_t *ids = (const uint32_t *)kz_data(inputs, "partition") + segment[0];
    kz_tree_bins bins = kz_tree_bins_of(inputs, layout_of(c));
    kz_tree_gradients gradients = kz_tree_gradients_of(inputs);
    kz_tree_total totals[TASK_COLUMNS][KZ_TREE_MAX_BINS];
    for (int64_t column = 0; column < columns; column++)
        memset(totals[column], 0, (size_t)kz_integer(c, "bin_count") * sizeof **totals);
    for (int64_t done = 0; done < segment[1]; done += BLOCK_ROWS)
        for (int64_t column = 0; column < columns; column++)
            kz_tree_histogram_reference(bins, first + column, gradients, ids + done,
                                        kz_min(segment[1] - done, BLOCK_ROWS), totals[column]);
    int64_t sums = 2 * kz_integer(c, "bin_count");
    int64_t at = (node * kz_integer(c, "columns") + first) * sums;
    bool real = kz_tree_type(c) == KZ_F32;
    for (int64_t column = 0; column < columns; column++)
        for (int64_t i = 0; i < sums; i++, at++)
            if (real)
                ((kz_bounded *)want)[at] = bounded(c, &totals[column][i / 2], (int)(i % 2));
            else
                ((int64_t *)want)[at] = totals[column][i / 2].exact[i % 2];
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    int64_t nodes = kz_integer(c, "nodes"), columns = kz_integer(c, "columns");
    int64_t width = kz_min(nodes * columns / ENOUGH_TASKS + 1, TASK_COLUMNS);
    int64_t groups = kz_divide_up(columns, width);
    void *want = kz_data(&expected->want, "histogram");
#pragma omp parallel for schedule(dynamic) if (kz_integer(c, "rows") * columns > 65536)
    for (int64_t task = 0; task < nodes * groups; task++) {
        int64_t first = task % groups * width;
        expect_columns(c, inputs, task / groups, first, kz_min(width, columns - first), want);
    }
    return KZ_OK;
}

KZ_OP(tree_histogram, .family = "tree", .summary = "gradient sums by node, column and bin",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .admit = admit, .bind = bind,
      .reference = reference, .probes = TREE_MOST_PROBES);

/* tree_bin as the harness sees it. tree.h states the contract. */
#include "../cases/training.h"

#include <kzoo/float16.h>
#include <kzoo/op.h>
#include <math.h>

static const char *const ranges[] = {"typical", "boundary", NULL};

static const kz_axis axes[] = {
    TREE_ROWS,
    TREE_COLUMNS(0),
    TREE_TRAINING_BINS,
    TREE_MISSING("features"),
    TREE_STEERING("features cuts", "range", "typical",
                  "boundary: values at and beside the cuts, which repeat, and include zeros, "
                  "subnormals and infinities",
                  ranges),
    {0}};

static const char *const edge[] = {
    "rows=0,1,3,4,1025 columns=0,1,3 missing=0.1",
    "rows=3001 columns=3 bin_count=2,3,4,17,33,129,130,255,256 range=typical,boundary missing=0.1",
    "rows=4096,40001 columns=5 range=boundary missing=0,1 offset=0,1",
    "rows=70 columns=700 range=boundary missing=0.1", NULL};
static const char *const quick[] = {"rows=2000000 columns=28", NULL};
static const char *const full[] = {HIGGS, EPSILON, BOSCH " missing=0.8", NULL};
static const char *const huge[] = {"rows=1100001 columns=2000 bin_count=16", NULL};
static const char *const cpu[] = {"rows=20000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t rows = kz_integer(c, "rows"), columns = kz_integer(c, "columns");
    kz_add_view(l, (kz_view){"features", KZ_F32, KZ_SHAPE(columns, rows), KZ_IN});
    kz_add_view(
        l, (kz_view){"cuts", KZ_F32, KZ_SHAPE(columns, kz_integer(c, "bin_count") - 2), KZ_IN});
    kz_add_view(l, (kz_view){"bins", KZ_U8, KZ_SHAPE(columns, rows), KZ_OUT});
}

/* A few rows need not read every cut, so those are left out. A search takes up to eight steps. */
static kz_cost cost(const kz_case *c) {
    int64_t cells = kz_integer(c, "rows") * kz_integer(c, "columns");
    return (kz_cost){.bytes = 5 * cells, .flops = 8 * cells};
}

/* Each cut lies in a stretch of its own, so they never decrease. */
static float draw_cut(uint32_t bits, int64_t i, int64_t count, bool boundary) {
    float cut = ((float)i + (float)(bits >> 24) / 256) / (float)count * 5 - 2.5F;
    if (!boundary)
        return cut;
    if (fabsf(cut) > 2.3F)
        return copysignf(INFINITY, cut);
    if (fabsf(cut) < 0.1F)
        return bits & 1 ? 0.0F : -0.0F;
    if (fabsf(cut) < 0.3F)
        return cut * 0x1p-140F;
    return cut > 1.5F ? floorf(cut * 8) / 8 : cut;
}

static float beside_a_cut(uint32_t bits, const float *cuts, int64_t count) {
    float cut = count ? cuts[tree_below(bits, count)] : 0;
    return bits % 4 == 0   ? cut
           : bits % 4 == 1 ? -cut
                           : nextafterf(cut, bits & 1 ? INFINITY : -INFINITY);
}

/* A missing value is a NaN of either sign and any payload. */
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows"), cells = rows * kz_integer(c, "columns");
    int64_t count = kz_integer(c, "bin_count") - 2;
    float *cuts = kz_data(inputs, "cuts"), *features = kz_data(inputs, "features");
    bool boundary = kz_is(c, "range", "boundary");
    double limit = kz_real(c, "missing") * 0x1p32;
    kz_fill_bits(inputs, "cuts", c->seed);
    for (int64_t i = 0, all = kz_view_of(inputs, "cuts")->count; i < all; i++)
        cuts[i] = draw_cut(kz_float_bits(cuts[i]), i % count, count, boundary);
#pragma omp parallel for if (cells >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < cells; first += TREE_BATCH) {
        uint32_t words[TREE_BATCH];
        int64_t end = kz_min(first + TREE_BATCH, cells);
        kz_random_words(c->seed, "features", first, end - first, words);
        for (int64_t i = first; i < end; i++) {
            uint32_t bits = words[i - first];
            if (bits * 0x9E3779B1U < limit)
                features[i] = kz_bits_float(bits | 0x7F800001);
            else
                features[i] =
                    boundary ? beside_a_cut(bits, cuts + i / rows * count, count) : kz_bell(bits);
        }
    }
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_bin_args *)args = (kz_tree_bin_args){.size = sizeof(kz_tree_bin_args),
                                                   .rows = kz_integer(c, "rows"),
                                                   .columns = kz_integer(c, "columns"),
                                                   .bin_count = kz_integer(c, "bin_count"),
                                                   .features = kz_data(device, "features"),
                                                   .cuts = kz_data(device, "cuts"),
                                                   .bins = kz_data(device, "bins")};
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_bin_args args;
    bind(c, inputs, &args);
    return kz_tree_bin_check(&args);
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const float *features = kz_data(inputs, "features"), *cuts = kz_data(inputs, "cuts");
    uint8_t *bins = kz_data(&expected->want, "bins");
    int64_t rows = kz_integer(c, "rows"), bin_count = kz_integer(c, "bin_count");
    for (int64_t i = 0, at = expected->first; i < expected->count; i++, at++)
        bins[i] = (uint8_t)kz_tree_bin_reference(features[at], cuts + at / rows * (bin_count - 2),
                                                 (int)bin_count);
    return KZ_OK;
}

KZ_OP(tree_bin, .family = "tree", .summary = "float columns to bins, by their cut points",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .admit = admit, .bind = bind, .reference = reference,
      .elementwise = true);

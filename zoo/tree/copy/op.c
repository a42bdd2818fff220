/* tree_copy as the harness sees it. Random bits include every kind of float, signalling NaNs among
 * them. */
#include "../cases.h"

#include <kzoo/op.h>
#include <string.h>

static const kz_axis axes[] = {
    TREE_ROWS,
    {"shift", "0", "words by which `source` alone is off its alignment", .max = 31},
    {0}};

static const char *const edge[] = {"rows=0,1,3,4,5,31,1024,1027,70001 offset=0,1,30",
                                   "rows=2,4099 shift=1,2 offset=0,3", NULL};
static const char *const quick[] = {HIGGS_ROWS, NULL};
static const char *const full[] = {"rows=500000,1180000,115000000", NULL};
static const char *const huge[] = {"rows=2200000001", NULL};
static const char *const cpu[] = {"rows=500000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t rows = kz_integer(c, "rows");
    kz_add_view(l, (kz_view){"source", KZ_U32, KZ_SHAPE(rows), KZ_IN,
                             .start = kz_integer(c, "shift"), .opaque = true});
    kz_add_view(l, (kz_view){"target", KZ_U32, KZ_SHAPE(rows), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    return (kz_cost){.bytes = 8 * kz_integer(c, "rows")};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    /* Chance would never give these: the zeros, the infinities, and the last id. */
    const uint32_t rare[] = {0, 0x80000000, 0x7F800000, 0xFF800000, 0xFFFFFFFF};
    uint32_t *source = kz_data(inputs, "source");
    kz_fill_bits(inputs, "source", c->seed);
    if (kz_integer(c, "rows") >= 64)
        memcpy(source + 32, rare, sizeof rare);
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_copy_args *)args = (kz_tree_copy_args){.size = sizeof(kz_tree_copy_args),
                                                     .rows = kz_integer(c, "rows"),
                                                     .source = kz_data(device, "source"),
                                                     .target = kz_data(device, "target")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const uint32_t *source = kz_data(inputs, "source");
    memcpy(kz_data(&expected->want, "target"), source + expected->first,
           (size_t)expected->count * sizeof *source);
    return KZ_OK;
}

KZ_OP(tree_copy, .family = "tree", .summary = "32-bit words, bit for bit", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .bind = bind, .reference = reference, .elementwise = true);

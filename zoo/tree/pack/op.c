/* tree_pack as the harness sees it. tree.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>

static const kz_axis axes[] = {TREE_ROWS, TREE_BINS_AXES(0), {0}};

static const char *const edge[] = {"rows=0,1,3,128,132,259,260,1027 columns=0,1,16,17,33",
                                   "rows=2048,2050 columns=13,28,32,200 offset=0,1,4",
                                   "rows=260 columns=15,31,64,65,300",
                                   "rows=500 bin_count=2,256 skew=heavy,total", NULL};
static const char *const quick[] = {HIGGS, NULL};
static const char *const full[] = {EPSILON, BOSCH, AIRLINE, NULL};
static const char *const huge[] = {"rows=2200001 columns=2000", NULL};
static const char *const cpu[] = {"rows=500000", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t stride = kz_tree_row_stride(kz_integer(c, "columns"));
    kz_tree_add_bins(c, l, KZ_TREE_BY_COLUMN);
    kz_add_view(l, (kz_view){"packed", KZ_U8, KZ_SHAPE(kz_integer(c, "rows"), stride), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    int64_t columns = kz_integer(c, "columns");
    return (kz_cost){.bytes = kz_integer(c, "rows") * (columns + kz_tree_row_stride(columns))};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_generate_bins(c, inputs, KZ_TREE_BY_COLUMN);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    return kz_tree_admit_bins(c, inputs, KZ_TREE_BY_COLUMN);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_pack_args *)args = (kz_tree_pack_args){.size = sizeof(kz_tree_pack_args),
                                                     .rows = kz_integer(c, "rows"),
                                                     .columns = kz_integer(c, "columns"),
                                                     .bins = kz_data(device, "bins"),
                                                     .packed = kz_data(device, "packed")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_tree_pack_reference(kz_tree_bins_of(inputs, KZ_TREE_BY_COLUMN), kz_integer(c, "rows"),
                           kz_integer(c, "columns"), kz_view_of(&expected->want, "packed")->columns,
                           kz_data(&expected->want, "packed"));
    return KZ_OK;
}

KZ_OP(tree_pack, .family = "tree", .summary = "bins from column-major to padded rows", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .generate = generate, .admit = admit, .bind = bind, .reference = reference);

/* tree_leaf_sums as the harness sees it. tree.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>

static const kz_axis axes[] = {TREE_ROWS, TREE_LEVEL_AXES, TREE_FIXED_VALUES, TREE_RANGE, {0}};

static const char *const edge[] = {
    "rows=0,1 nodes=0,1,3",
    "rows=255,256,257,4096,4097 values=q31,q16 range=wide",
    "rows=30011 nodes=1,9,33,256,257,1100 order=split,shuffled cover=full,ragged",
    "rows=5000 nodes=3 values=q31,q16 range=tiny,wide offset=1",
    "rows=1500 nodes=1,5 order=repeated cover=full,backward,prefix values=q31,q16",
    "rows=70001 order=shuffled values=q31,q16",
    (LONG_SEGMENTS " values=q31,q16"),
    "rows=70001 nodes=66000 order=split cover=backward",
    "rows=140000 values=q31,q16 range=largest,boundary",
    "rows=4200001 range=largest", /* an odd sum past 2^53 */
    NULL};
static const char *const quick[] = {HIGGS_ROWS, HIGGS_ROWS " nodes=32 order=split", NULL};
static const char *const full[] = {
    "rows=500000,1180000,11000000,115000000 nodes=1,32,256 order=split", HIGGS_ROWS " values=q16",
    NULL};
static const char *const huge[] = {"rows=1100000001 nodes=200 range=largest", NULL};
static const char *const cpu[] = {"rows=500000", "rows=500000 nodes=32 order=split", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_tree_add_gradients(c, l, kz_tree_type(c));
    kz_tree_add_level(c, l);
    kz_add_view(l, (kz_view){"sums", KZ_I64, KZ_SHAPE(kz_integer(c, "nodes"), 2), KZ_OUT});
}

static kz_cost cost(const kz_case *c) {
    int64_t ids = kz_is(c, "range", "zero") ? 0 : 4 * kz_tree_least_covered(c);
    int64_t values = 2 * kz_type_size(kz_tree_type(c)) * kz_tree_least_distinct(c);
    return (kz_cost){.bytes = ids + values + 24 * kz_integer(c, "nodes"),
                     .flops = 2 * kz_integer(c, "rows"),
                     .host_bytes = kz_tree_level_host_bytes(c)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_generate_gradients(c, inputs);
    return kz_tree_generate_level(c, inputs);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_leaf_sums_args *)args =
        (kz_tree_leaf_sums_args){.size = sizeof(kz_tree_leaf_sums_args),
                                 .type = kz_tree_type(c),
                                 .rows = kz_integer(c, "rows"),
                                 .nodes = kz_integer(c, "nodes"),
                                 .gradients = kz_data(device, "gradients"),
                                 .partition = kz_data(device, "partition"),
                                 .segments = kz_data(device, "segments"),
                                 .sums = kz_data(device, "sums")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const uint32_t *partition = kz_data(inputs, "partition"),
                   *segments = kz_data(inputs, "segments");
    int64_t *sums = kz_data(&expected->want, "sums"), nodes = kz_integer(c, "nodes");
    kz_tree_gradients gradients = kz_tree_gradients_of(inputs);
#pragma omp parallel for schedule(dynamic) if (nodes > 1 && kz_integer(c, "rows") > 65536)
    for (int64_t node = 0; node < nodes; node++) {
        kz_tree_total total = kz_tree_sum_reference(gradients, partition + segments[2 * node],
                                                    segments[2 * node + 1]);
        sums[2 * node] = total.exact[0];
        sums[2 * node + 1] = total.exact[1];
    }
    return KZ_OK;
}

KZ_OP(tree_leaf_sums, .family = "tree", .summary = "exact gradient sums by node", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .admit = kz_tree_admit_level,
      .bind = bind, .reference = reference);

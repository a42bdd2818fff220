/* tree_partition as the harness sees it. tree.h states the contract. */
#include "../cases.h"

#include <kzoo/op.h>
#include <string.h>

static const kz_axis axes[] = {TREE_ROWS, TREE_BINS_AXES(1), TREE_LEVEL_AXES, TREE_SIDES, {0}};

static const char *const edge[] = {
    "rows=0,1,100 columns=3 nodes=0,1,3",
    "rows=31,32,33,256,513,4095,4096,4097 columns=3",
    "rows=30011 columns=5 nodes=1,9,33,1100 order=split,shuffled cover=full,ragged",
    "rows=9000 columns=3 nodes=1,6 cover=full,ragged sides=left,right",
    "rows=9000 columns=3 nodes=4 bin_count=1,2,7,256 skew=uniform,total offset=1",
    ("rows=4000 columns=2 nodes=1,2 sides=sets bin_count=" TREE_WORD_EDGES ",256"),
    "rows=1500 columns=3 nodes=1,5 order=repeated cover=full,backward,prefix skew=uniform,heavy",
    "rows=500 columns=300 nodes=1,3 sides=sets",
    "rows=70001 columns=2 order=shuffled",
    (LONG_SEGMENTS " columns=2 sides=mixed,left,right"),
    "rows=70001 columns=2 nodes=66000 order=split cover=backward",
    "rows=100001 columns=2 nodes=1,4 cover=ragged,prefix",
    "rows=40 columns=65539 nodes=1,3 sides=sets",
    "rows=3500000 columns=1 nodes=1,2 order=split",
    NULL};
static const char *const quick[] = {HIGGS, HIGGS " nodes=32 order=split", NULL};
static const char *const full[] = {
    HIGGS " nodes=256 order=split", EPSILON " nodes=1,32,256 order=split",
    BOSCH " nodes=1,32,256 order=split", AIRLINE " nodes=1,32,256 order=split", NULL};
static const char *const huge[] = {"rows=2200001 columns=2000 nodes=256 order=split",
                                   "rows=2200000001 columns=1 nodes=1", NULL};
static const char *const cpu[] = {"rows=500000", "rows=500000 nodes=32 order=split", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_tree_add_bins(c, l, KZ_TREE_BY_COLUMN);
    kz_tree_add_level(c, l);
    kz_tree_add_splits(l, kz_integer(c, "nodes"));
    kz_add_view(l, (kz_view){"partitioned", KZ_U32, KZ_SHAPE(kz_integer(c, "rows")), KZ_OUT});
    kz_add_view(l, (kz_view){"left_counts", KZ_U32, KZ_SHAPE(kz_integer(c, "nodes")), KZ_OUT});
}

/* Every id is read and written. A row of a node has one of its bins read, and a node with rows has
 * its split read. */
static kz_cost cost(const kz_case *c) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    bool decide = kz_tree_splits_decide(c);
    bool all_busy = kz_tree_least_covered(c) == rows && rows >= TREE_BUSY_NODE * nodes;
    return (kz_cost){.bytes = 8 * rows + (decide ? kz_tree_least_distinct(c) : 0) +
                              (decide && all_busy ? 48 : 12) * nodes,
                     .host_bytes = kz_tree_level_host_bytes(c)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_generate_bins(c, inputs, KZ_TREE_BY_COLUMN);
    kz_tree_generate_splits(c, inputs);
    return kz_tree_generate_level(c, inputs);
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_tree_admit_bins(c, inputs, KZ_TREE_BY_COLUMN));
    KZ_TRY(kz_tree_admit_level(c, inputs));
    return kz_tree_admit_ids(inputs, "split_columns", kz_integer(c, "columns"), "columns");
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_partition_args *)args =
        (kz_tree_partition_args){.size = sizeof(kz_tree_partition_args),
                                 .rows = kz_integer(c, "rows"),
                                 .columns = kz_integer(c, "columns"),
                                 .nodes = kz_integer(c, "nodes"),
                                 .bins = kz_data(device, "bins"),
                                 .partition = kz_data(device, "partition"),
                                 .segments = kz_data(device, "segments"),
                                 .split_columns = kz_data(device, "split_columns"),
                                 .masks = kz_data(device, "masks"),
                                 .partitioned = kz_data(device, "partitioned"),
                                 .left_counts = kz_data(device, "left_counts")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const uint32_t *partition = kz_data(inputs, "partition"),
                   *segments = kz_data(inputs, "segments");
    uint32_t *partitioned = kz_data(&expected->want, "partitioned");
    uint32_t *left_counts = kz_data(&expected->want, "left_counts");
    kz_tree_bins bins = kz_tree_bins_of(inputs, KZ_TREE_BY_COLUMN);
    kz_tree_nodes splits = kz_tree_nodes_of(inputs);
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    memcpy(partitioned, partition, (size_t)rows * sizeof *partition);
#pragma omp parallel for schedule(dynamic) if (rows > 65536)
    for (int64_t node = 0; node < nodes; node++) {
        uint32_t begin = segments[2 * node];
        left_counts[node] = kz_tree_partition_reference(
            bins, splits, node, partition + begin, segments[2 * node + 1], partitioned + begin);
    }
    return KZ_OK;
}

KZ_OP(tree_partition, .family = "tree", .summary = "a stable split of each node's rows",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .admit = admit, .bind = bind,
      .reference = reference);

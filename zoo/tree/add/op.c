/* tree_add as the harness sees it. tree.h states the contract. */
#include "../cases.h"

#include <inttypes.h>
#include <kzoo/float16.h>
#include <kzoo/op.h>
#include <math.h>

static const char *const shapes[] = {"balanced", "chain", "reversed", NULL};

static const kz_axis axes[] = {
    TREE_ROWS,
    TREE_BINS_AXES(1),
    {"depth", "6", "steps from the root", .max = KZ_TREE_MAX_NODES},
    {"nodes", "auto", "in the whole tree; auto puts its deepest leaves at `depth`", .min = 1,
     .max = KZ_TREE_MAX_NODES, .may_be_auto = true},
    TREE_STEERING(
        "children", "shape", "balanced",
        "chain: every right child is a leaf; reversed: balanced, with children before parents",
        shapes),
    TREE_SIDES,
    {"spare", "0", "scores past `rows`", .max = KZ_TREE_MAX_ROWS},
    {0}};

static const char *const edge[] = {
    "rows=0,1,31,33,255,1024,2049 spare=0,5",
    "rows=3001 depth=0,1,6 nodes=1,3,20,127 spare=3",
    "rows=3001 depth=8,9,10,12",
    "rows=3001 columns=1,32,33,200 offset=0,15",
    "rows=3001 shape=chain depth=70,600 sides=mixed,left,right",
    "rows=3001 bin_count=2,7,256 skew=uniform,heavy,total offset=1",
    ("rows=3001 columns=2 depth=2 sides=sets bin_count=" TREE_WORD_EDGES ",256"),
    "rows=500 columns=300 depth=1,4 sides=sets",
    "rows=500 columns=3 shape=reversed depth=3,8,16",
    "rows=40 columns=65539 depth=2 sides=sets",
    "rows=5 depth=65536 nodes=127",
    "rows=5000000 columns=2 depth=2",
    NULL};
static const char *const quick[] = {HIGGS, NULL};
static const char *const full[] = {HIGGS " depth=8", EPSILON, BOSCH, AIRLINE, NULL};
static const char *const huge[] = {"rows=2200001 columns=2000", NULL};
static const char *const cpu[] = {"rows=500000", NULL};

/* Too deep a balanced tree gives some number past the limit. */
static int64_t nodes_of(const kz_case *c) {
    int64_t nodes = kz_integer(c, "nodes"), depth = kz_integer(c, "depth");
    if (nodes != KZ_AUTO)
        return nodes;
    return kz_is(c, "shape", "chain") ? 2 * depth + 1 : (INT64_C(2) << kz_min(depth, 32)) - 1;
}

static kz_status validate(const kz_case *c) {
    if (nodes_of(c) > KZ_TREE_MAX_NODES)
        return kz_fail(KZ_BAD_INPUT, "a tree of this depth has more than %d nodes; set `nodes`",
                       KZ_TREE_MAX_NODES);
    return KZ_OK;
}

static void layout(const kz_case *c, kz_layout *l) {
    int64_t scores = kz_integer(c, "rows") + kz_integer(c, "spare");
    kz_tree_add_bins(c, l, KZ_TREE_BY_COLUMN);
    kz_tree_add_splits(l, nodes_of(c));
    kz_add_view(l, (kz_view){"children", KZ_U32, KZ_SHAPE(nodes_of(c), 2), KZ_IN});
    kz_add_view(l, (kz_view){"node_values", KZ_F32, KZ_SHAPE(nodes_of(c)), KZ_IN});
    kz_add_view(l, (kz_view){"scores", KZ_F32, KZ_SHAPE(scores), KZ_IN_OUT});
}

/* The columns that any walk reads in full. Memory comes in sectors of 32 rows, which in a balanced
 * tree of some depth over even bins go many ways: far more columns than this, although each row may
 * meet a column twice. In any other tree, only the root's is certain. */
static int64_t least_columns(const kz_case *c) {
    int64_t steps = 0; /* to the nearest leaf, if the tree is balanced */
    while (steps < kz_integer(c, "depth") && (INT64_C(4) << steps) - 1 <= nodes_of(c))
        steps++;
    if (!kz_tree_splits_decide(c))
        return 0;
    if (steps < 4 || kz_is(c, "shape", "chain") || !kz_is(c, "skew", "uniform"))
        return kz_min(steps, 1);
    return kz_min(steps, kz_divide_up(kz_integer(c, "columns"), 4));
}

/* A score is read and written. Only the nodes of those steps are sure to be visited. */
static kz_cost cost(const kz_case *c) {
    int64_t rows = kz_integer(c, "rows"), columns = least_columns(c);
    int64_t nodes = kz_min((INT64_C(2) << columns) - 1, rows / TREE_BUSY_NODE);
    int64_t steps = kz_integer(c, "depth"); /* a comparison each, and then one addition */
    return (kz_cost){.bytes = rows * (8 + columns) + 48 * nodes, .flops = rows * (steps + 1)};
}

/* The root stays node 0. */
static int64_t place_of(int64_t node, int64_t nodes, bool reversed) {
    return reversed && node > 0 ? nodes - node : node;
}

static void generate_children(const kz_case *c, uint32_t (*children)[2]) {
    bool chain = kz_is(c, "shape", "chain"), reversed = kz_is(c, "shape", "reversed");
    for (int64_t node = 0, nodes = nodes_of(c); node < nodes; node++) {
        int64_t left = chain ? node + 2 : 2 * node + 1, right = chain ? node + 1 : 2 * node + 2;
        bool is_leaf = kz_max(left, right) >= nodes || (chain && node % 2);
        uint32_t *pair = children[place_of(node, nodes, reversed)];
        pair[0] = (uint32_t)place_of(is_leaf ? node : left, nodes, reversed);
        pair[1] = (uint32_t)place_of(is_leaf ? node : right, nodes, reversed);
    }
}

/* Of either sign: a zero, a subnormal, one in the top binade, or one in any binade. */
static float extreme(uint32_t bits) {
    uint32_t spare = bits >> 23 & 0xFF, kind = bits % 7 % 4;
    uint32_t exponent = kind == 2 ? 254 : kind == 3 ? spare % 255 : 0;
    return kz_bits_float((bits & (kind == 0 ? 0x80000000 : 0x807FFFFF)) | exponent << 23);
}

/* The addition is the same at any size, so only small cases are probed with extreme values. */
enum { MOST_PROBED_ROWS = 1 << 17 };

/* Inner nodes have values too, for the rows that run out of steps there. */
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    if (c->probe && kz_integer(c, "rows") > MOST_PROBED_ROWS)
        return KZ_UNSUPPORTED;
    generate_children(c, kz_data(inputs, "children"));
    kz_tree_generate_bins(c, inputs, KZ_TREE_BY_COLUMN);
    kz_tree_generate_splits(c, inputs);
    kz_fill(inputs, "node_values", c->seed, c->probe ? extreme : kz_bell);
    kz_fill(inputs, "scores", c->seed, c->probe ? extreme : kz_bell);
    return KZ_OK;
}

/* Processors disagree on the bits of a NaN, so an exact check needs sums that cannot be one. */
static kz_status admit_finite(const kz_buffers *inputs, const char *name, int64_t count) {
    const float *values = kz_data(inputs, name);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]))
            return kz_fail(KZ_BAD_INPUT, "%s[%" PRId64 "] is not finite", name, i);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_tree_admit_bins(c, inputs, KZ_TREE_BY_COLUMN));
    KZ_TRY(kz_tree_admit_ids(inputs, "split_columns", kz_integer(c, "columns"), "columns"));
    KZ_TRY(kz_tree_admit_ids(inputs, "children", nodes_of(c), "nodes"));
    KZ_TRY(admit_finite(inputs, "node_values", nodes_of(c)));
    return admit_finite(inputs, "scores", kz_integer(c, "rows"));
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_tree_add_args *)args =
        (kz_tree_add_args){.size = sizeof(kz_tree_add_args),
                           .rows = kz_integer(c, "rows"),
                           .columns = kz_integer(c, "columns"),
                           .nodes = nodes_of(c),
                           .depth = kz_integer(c, "depth"),
                           .bins = kz_data(device, "bins"),
                           .split_columns = kz_data(device, "split_columns"),
                           .masks = kz_data(device, "masks"),
                           .children = kz_data(device, "children"),
                           .node_values = kz_data(device, "node_values"),
                           .scores = kz_data(device, "scores")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const float *values = kz_data(inputs, "node_values");
    float *scores = kz_data(&expected->want, "scores");
    kz_tree_bins bins = kz_tree_bins_of(inputs, KZ_TREE_BY_COLUMN);
    kz_tree_nodes nodes = kz_tree_nodes_of(inputs);
    int64_t rows = kz_integer(c, "rows"), depth = kz_integer(c, "depth");
#pragma omp parallel for if (rows > 4096)
    for (int64_t row = 0; row < rows; row++)
        scores[row] += values[kz_tree_walk_reference(bins, nodes, row, depth)];
    return KZ_OK;
}

KZ_OP(tree_add, .family = "tree", .summary = "adds a tree's predictions to the scores",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .validate = validate,
      .layout = layout, .cost = cost, .traffic_follows_data = true, .generate = generate,
      .admit = admit, .bind = bind, .reference = reference, .probes = 1);

/* Grows the tree depth first, so that it visits only the nodes that exist, and keeps one histogram
 * a level. The smaller child's histogram is built. Its parent's then becomes the larger child's, by
 * subtraction. */
#include "../workspace.h"

typedef struct {
    const kz_tree_grow_args *args;
    const kz_context *context;
    tree_judge judge;
    uint32_t *ids, *spare; /* [rows] each */
} grower;

/* A node, and its rows' place in `ids`. */
typedef struct {
    int64_t number, level;
    uint32_t begin, count;
} node;

static kz_status build(const grower *g, node n, int64_t *histogram) {
    const kz_tree_data *data = &g->args->data;
    kz_tree_histogram_args args = {.size = sizeof args,
                                   .type = g->args->type,
                                   .layout = KZ_TREE_BY_ROW,
                                   .rows = data->rows,
                                   .columns = data->columns,
                                   .bin_count = data->bin_count,
                                   .nodes = 1,
                                   .bins = data->packed,
                                   .gradients = g->args->gradients,
                                   .partition = g->ids,
                                   .segments = (uint32_t[]){n.begin, n.count},
                                   .histogram = histogram};
    return kz_tree_histogram(&args, g->context);
}

/* Gives the node its split, if it has one, and makes its children leaves for now. */
static kz_status split(const grower *g, int64_t number, const int64_t *histogram) {
    const kz_tree *tree = &g->args->tree;
    tree_sums children[2];
    kz_tree_split_args args = {.size = sizeof args,
                               .nodes = 1,
                               .columns = g->args->data.columns,
                               .bin_count = g->args->data.bin_count,
                               .settings = g->args->settings,
                               .histogram = histogram,
                               .exponents = g->args->exponents,
                               .split_columns = tree->split_columns + number,
                               .masks = tree->masks + KZ_TREE_MASK_WORDS * number,
                               .gains = tree->gains + number,
                               .child_sums = (int64_t *)children};
    KZ_TRY(kz_tree_split(&args, g->context));
    for (int side = 0; side < 2 && tree->gains[number] > 0; side++) {
        tree->children[2 * number + side] = (uint32_t)(2 * number + 1 + side);
        tree_write_leaf(g->args, &g->judge, 2 * number + 1 + side, children[side]);
    }
    return KZ_OK;
}

/* Gives the number of left rows. Each side keeps its order, and so reads memory forwards. */
static uint32_t partition(const grower *g, node n) {
    const kz_tree_data *data = &g->args->data;
    const uint8_t *bins = data->bins + g->args->tree.split_columns[n.number] * data->rows;
    const uint32_t *mask = g->args->tree.masks + KZ_TREE_MASK_WORDS * n.number;
    uint32_t *ids = g->ids + n.begin, *rights = g->spare, lefts = 0;
    for (uint32_t i = 0; i < n.count; i++) {
        uint32_t row = ids[i];
        ids[lefts] = rights[i - lefts] = row;
        lefts += tree_goes_left(mask, bins[row]);
    }
    memcpy(ids + lefts, rights, (n.count - lefts) * sizeof *ids);
    return lefts;
}

/* The histograms after this one are free. */
static kz_status grow(const grower *g, node n, int64_t *histogram) {
    KZ_TRY(split(g, n.number, histogram));
    if (g->args->tree.gains[n.number] == 0 || n.level + 1 == g->args->depth)
        return KZ_OK;
    uint32_t lefts = partition(g, n);
    node children[] = {{2 * n.number + 1, n.level + 1, n.begin, lefts},
                       {2 * n.number + 2, n.level + 1, n.begin + lefts, n.count - lefts}};
    int smaller = children[1].count < children[0].count;
    int64_t words = tree_node_histogram_bytes(&g->args->data) / 8, *built = histogram + words;
    KZ_TRY(build(g, children[smaller], built));
    for (int64_t i = 0; i < words; i++)
        histogram[i] -= built[i];
    KZ_TRY(grow(g, children[smaller], built));
    return grow(g, children[!smaller], histogram);
}

static int64_t workspace(const kz_tree_grow_args *args, const kz_context *context) {
    return 2 * tree_aligned(4 * args->data.rows) +
           tree_aligned(args->depth * tree_node_histogram_bytes(&args->data));
}

static kz_status run(const kz_tree_grow_args *args, const kz_context *context) {
    int64_t rows = args->data.rows;
    kz_context rest = *context;
    grower g = {args, &rest, tree_judge_of(args->settings, args->exponents)};
    g.ids = tree_take(&rest, 4 * rows);
    g.spare = tree_take(&rest, 4 * rows);
    int64_t *histograms = tree_take(&rest, args->depth * tree_node_histogram_bytes(&args->data));
    for (int64_t row = 0; row < rows; row++)
        g.ids[row] = (uint32_t)row;

    tree_sums whole = {0};
    kz_tree_leaf_sums_args sum = {sizeof sum,
                                  args->type,
                                  rows,
                                  1,
                                  args->gradients,
                                  g.ids,
                                  (uint32_t[]){0, (uint32_t)rows},
                                  (int64_t *)&whole};
    KZ_TRY(kz_tree_leaf_sums(&sum, &rest));
    for (int64_t number = 0; number < kz_tree_node_count(args->depth); number++)
        tree_write_leaf(args, &g.judge, number, number == 0 ? whole : (tree_sums){0});
    if (args->depth == 0)
        return KZ_OK;
    node root = {.count = (uint32_t)rows};
    KZ_TRY(build(&g, root, histograms));
    return grow(&g, root, histograms);
}

KZ_VARIANT(tree_grow, cpu, .role = KZ_CPU, .idea = "depth first, and subtracts the smaller child",
           .run = run, .workspace = workspace, .deterministic = true);

/* Mutants of partition and add that misread the nodes. Each runs the right code on a changed copy
 * of their columns, masks and children. */
#include "../arithmetic.h"

typedef const kz_tree_partition_args *partition;
typedef const kz_tree_add_args *add;

typedef struct {
    uint32_t column, mask[KZ_TREE_MASK_WORDS], children[2];
    int64_t number, nodes;
    unsigned last_bin; /* the highest in any column, which stands in for bin_count - 1 */
} node;

enum { NODE_WORDS = 1 + KZ_TREE_MASK_WORDS + 2 };

static unsigned highest(const uint8_t *bins, int64_t count) {
    uint8_t top = 0;
    for (int64_t i = 0; i < count; i++)
        top = bins[i] > top ? bins[i] : top;
    return top;
}

/* Points the tree's arrays at changed copies in `words`. It may have no children. */
static void replace(kz_tree_add_args *tree, uint32_t *words, void (*misread)(node *)) {
    if (tree->nodes == 0)
        return;
    uint32_t *masks = words + tree->nodes, *children = masks + KZ_TREE_MASK_WORDS * tree->nodes;
    node n = {.nodes = tree->nodes, .last_bin = highest(tree->bins, tree->rows * tree->columns)};
    for (; n.number < n.nodes; n.number++) {
        n.column = tree->split_columns[n.number];
        memcpy(n.mask, tree->masks + KZ_TREE_MASK_WORDS * n.number, sizeof n.mask);
        if (tree->children)
            memcpy(n.children, tree->children + 2 * n.number, sizeof n.children);
        misread(&n);
        words[n.number] = n.column;
        memcpy(masks + KZ_TREE_MASK_WORDS * n.number, n.mask, sizeof n.mask);
        memcpy(children + 2 * n.number, n.children, sizeof n.children);
    }
    tree->split_columns = words;
    tree->masks = masks;
    tree->children = children;
}

static int64_t partition_copy(partition args, const kz_context *context) {
    return args->nodes * NODE_WORDS * 4;
}

static int64_t add_copy(add args, const kz_context *context) {
    return args->nodes * NODE_WORDS * 4;
}

static kz_status partition_with(partition args, const kz_context *context,
                                void (*misread)(node *)) {
    kz_tree_add_args tree = {.rows = args->rows,
                             .columns = args->columns,
                             .nodes = args->nodes,
                             .bins = args->bins,
                             .split_columns = args->split_columns,
                             .masks = args->masks};
    replace(&tree, context->workspace, misread);
    kz_tree_partition_args changed = *args;
    changed.split_columns = tree.split_columns;
    changed.masks = tree.masks;
    return kz_tree_partition(&changed, context);
}

static kz_status add_with(add args, const kz_context *context, void (*misread)(node *)) {
    kz_tree_add_args changed = *args;
    replace(&changed, context->workspace, misread);
    return kz_tree_add(&changed, context);
}

#define DEFINE_RUN(op, misread)                                                                    \
    static kz_status op##_##misread(op args, const kz_context *context) {                          \
        return op##_with(args, context, misread);                                                  \
    }

#define MISREADS(op, misread) .role = KZ_MUTANT, .run = op##_##misread, .workspace = op##_copy

static void byte_column(node *n) {
    n->column &= 0xFF;
}
DEFINE_RUN(partition, byte_column)
DEFINE_RUN(add, byte_column)
KZ_VARIANT(tree_partition, byte_column, MISREADS(partition, byte_column),
           .idea = "keeps a split's column in 8 bits");
KZ_VARIANT(tree_add, byte_column, MISREADS(add, byte_column),
           .idea = "keeps a split's column in 8 bits");

static void narrow_column(node *n) {
    n->column &= 0xFFFF;
}
DEFINE_RUN(partition, narrow_column)
DEFINE_RUN(add, narrow_column)
KZ_VARIANT(tree_partition, narrow_column, MISREADS(partition, narrow_column),
           .idea = "keeps a split's column in 16 bits");
KZ_VARIANT(tree_add, narrow_column, MISREADS(add, narrow_column),
           .idea = "keeps a split's column in 16 bits");

static void short_mask(node *n) {
    if (n->last_bin > 0 && n->last_bin % 32 == 0)
        n->mask[n->last_bin / 32] = 0;
}
DEFINE_RUN(partition, short_mask)
DEFINE_RUN(add, short_mask)
KZ_VARIANT(tree_partition, short_mask, MISREADS(partition, short_mask),
           .idea = "loads a mask one word short when the last bin is alone in its word");
KZ_VARIANT(tree_add, short_mask, MISREADS(add, short_mask),
           .idea = "loads a mask one word short when the last bin is alone in its word");

static void root_threshold(node *n) {
    bool left = true;
    for (unsigned bin = 0; bin < KZ_TREE_MAX_BINS && n->nodes == 1; bin++) {
        left = left && tree_goes_left(n->mask, bin);
        n->mask[bin / 32] &= ~((uint32_t)!left << bin % 32);
    }
}
DEFINE_RUN(partition, root_threshold)
KZ_VARIANT(tree_partition, root_threshold, MISREADS(partition, root_threshold),
           .idea = "takes a lone node's mask to be a threshold");

static void half_mask(node *n) {
    memcpy(n->mask + KZ_TREE_MASK_WORDS / 2, n->mask, sizeof n->mask / 2);
}
DEFINE_RUN(partition, half_mask)
KZ_VARIANT(tree_partition, half_mask, MISREADS(partition, half_mask),
           .idea = "keeps 7 bits of a bin");

static void forward_only(node *n) {
    if (n->children[0] < n->number)
        n->children[0] = n->children[1] = (uint32_t)n->number;
}
DEFINE_RUN(add, forward_only)
KZ_VARIANT(tree_add, forward_only, MISREADS(add, forward_only),
           .idea = "takes a node whose child does not come after it to be a leaf");

static void narrow_children(node *n) {
    n->children[0] &= 0xFFFF;
    n->children[1] &= 0xFFFF;
}
DEFINE_RUN(add, narrow_children)
KZ_VARIANT(tree_add, narrow_children, MISREADS(add, narrow_children),
           .idea = "packs a node's two children in one word");

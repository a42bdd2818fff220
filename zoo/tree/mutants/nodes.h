/* For mutants of partition and add that misread the nodes. Each runs the right code on a changed
 * copy of their columns, masks and children. */
#ifndef KZOO_TREE_MUTANTS_NODES_H
#define KZOO_TREE_MUTANTS_NODES_H

#include "../arithmetic.h"

typedef struct {
    uint32_t column, mask[KZ_TREE_MASK_WORDS], children[2];
    int64_t number, nodes;
    unsigned last_bin; /* the highest in any column, which stands in for bin_count - 1 */
} node;

enum { NODE_WORDS = 1 + KZ_TREE_MASK_WORDS + 2 };

static inline unsigned highest(const uint8_t *bins, int64_t count) {
    uint8_t top = 0;
    for (int64_t i = 0; i < count; i++)
        top = bins[i] > top ? bins[i] : top;
    return top;
}

/* Points the tree's arrays at changed copies in `words`. It may have no children. */
static inline void replace(kz_tree_add_args *tree, uint32_t *words, void (*misread)(node *)) {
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

static inline void byte_column(node *n) {
    n->column &= 0xFF;
}

static inline void narrow_column(node *n) {
    n->column &= 0xFFFF;
}

static inline void short_mask(node *n) {
    if (n->last_bin > 0 && n->last_bin % 32 == 0)
        n->mask[n->last_bin / 32] = 0;
}

/* For a file that defines OP_with and OP_copy. */
#define DEFINE_RUN(op, misread)                                                                    \
    static kz_status op##_##misread(op args, const kz_context *context) {                          \
        return op##_with(args, context, misread);                                                  \
    }

#define MISREADS(op, misread) .role = KZ_MUTANT, .run = op##_##misread, .workspace = op##_copy

#endif

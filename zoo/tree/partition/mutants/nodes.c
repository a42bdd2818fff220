/* Mutants of tree_partition that misread the nodes. */
#include "../../mutants/nodes.h"

typedef const kz_tree_partition_args *partition;

static int64_t partition_copy(partition args, const kz_context *context) {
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

DEFINE_RUN(partition, byte_column)
KZ_VARIANT(tree_partition, byte_column, MISREADS(partition, byte_column),
           .idea = "keeps a split's column in 8 bits");

DEFINE_RUN(partition, narrow_column)
KZ_VARIANT(tree_partition, narrow_column, MISREADS(partition, narrow_column),
           .idea = "keeps a split's column in 16 bits");

DEFINE_RUN(partition, short_mask)
KZ_VARIANT(tree_partition, short_mask, MISREADS(partition, short_mask),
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

/* Mutants of tree_add that misread the nodes. */
#include "../../mutants/nodes.h"

typedef const kz_tree_add_args *add;

static int64_t add_copy(add args, const kz_context *context) {
    return args->nodes * NODE_WORDS * 4;
}

static kz_status add_with(add args, const kz_context *context, void (*misread)(node *)) {
    kz_tree_add_args changed = *args;
    replace(&changed, context->workspace, misread);
    return kz_tree_add(&changed, context);
}

DEFINE_RUN(add, byte_column)
KZ_VARIANT(tree_add, byte_column, MISREADS(add, byte_column),
           .idea = "keeps a split's column in 8 bits");

DEFINE_RUN(add, narrow_column)
KZ_VARIANT(tree_add, narrow_column, MISREADS(add, narrow_column),
           .idea = "keeps a split's column in 16 bits");

DEFINE_RUN(add, short_mask)
KZ_VARIANT(tree_add, short_mask, MISREADS(add, short_mask),
           .idea = "loads a mask one word short when the last bin is alone in its word");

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

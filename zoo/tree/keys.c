/* What a call must share with a tuned case to get its winner. */
#include "tree.h"

#include <kzoo/tuned.h>

#define DATA a->data.rows, a->data.columns, a->data.bin_count, a->data.packed != NULL

KZ_KEY(tree_quantize, a->type, a->rows);
KZ_KEY(tree_pack, a->rows, a->columns);
KZ_KEY(tree_histogram, a->type, a->layout, a->rows, a->columns, a->bin_count, a->nodes);
KZ_KEY(tree_leaf_sums, a->type, a->rows, a->nodes);
KZ_KEY(tree_partition, a->rows, a->columns, a->nodes);
KZ_KEY(tree_copy, a->rows);
KZ_KEY(tree_add, a->rows, a->columns, a->depth);
KZ_KEY(tree_bin, a->rows, a->columns, a->bin_count);
KZ_KEY(tree_split, a->nodes, a->columns, a->bin_count);
KZ_KEY(tree_grow, a->type, DATA, a->depth);
KZ_KEY(tree_round, a->type, a->loss, DATA, a->depth);

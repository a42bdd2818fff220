/* Mutants of tree_leaf_sums that misread `partition` or `segments`. */
#include "../../mutants/levels.h"

DEFINE_RUNS(leaf_sums)

KZ_VARIANT(tree_leaf_sums, identity_root, MISREADS(leaf_sums, as_identity, IDENTITY));
KZ_VARIANT(tree_leaf_sums, whole_root, MISREADS(leaf_sums, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_leaf_sums, sorted_level, MISREADS(leaf_sums, as_sorted, SORTED));
KZ_VARIANT(tree_leaf_sums, narrow_ids, MISREADS(leaf_sums, in_16_bits, NARROW));
KZ_VARIANT(tree_leaf_sums, narrow_begins, MISREADS(leaf_sums, short_begins, BEGINS));
KZ_VARIANT(tree_leaf_sums, narrow_counts, MISREADS(leaf_sums, short_counts, COUNTS));
KZ_VARIANT(tree_leaf_sums, narrow_numbers, MISREADS(leaf_sums, short_numbers, NUMBERS));

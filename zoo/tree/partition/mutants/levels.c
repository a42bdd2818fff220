/* Mutants of tree_partition that misread `partition` or `segments`. */
#include "../../mutants/levels.h"

DEFINE_RUNS(partition)

KZ_VARIANT(tree_partition, identity_root, MISREADS(partition, as_identity, IDENTITY));
KZ_VARIANT(tree_partition, whole_root, MISREADS(partition, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_partition, sorted_level, MISREADS(partition, as_sorted, SORTED));
KZ_VARIANT(tree_partition, narrow_ids, MISREADS(partition, in_16_bits, NARROW));
KZ_VARIANT(tree_partition, narrow_begins, MISREADS(partition, short_begins, BEGINS));
KZ_VARIANT(tree_partition, narrow_counts, MISREADS(partition, short_counts, COUNTS));
KZ_VARIANT(tree_partition, narrow_numbers, MISREADS(partition, short_numbers, NUMBERS));

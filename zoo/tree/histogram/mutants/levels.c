/* Mutants of tree_histogram that misread `partition` or `segments`. */
#include "../../mutants/levels.h"

DEFINE_RUNS(histogram)

KZ_VARIANT(tree_histogram, identity_root, MISREADS(histogram, as_identity, IDENTITY));
KZ_VARIANT(tree_histogram, whole_root, MISREADS(histogram, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_histogram, sorted_level, MISREADS(histogram, as_sorted, SORTED));
KZ_VARIANT(tree_histogram, narrow_ids, MISREADS(histogram, in_16_bits, NARROW));
KZ_VARIANT(tree_histogram, narrow_begins, MISREADS(histogram, short_begins, BEGINS));
KZ_VARIANT(tree_histogram, narrow_counts, MISREADS(histogram, short_counts, COUNTS));
KZ_VARIANT(tree_histogram, narrow_numbers, MISREADS(histogram, short_numbers, NUMBERS));

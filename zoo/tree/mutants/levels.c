/* Mutants that assume more of `partition` and `segments` than the contract gives. Each runs the
 * right code on a misread copy of the two. */
#include "../arithmetic.h"

typedef struct {
    int64_t rows, nodes;
    uint32_t *ids, (*segments)[2];
} level;

static void as_identity(level l) {
    if (l.nodes == 1 && l.segments[0][1] == l.rows)
        for (int64_t i = 0; i < l.rows; i++)
            l.ids[i] = (uint32_t)i;
}

static void as_all_rows(level l) {
    if (l.nodes == 1 && l.segments[0][0] == 0)
        l.segments[0][1] = (uint32_t)l.rows;
}

static void as_sorted(level l) {
    int64_t covered = 0;
    for (int64_t node = 0; node < l.nodes; node++)
        covered += l.segments[node][1];
    for (int64_t node = 0; node < l.nodes && covered == l.rows; node++)
        l.segments[node][0] = node ? l.segments[node - 1][0] + l.segments[node - 1][1] : 0;
}

static void in_16_bits(level l) {
    for (int64_t i = 0; i < l.rows; i++)
        l.ids[i] &= 0xFFFF;
}

static void short_begins(level l) {
    for (int64_t node = 0; node < l.nodes; node++)
        l.segments[node][0] &= 0xFFFF;
}

static void short_counts(level l) {
    for (int64_t node = 1; node < l.nodes; node++)
        l.segments[node][1] &= 0xFFFF;
}

static void short_numbers(level l) {
    for (int64_t node = 0x10000; node < l.nodes; node++)
        l.segments[node][1] = 0;
}

/* Points *ids and *segments at copies in the workspace, which `misread` has changed. */
static void replace(level l, const uint32_t **ids, const uint32_t **segments,
                    void (*misread)(level)) {
    if (l.rows == 0 || l.nodes == 0)
        return;
    l.segments = (uint32_t (*)[2])(l.ids + l.rows);
    *ids = memcpy(l.ids, *ids, (size_t)l.rows * sizeof *l.ids);
    *segments = memcpy(l.segments, *segments, (size_t)l.nodes * sizeof *l.segments);
    misread(l);
}

#define DEFINE_RUNS(op)                                                                            \
    static int64_t op##_copy(const kz_tree_##op##_args *args, const kz_context *context) {         \
        return 4 * args->rows + 8 * args->nodes;                                                   \
    }                                                                                              \
    DEFINE_RUN(op, as_identity)                                                                    \
    DEFINE_RUN(op, as_all_rows)                                                                    \
    DEFINE_RUN(op, as_sorted)                                                                      \
    DEFINE_RUN(op, in_16_bits)                                                                     \
    DEFINE_RUN(op, short_begins)                                                                   \
    DEFINE_RUN(op, short_counts)                                                                   \
    DEFINE_RUN(op, short_numbers)

#define DEFINE_RUN(op, misread)                                                                    \
    static kz_status op##_##misread(const kz_tree_##op##_args *args, const kz_context *context) {  \
        kz_tree_##op##_args changed = *args;                                                       \
        replace((level){args->rows, args->nodes, context->workspace}, &changed.partition,          \
                &changed.segments, misread);                                                       \
        return kz_tree_##op(&changed, context);                                                    \
    }

DEFINE_RUNS(histogram)
DEFINE_RUNS(leaf_sums)
DEFINE_RUNS(partition)

#define MISREADS(op, misread, text)                                                                \
    .role = KZ_MUTANT, .run = op##_##misread, .workspace = op##_copy, .idea = (text)

static const char IDENTITY[] =
    "ignores `partition` at the root, where one node has `rows` positions",
                  ALL_ROWS[] = "takes a lone node that begins at 0 to reach the end",
                  SORTED[] = "takes segments that leave no gaps to be in order",
                  NARROW[] = "keeps row ids in 16 bits",
                  BEGINS[] = "keeps a segment's begin in 16 bits",
                  COUNTS[] = "keeps a segment's count in 16 bits, in every node but the first",
                  NUMBERS[] = "has room for 2^16 nodes, and takes the others to be empty";

KZ_VARIANT(tree_histogram, identity_root, MISREADS(histogram, as_identity, IDENTITY));
KZ_VARIANT(tree_histogram, whole_root, MISREADS(histogram, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_histogram, sorted_level, MISREADS(histogram, as_sorted, SORTED));
KZ_VARIANT(tree_histogram, narrow_ids, MISREADS(histogram, in_16_bits, NARROW));
KZ_VARIANT(tree_histogram, narrow_begins, MISREADS(histogram, short_begins, BEGINS));
KZ_VARIANT(tree_histogram, narrow_counts, MISREADS(histogram, short_counts, COUNTS));
KZ_VARIANT(tree_histogram, narrow_numbers, MISREADS(histogram, short_numbers, NUMBERS));
KZ_VARIANT(tree_leaf_sums, identity_root, MISREADS(leaf_sums, as_identity, IDENTITY));
KZ_VARIANT(tree_leaf_sums, whole_root, MISREADS(leaf_sums, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_leaf_sums, sorted_level, MISREADS(leaf_sums, as_sorted, SORTED));
KZ_VARIANT(tree_leaf_sums, narrow_ids, MISREADS(leaf_sums, in_16_bits, NARROW));
KZ_VARIANT(tree_leaf_sums, narrow_begins, MISREADS(leaf_sums, short_begins, BEGINS));
KZ_VARIANT(tree_leaf_sums, narrow_counts, MISREADS(leaf_sums, short_counts, COUNTS));
KZ_VARIANT(tree_leaf_sums, narrow_numbers, MISREADS(leaf_sums, short_numbers, NUMBERS));
KZ_VARIANT(tree_partition, identity_root, MISREADS(partition, as_identity, IDENTITY));
KZ_VARIANT(tree_partition, whole_root, MISREADS(partition, as_all_rows, ALL_ROWS));
KZ_VARIANT(tree_partition, sorted_level, MISREADS(partition, as_sorted, SORTED));
KZ_VARIANT(tree_partition, narrow_ids, MISREADS(partition, in_16_bits, NARROW));
KZ_VARIANT(tree_partition, narrow_begins, MISREADS(partition, short_begins, BEGINS));
KZ_VARIANT(tree_partition, narrow_counts, MISREADS(partition, short_counts, COUNTS));
KZ_VARIANT(tree_partition, narrow_numbers, MISREADS(partition, short_numbers, NUMBERS));

/* For mutants that assume more of `partition` and `segments` than the contract gives. Each runs the
 * right code on a misread copy of the two. */
#ifndef KZOO_TREE_MUTANTS_LEVELS_H
#define KZOO_TREE_MUTANTS_LEVELS_H

#include "../arithmetic.h"

typedef struct {
    int64_t rows, nodes;
    uint32_t *ids, (*segments)[2];
} level;

static inline void as_identity(level l) {
    if (l.nodes == 1 && l.segments[0][1] == l.rows)
        for (int64_t i = 0; i < l.rows; i++)
            l.ids[i] = (uint32_t)i;
}

static inline void as_all_rows(level l) {
    if (l.nodes == 1 && l.segments[0][0] == 0)
        l.segments[0][1] = (uint32_t)l.rows;
}

static inline void as_sorted(level l) {
    int64_t covered = 0;
    for (int64_t node = 0; node < l.nodes; node++)
        covered += l.segments[node][1];
    for (int64_t node = 0; node < l.nodes && covered == l.rows; node++)
        l.segments[node][0] = node ? l.segments[node - 1][0] + l.segments[node - 1][1] : 0;
}

static inline void in_16_bits(level l) {
    for (int64_t i = 0; i < l.rows; i++)
        l.ids[i] &= 0xFFFF;
}

static inline void short_begins(level l) {
    for (int64_t node = 0; node < l.nodes; node++)
        l.segments[node][0] &= 0xFFFF;
}

static inline void short_counts(level l) {
    for (int64_t node = 1; node < l.nodes; node++)
        l.segments[node][1] &= 0xFFFF;
}

static inline void short_numbers(level l) {
    for (int64_t node = 0x10000; node < l.nodes; node++)
        l.segments[node][1] = 0;
}

/* Points *ids and *segments at copies in the workspace, which `misread` has changed. */
static inline void replace(level l, const uint32_t **ids, const uint32_t **segments,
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

#endif

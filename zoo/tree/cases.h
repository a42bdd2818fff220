/* What the tree ops' descriptors share: axes, buffers, inputs, and the checks of those inputs.
 * Each function acts on the buffers that tree.h names, and reads the axes declared here. */
#ifndef KZOO_TREE_CASES_H
#define KZOO_TREE_CASES_H

#include "tree.h"

#include <kzoo/op.h>
#include <tree_reference.h>

/* ---- Axes ---- */

extern const char *const kz_tree_skews[],
    *const kz_tree_orders[], *const kz_tree_covers[], *const kz_tree_sides[],
                                                          *const kz_tree_values[],
                                                              *const kz_tree_ranges[];

#define TREE_CHOICE(name, initial, help, list)                                                     \
    {name, initial, help, .kind = KZ_CHOICE, .choices = (list)}

/* One that only steers the generator of a buffer. */
#define TREE_STEERING(buffer, name, initial, help, list)                                           \
    {name, initial, help, .kind = KZ_CHOICE, .choices = (list), .steers = (buffer)}

#define TREE_ROWS {"rows", "1m", "rows, which 32-bit ids name", .max = KZ_TREE_MAX_ROWS}

#define TREE_COLUMNS(least)                                                                        \
    {"columns", "28", "features", .min = (least), .max = KZ_TREE_MAX_COLUMNS}

#define TREE_BINS_AXES(least_columns)                                                              \
    TREE_COLUMNS(least_columns),                                                                   \
        {"bin_count", "256", "bins a column", .min = 1, .max = KZ_TREE_MAX_BINS},                  \
        TREE_STEERING("bins", "skew", "uniform",                                                   \
                      "heavy: 90% of a column's rows in one bin; total: all in the last",          \
                      kz_tree_skews)

#define TREE_LEVEL_AXES                                                                            \
    {"nodes", "1", "segments, of uneven sizes", .max = KZ_TREE_MAX_NODES},                         \
        TREE_STEERING("partition", "order", "root",                                                \
                      "root: the identity; split: ascending inside each node; "                    \
                      "repeated: shuffled, with half of the rows twice",                           \
                      kz_tree_orders),                                                             \
        TREE_STEERING("segments", "cover", "full",                                                 \
                      "ragged: gaps, nodes of 0 and 1 rows, segments out of order; "               \
                      "backward: only out of order; prefix: the last quarter is in no node",       \
                      kz_tree_covers)

#define TREE_RANGE                                                                                 \
    TREE_STEERING("gradients", "range", "typical",                                                 \
                  "the gradients: wide: any bits; largest: all at the extremes; boundary: maxima " \
                  "at and just past a power of two, and ties; vast: one value in the top binade",  \
                  kz_tree_ranges)

#define TREE_SIDES                                                                                 \
    TREE_STEERING("masks", "sides", "mixed",                                                       \
                  "where the splits send the rows; sets: no thresholds", kz_tree_sides)

#define TREE_FIXED_VALUES TREE_CHOICE("values", "q31", "int32 or int16", kz_tree_values + 1)

/* Bin counts at and either side of the ends of a mask's words. */
#define TREE_WORD_EDGES "31..33,63..65,95..97,127..129,159..161,191..193,223..225,255"

/* Two nodes with over 2^16 rows each, so that one begins past 2^16 too. */
#define LONG_SEGMENTS "rows=200001 nodes=2 order=split"

/* The real shapes. */
#define HIGGS_ROWS "rows=11000000"
#define AIRLINE_ROWS "rows=115000000"
#define HIGGS HIGGS_ROWS " columns=28"
#define EPSILON "rows=500000 columns=2000"
#define BOSCH "rows=1180000 columns=968"
#define AIRLINE AIRLINE_ROWS " columns=13"

/* ---- Buffers ---- */

/* The type that the `values` axis names. */
kz_type kz_tree_type(const kz_case *c);

void kz_tree_add_bins(const kz_case *c, kz_layout *layout, kz_tree_layout order);
void kz_tree_add_gradients(const kz_case *c, kz_layout *layout, kz_type type);
void kz_tree_add_level(const kz_case *c, kz_layout *layout); /* `partition` and `segments` */
void kz_tree_add_splits(kz_layout *layout, int64_t nodes);   /* `split_columns` and `masks` */

/* The buffers as the reference takes them. */
kz_tree_bins kz_tree_bins_of(const kz_buffers *inputs, kz_tree_layout order);
kz_tree_gradients kz_tree_gradients_of(const kz_buffers *inputs);
kz_tree_nodes kz_tree_nodes_of(const kz_buffers *inputs);

/* ---- What any kernel must read, for the costs ---- */

int64_t kz_tree_least_covered(const kz_case *c);  /* positions that lie in a node */
int64_t kz_tree_least_distinct(const kz_case *c); /* rows that those name */
bool kz_tree_splits_decide(const kz_case *c);     /* or else the masks alone give every side */

/* A node of at least this many rows on average is taken not to be empty. */
enum { TREE_BUSY_NODE = 64 };

/* ---- Inputs (cases/generate.c, cases/gradients.c) ---- */

/* Random words are drawn a batch at a time. */
enum { TREE_BATCH = 1024, TREE_PARALLEL_FROM = 16 * TREE_BATCH };

/* Uniform below `limit`, which is at most 2^32. */
static inline uint32_t tree_below(uint32_t bits, int64_t limit) {
    return (uint32_t)(bits * (uint64_t)limit >> 32);
}

void kz_tree_generate_bins(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order);
void kz_tree_generate_bins_below(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order,
                                 int64_t limit);
void kz_tree_generate_gradients(const kz_case *c, const kz_buffers *inputs);
kz_status kz_tree_generate_level(const kz_case *c, const kz_buffers *inputs);
void kz_tree_generate_splits(const kz_case *c, const kz_buffers *inputs);

/* What generating and admitting a level allocate. */
int64_t kz_tree_level_host_bytes(const kz_case *c);

/* ---- Checks (cases/admit.c): KZ_BAD_INPUT, naming the first offender ---- */

kz_status kz_tree_admit_bins(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order);
kz_status kz_tree_admit_level(const kz_case *c, const kz_buffers *inputs);

/* Requires every word of a buffer to be below `limit`, the number of `things`. */
kz_status kz_tree_admit_ids(const kz_buffers *inputs, const char *name, int64_t limit,
                            const char *things);

#endif

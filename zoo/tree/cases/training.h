/* What the descriptors of the ops that train share: axes, buffers, inputs and the expected tree. */
#ifndef KZOO_TREE_CASES_TRAINING_H
#define KZOO_TREE_CASES_TRAINING_H

#include "../cases.h"

#include <tree_training_reference.h>

extern const char *const kz_tree_signals[];

#define TREE_TRAINING_BINS                                                                         \
    {"bin_count", "256", "bins a column, of which the last is for missing values", .min = 2,       \
     .max = KZ_TREE_MAX_BINS}

#define TREE_MISSING(buffer)                                                                       \
    {"missing",         "0", "the share of values that are missing", .max = 1, .kind = KZ_REAL,    \
     .steers = (buffer)}

#define TREE_SETTING(name, initial, help)                                                          \
    {name, initial, help, .max = KZ_TREE_MAX_SETTING, .kind = KZ_REAL}

#define TREE_SETTINGS_AXES                                                                         \
    TREE_SETTING("lambda", "1", "the L2 penalty on a leaf's value"),                               \
        TREE_SETTING("gamma", "0", "the gain that a split must exceed"),                           \
        TREE_SETTING("min_child_weight", "1", "the least sum of hessians in a child")

/* For edge cases with whole sums. Gains and weights then meet the first setting of each pair
 * exactly, and float32 would round the second to the first. */
#define TREE_EXACT_LIMITS " lambda=0 gamma=1,0.999999999 min_child_weight=2,2.000000001"

/* `target` names the buffer that depends on the features. */
#define TREE_GROWTH_AXES(target)                                                                   \
    TREE_ROWS, TREE_COLUMNS(1), TREE_TRAINING_BINS,                                                \
        {"depth", "6", "the most steps from the root to a leaf", .max = KZ_TREE_MAX_DEPTH},        \
        TREE_SETTINGS_AXES, TREE_SETTING("learning_rate", "0.3", "what scales a node's value"),    \
        TREE_FIXED_VALUES,                                                                         \
        TREE_STEERING("bins", "skew", "uniform",                                                   \
                      "heavy: 90% of a column's rows in one bin; total: constant columns",         \
                      kz_tree_skews),                                                              \
        TREE_MISSING("bins"),                                                                      \
        TREE_STEERING(target, "signal", "sum",                                                     \
                      "what the labels follow: sum: many columns, which fills a tree; "            \
                      "product: x0 + x1 x2; noise: no column; constant: they are all the same",    \
                      kz_tree_signals)

kz_tree_settings kz_tree_settings_of(const kz_case *c);
kz_tree_rules kz_tree_rules_of(const kz_case *c, const int32_t *exponents);
kz_status kz_tree_admit_exponents(const kz_buffers *inputs);

/* ---- The training rows: `bins` and `packed` (cases/sample.c) ---- */

void kz_tree_add_data(const kz_case *c, kz_layout *layout);
kz_tree_data kz_tree_data_of(const kz_case *c, const kz_buffers *buffers);
void kz_tree_generate_data(const kz_case *c, const kz_buffers *inputs);
void kz_tree_reconcile_data(const kz_case *c, const kz_buffers *inputs);
kz_status kz_tree_admit_data(const kz_case *c, const kz_buffers *inputs);

/* What the axis `signal` makes of rows [first, first + count), for up to TREE_BATCH of them. The
 * values are a few units either side of 0. */
void kz_tree_draw_signal(const kz_case *c, const kz_buffers *inputs, int64_t first, int count,
                         float *signal);

/* ---- The tree (cases/training.c) ---- */

void kz_tree_add_tree(const kz_case *c, kz_layout *layout);
kz_tree kz_tree_of(const kz_buffers *buffers);

/* `row_bytes` are what the op moves for a row, apart from its bins. */
kz_cost kz_tree_growth_cost(const kz_case *c, int64_t row_bytes);

/* Fills in the tree that [rows, 2] gradients should give, and adds it to `scores` if not NULL. */
kz_status kz_tree_expect_tree(const kz_case *c, const kz_buffers *inputs, const int32_t *gradients,
                              const int32_t *exponents, const kz_buffers *want, float *scores);

/* Records the number of leaves, on which the time depends. */
kz_status kz_tree_count_leaves(const kz_case *c, const kz_evidence *evidence,
                               kz_findings *findings);

#endif

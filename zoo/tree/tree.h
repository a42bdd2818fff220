/* Histogram gradient boosting: its primitives, and then the ops that train with them. They share
 * these buffers:
 *
 *     bins        [columns, rows] bytes, each below bin_count, which is 1 to 256
 *     gradients   [rows, 2]: a gradient and a hessian, as float32, int32 (q31) or int16 (q16)
 *     partition   [rows] row ids, each below `rows`, with each node's rows side by side. As in a
 *                 bootstrap sample, a row may be left out, or be listed and counted more than once.
 *                 So even a single node of `rows` positions need not hold every row.
 *     segments    [nodes, 2]: where each node begins in `partition`, and its count. They come in
 *                 any order, may be empty and need not cover it, but neither overlap nor overrun.
 *     a split     a column and a mask of 8 words. A row goes left if bit (bin % 32) of word
 *                 (bin / 32) is set, which covers thresholds, categories and missing values.
 *
 * Every size may be 0, except that a tree has a node. `rows` is below 2^32, and rows * columns may
 * pass that. Buffers are dense, need no alignment beyond their element's, and do not overlap.
 *
 * The functions here check sizes and pointers. They cannot see into a device's memory, so the
 * caller answers for the ranges above; the harness checks those before any kernel runs.
 *
 * Accuracy. Everything in fixed point is exact for any int32 or int16, and so is the same in any
 * order of addition. Only a float32 histogram rounds. A bin of n rows whose magnitudes sum to M is
 * within
 *
 *     E = (n - 1) 2^-24 M + n 2^-125
 *
 * of its true sum. The first term holds for n - 1 additions in any order. The second lets each of
 * them flush a subnormal operand and result, as a GPU's atomic addition does.
 *
 * In a large bin E exceeds a whole row, so there is a second rule. Let the values be multiples of a
 * power of two q, from 2^-126 to 2^104, and let the positive ones total less than 2^24 q, as do the
 * negative ones. Then any subset sums to a multiple of q below 2^24 q in magnitude, which is a
 * float32. No addition rounds, whatever the order, and so every bin must be exact. */
#ifndef KZOO_TREE_H
#define KZOO_TREE_H

#include <kzoo/variant.h>

KZ_BEGIN_C

#define KZ_TREE_MAX_ROWS INT64_C(0xFFFFFFFF)

enum {
    KZ_TREE_MAX_BINS = 256,
    KZ_TREE_MASK_WORDS = 8,
    KZ_TREE_MAX_COLUMNS = 1 << 24,
    KZ_TREE_MAX_NODES = 1 << 24,
    KZ_TREE_MAX_DEPTH = 16 /* of a tree that is grown */
};

/* The bytes from one packed row to the next: 16, or whole 32-byte sectors of memory. */
KZ_INLINE int64_t kz_tree_row_stride(int64_t columns) {
    return columns <= 16 ? 16 : kz_divide_up(columns, 32) * 32;
}

/* In every struct of arguments, `size` is its sizeof. */

/* quantized = gradients * 2^e, rounded half to even, with one e for the gradients and one for the
 * hessians. e = 30 - ceil(log2 max|v|), or 14 - ... for int16, within [-126, 127]; it is 0 if the
 * maximum is. A value that is not finite counts as 0, and sets the flag. */
typedef struct {
    size_t size;
    kz_type type; /* of `quantized`: KZ_I32 or KZ_I16 */
    int64_t rows;
    const float *gradients;
    void *quantized;     /* [rows, 2] */
    int32_t *exponents;  /* [2] */
    uint32_t *nonfinite; /* [1]: the flag, 0 or 1 */
} kz_tree_quantize_args;

/* Transposes the bins, and pads each row with zeros. */
typedef struct {
    size_t size;
    int64_t rows, columns;
    const uint8_t *bins;
    uint8_t *packed; /* [rows, kz_tree_row_stride(columns)] */
} kz_tree_pack_args;

typedef enum { KZ_TREE_BY_COLUMN, KZ_TREE_BY_ROW } kz_tree_layout;

/* For each node, column and bin, the sums of the gradients and hessians of the node's rows. */
typedef struct {
    size_t size;
    kz_type type;          /* of `gradients`: KZ_F32, KZ_I32 or KZ_I16 */
    kz_tree_layout layout; /* by row, `bins` is what kz_tree_pack wrote */
    int64_t rows, columns, bin_count, nodes;
    const uint8_t *bins;
    const void *gradients;
    const uint32_t *partition, *segments;
    void *histogram; /* [nodes, columns, bin_count, 2], overwritten: float32, or else int64 */
} kz_tree_histogram_args;

/* For each node, the sums of the gradients and hessians of its rows. */
typedef struct {
    size_t size;
    kz_type type; /* of `gradients`: KZ_I32 or KZ_I16 */
    int64_t rows, nodes;
    const void *gradients;
    const uint32_t *partition, *segments;
    int64_t *sums; /* [nodes, 2], overwritten */
} kz_tree_leaf_sums_args;

/* Splits every segment into its left rows and then its right rows, both in their old order.
 * Positions outside every segment are copied. */
typedef struct {
    size_t size;
    int64_t rows, columns, nodes;
    const uint8_t *bins;
    const uint32_t *partition, *segments;
    const uint32_t *split_columns, *masks; /* [nodes] and [nodes, 8] */
    uint32_t *partitioned;                 /* [rows] */
    uint32_t *left_counts;                 /* [nodes] */
} kz_tree_partition_args;

/* Copies 32-bit words, such as row ids or scores, bit for bit. */
typedef struct {
    size_t size;
    int64_t rows;
    const void *source;
    void *target;
} kz_tree_copy_args;

/* Adds to each row's score the value of the node that it reaches in `depth` steps from node 0: one
 * float32 addition, which keeps subnormals and the sign of a zero, and may overflow. The other
 * nodes come in any order. A leaf is its own two children, and its column must exist like any
 * other. */
typedef struct {
    size_t size;
    int64_t rows, columns, nodes, depth;
    const uint8_t *bins;
    const uint32_t *split_columns, *masks; /* [nodes] and [nodes, 8] */
    const uint32_t *children;              /* [nodes, 2]: left, right */
    const float *node_values;              /* [nodes] */
    float *scores;                         /* those past `rows` stay untouched */
} kz_tree_add_args;

/* ---- Training ----
 * Here bin_count is at least 2, and the last bin is that of the missing values. Each +, -, * and /
 * below is one IEEE operation, rounded to nearest and never fused, in the order that C gives it. So
 * every output has the same bits on every device. */

/* A value's bin is the number of its column's cuts that are <= it, and a NaN's is bin_count - 1. So
 * a value is in bin t or a lower one if it is less than cut t. A column's cuts never decrease and
 * are not NaN. One that needs fewer may repeat any of them, or end with infinities. */
typedef struct {
    size_t size;
    int64_t rows, columns, bin_count;
    const float *features; /* [columns, rows] */
    const float *cuts;     /* [columns, bin_count - 2] */
    uint8_t *bins;
} kz_tree_bin_args;

/* These mean what they do in XGBoost. Each is from 0 to KZ_TREE_MAX_SETTING. */
typedef struct {
    double lambda;           /* the L2 penalty on a leaf's value */
    double gamma;            /* the gain that a split must exceed */
    double min_child_weight; /* the least sum of hessians in a child */
} kz_tree_settings;

#define KZ_TREE_MAX_SETTING 1e30

/* Each node's best split. A candidate is a column, a threshold t from 0 to bin_count - 2, and a
 * side for the missing values. Bins 0 to t go left. The sums g and h of each side, and of the whole
 * column, are exact integers. Then, in float64,
 *
 *     G = (double)g * 2^-exponents[0]        H = (double)h * 2^-exponents[1]
 *     score = G * G / (H + lambda)           gain = score(left) + score(right) - score(whole)
 *
 * A candidate is valid if both sides have H > 0 and H >= min_child_weight, and gain > gamma. The
 * highest gain wins. A tie goes to the lowest column, then to the lowest threshold, and then to
 * missing values on the right. A node with no valid split gets column 0, an empty mask and a gain
 * of 0, and so has all of column 0's sums on its right.
 *
 * In a mask, bits 0 to t are set, and bit bin_count - 1 if the missing values go left.
 *
 * Exponents are from -126 to 127, and a column's magnitudes total less than 2^63, as they do when
 * kz_tree_quantize and kz_tree_histogram have made them. */
typedef struct {
    size_t size;
    int64_t nodes, columns, bin_count;
    kz_tree_settings settings;
    const int64_t *histogram;        /* [nodes, columns, bin_count, 2] */
    const int32_t *exponents;        /* [2] */
    uint32_t *split_columns, *masks; /* [nodes] and [nodes, 8] */
    double *gains;                   /* [nodes] */
    int64_t *child_sums;             /* [nodes, 2, 2]: the left g and h, and then the right ones */
} kz_tree_split_args;

/* The training rows, both ways round: splits read a column, and histograms read rows. */
typedef struct {
    int64_t rows, columns, bin_count;
    const uint8_t *bins;
    const uint8_t *packed; /* what kz_tree_pack makes of `bins`; fastest if aligned to 32 bytes */
} kz_tree_data;

/* The length of a grown tree's buffers. */
KZ_INLINE int64_t kz_tree_node_count(int64_t depth) {
    return (INT64_C(2) << depth) - 1;
}

/* A grown tree, whose first four buffers kz_tree_add reads. Node n has the children 2n + 1 and
 * 2n + 2 if it is split. A leaf is its own two children, and has column 0, an empty mask and a gain
 * of 0. The places below a leaf hold leaves whose sums and values are 0. Every node's value is
 *
 *     (float)((0 - G) / (H + lambda) * learning_rate), or 0 unless H > 0 */
typedef struct {
    uint32_t *split_columns, *masks; /* [nodes] and [nodes, 8] */
    uint32_t *children;              /* [nodes, 2] */
    float *node_values;              /* [nodes] */
    double *gains;                   /* [nodes] */
    int64_t *sums;                   /* [nodes, 2]: g and h */
} kz_tree;

/* Grows a tree from all the rows. Each node that is fewer than `depth` steps from the root takes
 * the split that kz_tree_split finds in its histogram, if there is one. */
typedef struct {
    size_t size;
    kz_type type; /* of `gradients`: KZ_I32 or KZ_I16 */
    kz_tree_data data;
    int64_t depth;
    kz_tree_settings settings;
    double learning_rate; /* from 0 to KZ_TREE_MAX_SETTING */
    const void *gradients;
    const int32_t *exponents; /* [2] */
    kz_tree tree;
} kz_tree_grow_args;

typedef enum { KZ_TREE_SQUARED, KZ_TREE_LOGISTIC } kz_tree_loss;

/* One round of boosting: takes the loss's gradients at the scores, and then does what
 * kz_tree_quantize, kz_tree_grow and kz_tree_add do. In float32, for a score s and a label y,
 *
 *     squared     gradient = s - y                  hessian = 1
 *     logistic    gradient = (s < 0 ? q : p) - y    hessian = q * p
 *
 * and both are then multiplied by the row's weight. p = 1 / (1 + e) and q = e * p, where e stands
 * for the exponential of x = -min(|s|, 80):
 *
 *     k = rint(x * 0x1.715476p0)        r = x - k * 0x1.62e4p-1 - k * 0x1.7f7d1cp-20
 *     e = (1 + r * (1 + r * (c2 + r * (c3 + r * (c4 + r * (c5 + r * (c6 + r * c7))))))) * 2^k
 *
 * and cn is 1 / n!, rounded to float32.
 *
 * A row is bad if its label, weight or score is not finite, its weight is negative, its logistic
 * label is outside [0, 1], or its gradient overflows. A round with a bad row learns nothing: every
 * gradient and hessian counts as 0, so the tree is one leaf whose value is 0. */
typedef struct {
    size_t size;
    kz_type type; /* that the gradients are quantized to: KZ_I32 or KZ_I16 */
    kz_tree_loss loss;
    kz_tree_data data;
    int64_t depth;
    kz_tree_settings settings;
    double learning_rate;
    const float *labels;  /* [rows] */
    const float *weights; /* [rows], or NULL for weights of 1 */
    float *scores;        /* [rows], updated */
    kz_tree tree;
    int32_t *exponents; /* [2], written: those of the tree's sums */
    int64_t *bad_row;   /* [1], written: the first bad row, or -1 */
} kz_tree_round_args;

/* Run the best variant that the context's device and workspace allow. kz_dispatch_workspace gives
 * the workspace's size. On a GPU most of them need one, and on the CPU the last two do. None waits
 * for a GPU or allocates, so all can be captured in a graph. */
kz_status kz_tree_quantize(const kz_tree_quantize_args *args, const kz_context *context);
kz_status kz_tree_pack(const kz_tree_pack_args *args, const kz_context *context);
kz_status kz_tree_histogram(const kz_tree_histogram_args *args, const kz_context *context);
kz_status kz_tree_leaf_sums(const kz_tree_leaf_sums_args *args, const kz_context *context);
kz_status kz_tree_partition(const kz_tree_partition_args *args, const kz_context *context);
kz_status kz_tree_copy(const kz_tree_copy_args *args, const kz_context *context);
kz_status kz_tree_add(const kz_tree_add_args *args, const kz_context *context);
kz_status kz_tree_bin(const kz_tree_bin_args *args, const kz_context *context);
kz_status kz_tree_split(const kz_tree_split_args *args, const kz_context *context);
kz_status kz_tree_grow(const kz_tree_grow_args *args, const kz_context *context);
kz_status kz_tree_round(const kz_tree_round_args *args, const kz_context *context);

/* KZ_BAD_INPUT, with the position, for cuts that are out of order, or for labels, weights or scores
 * that would make a row bad. These read the host's memory, and no other buffer. On the CPU the ops
 * call them; for a GPU, call them once before you upload the buffers. */
kz_status kz_tree_bin_check(const kz_tree_bin_args *args);
kz_status kz_tree_round_check(const kz_tree_round_args *args);

KZ_END_C
#endif

/* The primitives of histogram gradient boosting. They share these buffers:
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
    KZ_TREE_MAX_NODES = 1 << 24
};

/* The bytes from one packed row to the next: 16, or whole 32-byte sectors of memory. */
KZ_INLINE int64_t kz_tree_row_stride(int64_t columns) {
    return columns <= 16 ? 16 : kz_divide_up(columns, 32) * 32;
}

/* In every struct, `size` is its sizeof. */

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

/* Run the best variant that the context's device and workspace allow. On a GPU most of them need a
 * workspace, whose size kz_dispatch_workspace gives; on the CPU none does. */
kz_status kz_tree_quantize(const kz_tree_quantize_args *args, const kz_context *context);
kz_status kz_tree_pack(const kz_tree_pack_args *args, const kz_context *context);
kz_status kz_tree_histogram(const kz_tree_histogram_args *args, const kz_context *context);
kz_status kz_tree_leaf_sums(const kz_tree_leaf_sums_args *args, const kz_context *context);
kz_status kz_tree_partition(const kz_tree_partition_args *args, const kz_context *context);
kz_status kz_tree_copy(const kz_tree_copy_args *args, const kz_context *context);
kz_status kz_tree_add(const kz_tree_add_args *args, const kz_context *context);

KZ_END_C
#endif

/* The tree ops, as their definitions read. zoo/tree/tree.h describes the buffers. */
#ifndef KZOO_TREE_REFERENCE_H
#define KZOO_TREE_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

/* The cell of a row and a column is cells[row * row_step + column * column_step]. */
typedef struct {
    const uint8_t *cells;
    int64_t row_step, column_step;
} kz_tree_bins;

/* [rows, 2] values, in whichever of these is not NULL. */
typedef struct {
    const float *f32;
    const int32_t *q31;
    const int16_t *q16;
} kz_tree_gradients;

/* Some rows' gradients (0) and hessians (1): `exact` for fixed point, the others for float32. */
typedef struct {
    int64_t count, exact[2];
    double real[2], magnitude[2];
} kz_tree_total;

typedef struct {
    const uint32_t *columns, *masks, *children;
} kz_tree_nodes;

/* The exponent of the gradients (0) or hessians (1), for `bits` of 30 or 14. */
int kz_tree_exponent_reference(const float *gradients, int64_t rows, int which, int bits);
int32_t kz_tree_fixed_reference(float value, int exponent);

void kz_tree_pack_reference(kz_tree_bins bins, int64_t rows, int64_t columns, int64_t stride,
                            uint8_t *packed);

/* Adds each of `count` rows to the total of its bin in one column. */
void kz_tree_histogram_reference(kz_tree_bins bins, int64_t column, kz_tree_gradients gradients,
                                 const uint32_t *rows, int64_t count, kz_tree_total *totals);

kz_tree_total kz_tree_sum_reference(kz_tree_gradients gradients, const uint32_t *rows,
                                    int64_t count);

/* Splits `count` rows as one node does, and gives the number that go left. */
uint32_t kz_tree_partition_reference(kz_tree_bins bins, kz_tree_nodes nodes, int64_t node,
                                     const uint32_t *rows, int64_t count, uint32_t *partitioned);

/* The node that a row reaches. */
int64_t kz_tree_walk_reference(kz_tree_bins bins, kz_tree_nodes nodes, int64_t row, int64_t depth);

#endif

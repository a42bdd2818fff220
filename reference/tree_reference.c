#include "tree_reference.h"

#include <math.h>

int kz_tree_exponent_reference(const float *gradients, int64_t rows, int which, int bits) {
    double largest = 0;
#pragma omp parallel for reduction(max : largest) if (rows > 65536)
    for (int64_t row = 0; row < rows; row++) {
        double magnitude = fabsf(gradients[2 * row + which]);
        if (isfinite(magnitude) && magnitude > largest)
            largest = magnitude;
    }
    if (largest == 0)
        return 0;
    int ceiling = -149; /* of log2(largest) */
    while (ldexp(1, ceiling) < largest)
        ceiling++;
    return (int)fmin(fmax(bits - ceiling, -126), 127);
}

int32_t kz_tree_fixed_reference(float value, int exponent) {
    return isfinite(value) ? (int32_t)nearbyint(ldexp(value, exponent)) : 0;
}

static int bin_of(kz_tree_bins bins, int64_t row, int64_t column) {
    return bins.cells[row * bins.row_step + column * bins.column_step];
}

void kz_tree_pack_reference(kz_tree_bins bins, int64_t rows, int64_t columns, int64_t stride,
                            uint8_t *packed) {
#pragma omp parallel for if (rows > 4096)
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < stride; column++)
            packed[row * stride + column] = column < columns ? bin_of(bins, row, column) : 0;
}

static inline void add_row(kz_tree_total *total, kz_tree_gradients gradients, int64_t row) {
    total->count++;
    for (int which = 0; which < 2; which++) {
        int64_t at = 2 * row + which;
        if (gradients.f32) {
            total->real[which] += gradients.f32[at];
            total->magnitude[which] += fabsf(gradients.f32[at]);
        } else {
            total->exact[which] += gradients.q31 ? gradients.q31[at] : gradients.q16[at];
        }
    }
}

void kz_tree_histogram_reference(kz_tree_bins bins, int64_t column, kz_tree_gradients gradients,
                                 const uint32_t *rows, int64_t count, kz_tree_total *totals) {
    for (int64_t i = 0; i < count; i++)
        add_row(&totals[bin_of(bins, rows[i], column)], gradients, rows[i]);
}

kz_tree_total kz_tree_sum_reference(kz_tree_gradients gradients, const uint32_t *rows,
                                    int64_t count) {
    kz_tree_total total = {0};
    for (int64_t i = 0; i < count; i++)
        add_row(&total, gradients, rows[i]);
    return total;
}

static bool goes_left(kz_tree_bins bins, kz_tree_nodes nodes, int64_t node, int64_t row) {
    int bin = bin_of(bins, row, nodes.columns[node]);
    return (nodes.masks[8 * node + bin / 32] & UINT32_C(1) << bin % 32) != 0;
}

uint32_t kz_tree_partition_reference(kz_tree_bins bins, kz_tree_nodes nodes, int64_t node,
                                     const uint32_t *rows, int64_t count, uint32_t *partitioned) {
    uint32_t lefts = 0;
    for (int64_t i = 0; i < count; i++)
        lefts += goes_left(bins, nodes, node, rows[i]);
    uint32_t next[] = {lefts, 0}; /* the places of the next right row, and of the next left one */
    for (int64_t i = 0; i < count; i++)
        partitioned[next[goes_left(bins, nodes, node, rows[i])]++] = rows[i];
    return lefts;
}

int64_t kz_tree_walk_reference(kz_tree_bins bins, kz_tree_nodes nodes, int64_t row, int64_t depth) {
    int64_t node = 0, before = -1;
    for (int64_t step = 0; step < depth && node != before; step++) {
        before = node;
        node = nodes.children[2 * node + (goes_left(bins, nodes, node, row) ? 0 : 1)];
    }
    return node;
}

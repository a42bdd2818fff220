/* The ops that train trees, as their definitions in zoo/tree/tree.h read. */
#ifndef KZOO_TREE_TRAINING_REFERENCE_H
#define KZOO_TREE_TRAINING_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

int kz_tree_bin_reference(float value, const float *cuts, int bin_count);

/* Writes a row's gradient and hessian. False if the row is bad. */
bool kz_tree_gradient_reference(bool logistic, float label, float weight, float score, float *pair);

typedef struct {
    int bin_count;
    int exponents[2];
    double lambda, gamma, min_child_weight, learning_rate;
} kz_tree_rules;

/* With a gain of 0 there is no split, and only the right sums are set. */
typedef struct {
    double gain;
    int64_t column;
    int threshold;
    bool missing_left;
    int64_t sums[2][2]; /* left and right; gradients and hessians */
} kz_tree_choice;

/* The best split of a node whose histogram is [columns, bin_count, 2]. */
kz_tree_choice kz_tree_split_reference(const kz_tree_rules *rules, const int64_t *histogram,
                                       int64_t columns);

/* Sets the bits of a mask that starts empty. */
void kz_tree_mask_reference(const kz_tree_rules *rules, const kz_tree_choice *choice,
                            uint32_t *mask);

typedef struct {
    int64_t rows, columns;
    const uint8_t *bins;      /* [columns, rows] */
    const int32_t *gradients; /* [rows, 2] */
} kz_tree_sample;

/* The buffers of a tree, which start as zeros. */
typedef struct {
    uint32_t *columns, *masks, *children;
    float *values;
    double *gains;
    int64_t *sums;
} kz_tree_grown;

/* Also writes the leaf of each row. False if memory ran out. */
bool kz_tree_grow_reference(const kz_tree_rules *rules, kz_tree_sample sample, int depth,
                            kz_tree_grown tree, uint32_t *leaves);

/* The most that it allocates. */
int64_t kz_tree_grow_reference_bytes(int64_t rows, int64_t columns, int64_t bin_count, int depth);

#endif

/* The arithmetic of training, which the CPU variants and the kernels share. tree.h fixes every
 * operation's order. */
#ifndef KZOO_TREE_TRAINING_H
#define KZOO_TREE_TRAINING_H

#include "arithmetic.h"

/* The parts of a workspace start at multiples of 256 bytes. */
KZ_INLINE int64_t tree_aligned(int64_t bytes) {
    return kz_divide_up(bytes, 256) * 256;
}

/* ---- Bins ---- */

/* The steps do not depend on the value, so that neighbouring searches run side by side. */
KZ_INLINE uint8_t tree_bin_of(float value, const float *cuts, int bin_count) {
    int below = 0;
    for (int step = KZ_TREE_MAX_BINS / 2; step > 0; step /= 2)
        if (below + step <= bin_count - 2)
            below += cuts[below + step - 1] <= value ? step : 0;
    return (uint8_t)(value == value ? below : bin_count - 1);
}

/* ---- Gradients ---- */

/* A product that is never fused with a sum. The host's compiler has a flag for that. */
KZ_INLINE float tree_times(float a, float b) {
#ifdef __CUDA_ARCH__
    return __fmul_rn(a, b);
#else
    return a * b;
#endif
}

/* For x from -80 to 0. Adding and subtracting 1.5 * 2^23 rounds to a whole number. */
KZ_INLINE float tree_exponential(float x) {
    float k = tree_times(x, 0x1.715476p0F) + 0x1.8p23F - 0x1.8p23F;
    float r = x - tree_times(k, 0x1.62e4p-1F) - tree_times(k, 0x1.7f7d1cp-20F);
    float sum = 1.0F / 720 + tree_times(r, 1.0F / 5040);
    sum = 1.0F / 120 + tree_times(r, sum);
    sum = 1.0F / 24 + tree_times(r, sum);
    sum = 1.0F / 6 + tree_times(r, sum);
    sum = 1.0F / 2 + tree_times(r, sum);
    sum = 1 + tree_times(r, sum);
    return tree_times(1 + tree_times(r, sum), tree_power_of_two((int)k));
}

typedef struct {
    float gradient, hessian;
} tree_derivatives;

/* A bad row, and no other, gets a gradient that is not finite. */
KZ_INLINE tree_derivatives tree_derivatives_of(kz_tree_loss loss, float label, float weight,
                                               float score) {
    bool good = weight >= 0 && tree_is_finite(score);
    tree_derivatives d = {score - label, 1};
    if (loss == KZ_TREE_LOGISTIC) {
        float e = tree_exponential(fabsf(score) < 80 ? -fabsf(score) : -80);
        float p = 1 / (1 + e), q = tree_times(e, p);
        d.gradient = (score < 0 ? q : p) - label;
        d.hessian = tree_times(q, p);
        good = good && label >= 0 && label <= 1;
    }
    d.gradient = good ? tree_times(d.gradient, weight) : NAN;
    d.hessian = tree_times(d.hessian, weight);
    return d;
}

KZ_INLINE tree_derivatives tree_derivatives_at(const kz_tree_round_args *args, int64_t row) {
    return tree_derivatives_of(args->loss, args->labels[row],
                               args->weights ? args->weights[row] : 1, args->scores[row]);
}

/* ---- Splits ---- */

typedef struct {
    int64_t gradient, hessian;
} tree_sums;

KZ_INLINE tree_sums tree_plus(tree_sums a, tree_sums b) {
    tree_sums sum = {a.gradient + b.gradient, a.hessian + b.hessian};
    return sum;
}

KZ_INLINE tree_sums tree_minus(tree_sums a, tree_sums b) {
    tree_sums rest = {a.gradient - b.gradient, a.hessian - b.hessian};
    return rest;
}

KZ_INLINE bool tree_is_empty(tree_sums sums) {
    return (sums.gradient | sums.hessian) == 0;
}

/* What turns sums into gains and values. A product with a unit is exact, so fusing it is safe. */
typedef struct {
    kz_tree_settings settings;
    double gradient_unit, hessian_unit;
} tree_judge;

KZ_INLINE double tree_unit(int32_t exponent) {
    uint64_t bits = (uint64_t)(1023 - exponent) << 52;
    double unit;
    memcpy(&unit, &bits, sizeof unit);
    return unit;
}

KZ_INLINE tree_judge tree_judge_of(kz_tree_settings settings, const int32_t *exponents) {
    tree_judge judge = {settings, tree_unit(exponents[0]), tree_unit(exponents[1])};
    return judge;
}

KZ_INLINE double tree_weight(const tree_judge *judge, tree_sums sums) {
    return (double)sums.hessian * judge->hessian_unit;
}

KZ_INLINE double tree_score(const tree_judge *judge, tree_sums sums) {
    double gradient = (double)sums.gradient * judge->gradient_unit;
    return gradient * gradient / (tree_weight(judge, sums) + judge->settings.lambda);
}

KZ_INLINE bool tree_may_be_child(const tree_judge *judge, tree_sums sums) {
    return sums.hessian > 0 && tree_weight(judge, sums) >= judge->settings.min_child_weight;
}

/* 0 unless the split is valid. */
KZ_INLINE double tree_gain(const tree_judge *judge, tree_sums left, tree_sums whole,
                           double whole_score) {
    tree_sums right = tree_minus(whole, left);
    if (!tree_may_be_child(judge, left) || !tree_may_be_child(judge, right))
        return 0;
    double gain = tree_score(judge, left) + tree_score(judge, right) - whole_score;
    return gain > judge->settings.gamma ? gain : 0;
}

KZ_INLINE float tree_value(const tree_judge *judge, tree_sums sums, double learning_rate) {
    if (sums.hessian <= 0)
        return 0;
    double step = (0 - (double)sums.gradient * judge->gradient_unit) /
                  (tree_weight(judge, sums) + judge->settings.lambda);
    return (float)(step * learning_rate);
}

/* A gain of 0 stands for no split, whose `cut` and `left` are 0. Among those, column 0 wins. */
typedef struct {
    double gain;
    uint32_t column;
    uint32_t cut; /* twice the threshold, and 1 more if the missing values go left */
    tree_sums left, whole;
} tree_candidate;

KZ_INLINE bool tree_beats(const tree_candidate *a, const tree_candidate *b) {
    if (a->gain != b->gain)
        return a->gain > b->gain;
    return a->column != b->column ? a->column < b->column : a->cut < b->cut;
}

/* Tries one threshold, which must come after those that `best` has seen. With no missing values
 * the two sides tie. */
KZ_INLINE void tree_try_threshold(const tree_judge *judge, uint32_t threshold, tree_sums left,
                                  tree_sums missing, double whole_score, tree_candidate *best) {
    for (uint32_t side = 0; side < (tree_is_empty(missing) ? 1U : 2U); side++) {
        double gain = tree_gain(judge, left, best->whole, whole_score);
        if (gain > best->gain) {
            best->gain = gain;
            best->cut = 2 * threshold + side;
            best->left = left;
        }
        left = tree_plus(left, missing);
    }
}

/* After an empty bin, a threshold ties with the one before. */
KZ_INLINE tree_candidate tree_best_in_column(const tree_judge *judge, const tree_sums *bins,
                                             int64_t bin_count, int64_t column) {
    tree_candidate best = {0, (uint32_t)column};
    for (int64_t bin = 0; bin < bin_count; bin++)
        best.whole = tree_plus(best.whole, bins[bin]);
    double whole_score = tree_score(judge, best.whole);
    tree_sums left = {0, 0};
    for (uint32_t bin = 0; bin < bin_count - 1; bin++) {
        left = tree_plus(left, bins[bin]);
        if (bin == 0 || !tree_is_empty(bins[bin]))
            tree_try_threshold(judge, bin, left, bins[bin_count - 1], whole_score, &best);
    }
    return best;
}

KZ_INLINE void tree_write_mask(const tree_candidate *split, int64_t bin_count, uint32_t *mask) {
    int64_t lefts = split->gain > 0 ? split->cut / 2 + 1 : 0;
    for (int64_t word = 0; word < KZ_TREE_MASK_WORDS; word++) {
        uint32_t missing = word == (bin_count - 1) / 32 ? split->cut % 2 : 0;
        mask[word] = (uint32_t)((INT64_C(1) << kz_min(kz_max(lefts - 32 * word, 0), 32)) - 1) |
                     missing << (bin_count - 1) % 32;
    }
}

KZ_INLINE void tree_write_split(const kz_tree_split_args *args, int64_t node,
                                const tree_candidate *split) {
    tree_sums *children = (tree_sums *)args->child_sums + 2 * node;
    args->split_columns[node] = split->column;
    tree_write_mask(split, args->bin_count, args->masks + KZ_TREE_MASK_WORDS * node);
    args->gains[node] = split->gain;
    children[0] = split->left;
    children[1] = tree_minus(split->whole, split->left);
}

/* ---- Trees ---- */

/* Writes all that a tree holds of a node. For a leaf, only `whole` is set. */
KZ_INLINE void tree_write_node(const kz_tree_grow_args *args, const tree_judge *judge, int64_t node,
                               const tree_candidate *split) {
    const kz_tree *tree = &args->tree;
    tree->split_columns[node] = split->column;
    tree_write_mask(split, args->data.bin_count, tree->masks + KZ_TREE_MASK_WORDS * node);
    for (int side = 0; side < 2; side++)
        tree->children[2 * node + side] = (uint32_t)(split->gain > 0 ? 2 * node + 1 + side : node);
    tree->node_values[node] = tree_value(judge, split->whole, args->learning_rate);
    tree->gains[node] = split->gain;
    ((tree_sums *)tree->sums)[node] = split->whole;
}

KZ_INLINE void tree_write_leaf(const kz_tree_grow_args *args, const tree_judge *judge, int64_t node,
                               tree_sums sums) {
    tree_candidate leaf = {0, 0, 0, {0, 0}, sums};
    tree_write_node(args, judge, node, &leaf);
}

KZ_INLINE int64_t tree_node_histogram_bytes(const kz_tree_data *data) {
    return data->columns * data->bin_count * (int64_t)sizeof(tree_sums);
}

/* The tree that a round grows from these gradients. */
KZ_INLINE kz_tree_grow_args tree_grow_args_of(const kz_tree_round_args *args,
                                              const void *gradients) {
    kz_tree_grow_args grow = {sizeof grow, args->type,      args->data,
                              args->depth, args->settings,  args->learning_rate,
                              gradients,   args->exponents, args->tree};
    return grow;
}

#endif

#include "tree_training_reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int kz_tree_bin_reference(float value, const float *cuts, int bin_count) {
    int bin = 0;
    for (int i = 0; i < bin_count - 2; i++)
        bin += cuts[i] <= value;
    return isnan(value) ? bin_count - 1 : bin;
}

static float exponential(float x) {
    const float factorials[] = {1, 1, 2, 6, 24, 120, 720, 5040};
    float k = rintf(x * 0x1.715476p0F);
    float r = x - k * 0x1.62e4p-1F - k * 0x1.7f7d1cp-20F, sum = 0;
    for (int n = 7; n >= 0; n--)
        sum = 1 / factorials[n] + r * sum;
    return ldexpf(sum, (int)k);
}

bool kz_tree_gradient_reference(bool logistic, float label, float weight, float score,
                                float *pair) {
    if (!isfinite(label) || !isfinite(weight) || !isfinite(score) || weight < 0)
        return false;
    if (!logistic) {
        pair[0] = (score - label) * weight;
        pair[1] = weight;
        return isfinite(pair[0]);
    }
    float e = exponential(-fminf(fabsf(score), 80)), p = 1 / (1 + e), q = e * p;
    pair[0] = ((score < 0 ? q : p) - label) * weight;
    pair[1] = q * p * weight;
    return label >= 0 && label <= 1;
}

/* ---- Splits ---- */

static double score_of(const int64_t *sums, const double *units, double lambda) {
    double g = (double)sums[0] * units[0], h = (double)sums[1] * units[1];
    return g * g / (h + lambda);
}

/* Candidates come in the order that breaks ties. Without missing values, both sides are the same.
 */
static kz_tree_choice best_in_column(const kz_tree_rules *rules, const int64_t *bins,
                                     int64_t column) {
    const double units[] = {ldexp(1, -rules->exponents[0]), ldexp(1, -rules->exponents[1])};
    const int64_t *missing = bins + 2 * (int64_t)(rules->bin_count - 1);
    int64_t whole[2] = {0}, below[2] = {0};
    for (int64_t bin = 0; bin < rules->bin_count; bin++)
        for (int which = 0; which < 2; which++)
            whole[which] += bins[2 * bin + which];
    double whole_score = score_of(whole, units, rules->lambda);
    kz_tree_choice best = {.column = column, .sums = {{0, 0}, {whole[0], whole[1]}}};
    for (int64_t threshold = 0; threshold < rules->bin_count - 1; threshold++) {
        below[0] += bins[2 * threshold];
        below[1] += bins[2 * threshold + 1];
        for (int side = 0; side <= (missing[0] != 0 || missing[1] != 0); side++) {
            int64_t left[] = {below[0] + side * missing[0], below[1] + side * missing[1]};
            int64_t right[] = {whole[0] - left[0], whole[1] - left[1]};
            double lighter = (double)(left[1] < right[1] ? left[1] : right[1]) * units[1];
            double gain = score_of(left, units, rules->lambda) +
                          score_of(right, units, rules->lambda) - whole_score;
            if (gain > best.gain && gain > rules->gamma && lighter > 0 &&
                lighter >= rules->min_child_weight)
                best = (kz_tree_choice){
                    gain, column, (int)threshold, side, {{left[0], left[1]}, {right[0], right[1]}}};
        }
    }
    return best;
}

static void keep_better(kz_tree_choice *best, kz_tree_choice other) {
    if (other.gain > best->gain || (other.gain == best->gain && other.column < best->column))
        *best = other;
}

kz_tree_choice kz_tree_split_reference(const kz_tree_rules *rules, const int64_t *histogram,
                                       int64_t columns) {
    kz_tree_choice best = {.gain = -1};
    for (int64_t column = 0; column < columns; column++)
        keep_better(&best,
                    best_in_column(rules, histogram + 2 * column * rules->bin_count, column));
    return best;
}

static bool goes_left(const kz_tree_rules *rules, const kz_tree_choice *choice, int bin) {
    return bin == rules->bin_count - 1 ? choice->missing_left : bin <= choice->threshold;
}

void kz_tree_mask_reference(const kz_tree_rules *rules, const kz_tree_choice *choice,
                            uint32_t *mask) {
    for (int bin = 0; bin < rules->bin_count && choice->gain > 0; bin++)
        mask[bin / 32] |= (uint32_t)goes_left(rules, choice, bin) << bin % 32;
}

/* ---- Trees ----
 * Every histogram is summed from the rows, with no partition and no subtraction. */

enum { PARALLEL_FROM = 1 << 16 };

/* The nodes of one level that exist. A row's place is its node's index among them, or else `count`
 * if it has stopped at an earlier leaf. */
typedef struct {
    int64_t count;
    uint32_t *nodes, *places;
    kz_tree_choice *choices;
} level;

static void sum_column(kz_tree_sample sample, int64_t column, const uint32_t *places, int64_t words,
                       int64_t *restrict sums) {
    const uint8_t *bins = sample.bins + column * sample.rows;
    for (int64_t row = 0; row < sample.rows; row++) {
        int64_t *sum = sums + places[row] * words + 2 * (int64_t)bins[row];
        sum[0] += sample.gradients[2 * row];
        sum[1] += sample.gradients[2 * row + 1];
    }
}

/* A thread takes a column, and sums it for all the level's nodes in one pass over the rows. */
static bool choose_splits(const kz_tree_rules *rules, kz_tree_sample sample, level l) {
    const int64_t words = 2 * (int64_t)rules->bin_count;
    bool enough = true;
    for (int64_t i = 0; i < l.count; i++)
        l.choices[i] = (kz_tree_choice){.gain = -1};
#pragma omp parallel if ((sample.rows + l.count * words) * sample.columns >= PARALLEL_FROM)
    {
        size_t bytes = (size_t)((l.count + 1) * words) * sizeof(int64_t);
        int64_t *sums = malloc(bytes);
        kz_tree_choice *own = malloc((size_t)l.count * sizeof *own);
        for (int64_t i = 0; own && i < l.count; i++)
            own[i] = (kz_tree_choice){.gain = -1};
#pragma omp for schedule(dynamic) reduction(&& : enough)
        for (int64_t column = 0; column < sample.columns; column++) {
            if (!sums || !own) {
                enough = false;
                continue;
            }
            memset(sums, 0, bytes);
            sum_column(sample, column, l.places, words, sums);
            for (int64_t i = 0; i < l.count; i++)
                keep_better(&own[i], best_in_column(rules, sums + i * words, column));
        }
#pragma omp critical
        for (int64_t i = 0; own && i < l.count; i++)
            keep_better(&l.choices[i], own[i]);
        free(sums);
        free(own);
    }
    return enough;
}

/* Writes the level's splits into the tree, and moves its rows to the next level. `firsts` is room
 * for the place of each node's left child. */
static void descend(const kz_tree_rules *rules, kz_tree_sample sample, kz_tree_grown tree, level *l,
                    uint32_t *firsts, uint32_t *leaves) {
    uint32_t count = 0;
    for (int64_t i = 0; i < l->count; i++) {
        firsts[i] = count;
        count += l->choices[i].gain > 0 ? 2 : 0;
    }
#pragma omp parallel for if (sample.rows >= PARALLEL_FROM)
    for (int64_t row = 0; row < sample.rows; row++) {
        uint32_t place = l->places[row];
        l->places[row] = count;
        if (place < l->count && l->choices[place].gain > 0) {
            const kz_tree_choice *choice = &l->choices[place];
            bool right = !goes_left(rules, choice, sample.bins[choice->column * sample.rows + row]);
            l->places[row] = firsts[place] + right;
            leaves[row] = 2 * leaves[row] + 1 + right;
        }
    }
    uint32_t *next = l->nodes + l->count;
    for (int64_t i = 0; i < l->count; i++) {
        const kz_tree_choice *choice = &l->choices[i];
        int64_t node = l->nodes[i];
        if (choice->gain == 0)
            continue;
        tree.columns[node] = (uint32_t)choice->column;
        tree.gains[node] = choice->gain;
        kz_tree_mask_reference(rules, choice, tree.masks + 8 * node);
        memcpy(tree.sums + 2 * (2 * node + 1), choice->sums, sizeof choice->sums);
        for (int side = 0; side < 2; side++)
            tree.children[2 * node + side] = next[firsts[i] + side] =
                (uint32_t)(2 * node + 1 + side);
    }
    l->nodes = next;
    l->count = count;
}

static float value_of(const kz_tree_rules *rules, const int64_t *sums) {
    double g = ldexp((double)sums[0], -rules->exponents[0]);
    double h = ldexp((double)sums[1], -rules->exponents[1]);
    return h > 0 ? (float)((0 - g) / (h + rules->lambda) * rules->learning_rate) : 0;
}

bool kz_tree_grow_reference(const kz_tree_rules *rules, kz_tree_sample sample, int depth,
                            kz_tree_grown tree, uint32_t *leaves) {
    size_t width = (size_t)1 << depth, nodes = 2 * width - 1;
    uint32_t *numbers = calloc(nodes, sizeof *numbers), *firsts = calloc(width, sizeof *firsts);
    level l = {1, numbers, calloc((size_t)sample.rows + 1, sizeof *l.places),
               calloc(width, sizeof *l.choices)};
    bool enough = numbers && firsts && l.places && l.choices;
    for (size_t node = 0; node < nodes; node++)
        tree.children[2 * node] = tree.children[2 * node + 1] = (uint32_t)node;
    int64_t whole[2] = {0};
    for (int64_t row = 0; row < sample.rows; row++) {
        leaves[row] = 0;
        whole[0] += sample.gradients[2 * row];
        whole[1] += sample.gradients[2 * row + 1];
    }
    memcpy(tree.sums, whole, sizeof whole);
    for (int step = 0; enough && step < depth && l.count > 0; step++) {
        enough = choose_splits(rules, sample, l);
        if (enough)
            descend(rules, sample, tree, &l, firsts, leaves);
    }
    for (size_t node = 0; node < nodes; node++)
        tree.values[node] = value_of(rules, tree.sums + 2 * node);
    free(numbers);
    free(firsts);
    free(l.places);
    free(l.choices);
    return enough;
}

int64_t kz_tree_grow_reference_bytes(int64_t rows, int64_t columns, int64_t bin_count, int depth) {
    int64_t width = INT64_C(1) << depth, open = width / 2 < rows ? width / 2 : rows;
    int64_t cores = sysconf(_SC_NPROCESSORS_ONLN), threads = cores < columns ? cores : columns;
    int64_t choice = sizeof(kz_tree_choice);
    return 4 * rows + width * (12 + choice) + threads * (open + 1) * (16 * bin_count + choice);
}

/* Boosts trees on generated data through the tree ops alone, with the splits chosen on the host.
 *
 *     tree_boost cpu|gpu ROWS TREES
 *
 * It trains once through libkzoo's dispatcher, and then once for each variant of each op, with the
 * dispatcher choosing the others. That is done for q31 and q16, with bins by row and by column.
 * Every training prints one line of JSON: a hash of its trees and scores, and its losses. */
#include "devices/device.h"

#include <tree/tree.h>

#include <inttypes.h>
#include <kzoo/harness.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { COLUMNS = 20, BINS = 256, DEPTH = 6, LEAVES = 1 << DEPTH, NODES = 2 * LEAVES - 1 };
enum { NODE_SUMS = COLUMNS * BINS * 2, MOST_TREES = 16, WORKSPACE_BYTES = 64 << 20 };

/* Nodes are numbered level by level, so node n has the children 2n + 1 and 2n + 2. */
typedef struct {
    uint32_t columns[NODES], masks[NODES][KZ_TREE_MASK_WORDS], children[NODES][2];
    float values[NODES];
} tree;

typedef struct {
    kz_device *device;
    int64_t rows;
    float *labels, *scores, *gradients;
    int64_t *histogram;
    struct {
        void *bins, *packed, *identity, *zeros, *gradients, *quantized, *exponents, *nonfinite;
        void *partition, *partitioned, *segments, *left_counts, *histogram, *sums, *scores;
        tree *tree;
        void *workspace;
    } on; /* the device */

    /* This training's choices, and how often the forced variant has run. */
    kz_type type;
    kz_tree_layout layout;
    const kz_variant *forced;
    int forced_runs;
} booster;

static void must(kz_status status) {
    if (status != KZ_OK) {
        fprintf(stderr, "tree_boost: %s\n", kz_message());
        exit(1);
    }
}

static void *on_host(int64_t bytes) {
    void *memory = calloc((size_t)bytes, 1);
    must(memory ? KZ_OK : kz_case_out_of_memory());
    return memory;
}

static void *on_device(const booster *b, int64_t bytes) {
    void *memory;
    must(b->device->allocate(b->device, bytes, &memory));
    return memory;
}

static void upload(const booster *b, void *to, const void *from, int64_t bytes) {
    if (b->device->upload)
        must(b->device->upload(b->device, to, from, bytes));
    else
        memcpy(to, from, (size_t)bytes);
    must(b->device->wait(b->device));
}

static void download(const booster *b, void *to, const void *from, int64_t bytes) {
    if (b->device->download)
        must(b->device->download(b->device, to, from, bytes));
    else
        memcpy(to, from, (size_t)bytes);
}

static kz_context context_of(const booster *b) {
    kz_context context = b->device->context;
    context.workspace = b->on.workspace;
    context.workspace_bytes = WORKSPACE_BYTES;
    return context;
}

static bool run_forced(booster *b, const char *op, const void *args) {
    if (!b->forced || strcmp(b->forced->op, op) != 0)
        return false;
    int64_t knobs[KZ_MAX_KNOBS];
    kz_default_knobs(b->forced, knobs);
    kz_context context = context_of(b);
    context.knobs = knobs;
    if (kz_variant_applies(b->forced, args, &context) != KZ_OK)
        return false;
    if (b->forced->workspace && b->forced->workspace(args, &context) > context.workspace_bytes)
        must(kz_fail(KZ_NO_MEMORY, "%s/%s wants too large a workspace", op, b->forced->name));
    must(b->forced->run(args, &context));
    b->forced_runs++;
    return true;
}

#define CALL(b, op, ...)                                                                           \
    do {                                                                                           \
        kz_##op##_args args = {sizeof args, __VA_ARGS__};                                          \
        kz_context context = context_of(b);                                                        \
        if (!run_forced(b, #op, &args))                                                            \
            must(kz_##op(&args, &context));                                                        \
    } while (0)

/* The label is a noisy rule on five of the columns, with an interaction. */
static void make_data(booster *b) {
    int64_t rows = b->rows;
    uint32_t *words = on_host(COLUMNS * rows), *noise = on_host(4 * rows);
    kz_random_words(1, "bins", 0, COLUMNS * rows / 4, words);
    kz_random_words(1, "noise", 0, rows, noise);
    const uint8_t *bins = (const uint8_t *)words;
    for (int64_t row = 0; row < rows; row++) {
        const uint8_t *x = bins + row;
        int signal = x[0] - x[3 * rows] + (x[7 * rows] > 250 ? 200 : 0) +
                     ((x[17 * rows] > 100) == (x[19 * rows] > 60) ? 90 : -90);
        b->labels[row] = (float)signal + 40 * kz_bell(noise[row]) > 0 ? 1 : 0;
        noise[row] = (uint32_t)row;
    }
    upload(b, b->on.bins, bins, COLUMNS * rows);
    upload(b, b->on.identity, noise, 4 * rows);
    must(b->device->fill(b->device, kz_span(b->on.zeros, 4 * rows), 0));
    free(words);
    free(noise);
}

/* Fetches the scores, leaves the logistic loss's gradients on the device, and gives its mean. */
static double take_gradients(booster *b) {
    double loss = 0;
    download(b, b->scores, b->on.scores, 4 * b->rows);
    for (int64_t row = 0; row < b->rows; row++) {
        double p = 1 / (1 + exp(-(double)b->scores[row]));
        b->gradients[2 * row] = (float)(p - b->labels[row]);
        b->gradients[2 * row + 1] = (float)(p * (1 - p));
        loss -= log(b->labels[row] > 0 ? p : 1 - p);
    }
    upload(b, b->on.gradients, b->gradients, 8 * b->rows);
    return loss / (double)b->rows;
}

/* The Newton step for some rows, with an L2 penalty of 1. */
static double step_of(int64_t gradient, int64_t hessian, const double *units) {
    return -(double)gradient * units[0] / ((double)hessian * units[1] + 1);
}

static double gain_of(int64_t gradient, int64_t hessian, const double *units) {
    return -(double)gradient * step_of(gradient, hessian, units);
}

/* The best threshold. The last one sends every row left, which leaves an empty node. */
static void choose_split(const int64_t *sums, const double *units, tree *t, int node) {
    double best = -1;
    int best_bin = 0;
    for (uint32_t column = 0; column < COLUMNS; column++, sums += NODE_SUMS / COLUMNS) {
        int64_t all[2] = {0}, left[2] = {0};
        for (int i = 0; i < 2 * BINS; i++)
            all[i % 2] += sums[i];
        for (int64_t bin = 0; bin < BINS; bin++) {
            left[0] += sums[2 * bin];
            left[1] += sums[2 * bin + 1];
            double gain = gain_of(left[0], left[1], units) +
                          gain_of(all[0] - left[0], all[1] - left[1], units);
            if (gain > best) {
                best = gain;
                best_bin = (int)bin;
                t->columns[node] = column;
            }
        }
    }
    for (int bin = 0; bin <= best_bin; bin++)
        t->masks[node][bin / 32] |= 1U << bin % 32;
}

/* Splits the `width` nodes of a level, and replaces their segments with their children's. */
static void grow_level(booster *b, tree *t, int64_t width, uint32_t (*segments)[2],
                       const double *units) {
    int first = (int)width - 1;
    CALL(b, tree_histogram, b->type, b->layout, b->rows, COLUMNS, BINS, width,
         b->layout == KZ_TREE_BY_ROW ? b->on.packed : b->on.bins, b->on.quantized, b->on.partition,
         b->on.segments, b->on.histogram);
    download(b, b->histogram, b->on.histogram, width * NODE_SUMS * 8);
    for (int64_t i = 0; i < width; i++)
        choose_split(b->histogram + i * NODE_SUMS, units, t, first + (int)i);
    upload(b, b->on.tree, t, sizeof *t);

    CALL(b, tree_partition, b->rows, COLUMNS, width, b->on.bins, b->on.partition, b->on.segments,
         b->on.tree->columns + first, b->on.tree->masks[first], b->on.partitioned,
         b->on.left_counts);
    CALL(b, tree_copy, b->rows, b->on.partitioned, b->on.partition);
    uint32_t lefts[LEAVES];
    download(b, lefts, b->on.left_counts, 4 * width);
    for (int64_t i = width - 1; i >= 0; i--) {
        uint32_t begin = segments[i][0], count = segments[i][1];
        memcpy(segments[2 * i], (uint32_t[]){begin, lefts[i]}, sizeof *segments);
        memcpy(segments[2 * i + 1], (uint32_t[]){begin + lefts[i], count - lefts[i]},
               sizeof *segments);
    }
    upload(b, b->on.segments, segments, 16 * width);
}

/* tree_add must move each row's score by the value of the leaf that partitioning put it in. */
static void check_leaves(booster *b, const tree *t, uint32_t (*segments)[2]) {
    uint32_t *partition = on_host(4 * b->rows);
    float *after = on_host(4 * b->rows);
    download(b, partition, b->on.partition, 4 * b->rows);
    download(b, after, b->on.scores, 4 * b->rows);
    for (int leaf = 0; leaf < LEAVES; leaf++)
        for (uint32_t i = 0; i < segments[leaf][1]; i++) {
            uint32_t row = partition[segments[leaf][0] + i];
            if (after[row] != b->scores[row] + t->values[LEAVES - 1 + leaf])
                must(kz_fail(KZ_FAILED, "row %" PRIu32 " did not reach leaf %d", row, leaf));
        }
    free(partition);
    free(after);
}

static void grow_tree(booster *b, tree *t) {
    memset(t, 0, sizeof *t);
    for (uint32_t node = 0; node < NODES; node++)
        for (uint32_t side = 0; side < 2; side++)
            t->children[node][side] = node < LEAVES - 1 ? 2 * node + 1 + side : node;

    int32_t exponents[2];
    CALL(b, tree_quantize, b->type, b->rows, b->on.gradients, b->on.quantized, b->on.exponents,
         b->on.nonfinite);
    download(b, exponents, b->on.exponents, sizeof exponents);
    double units[] = {ldexp(1, -exponents[0]), ldexp(1, -exponents[1])};
    CALL(b, tree_copy, b->rows, b->on.identity, b->on.partition);
    uint32_t segments[LEAVES][2] = {{0, (uint32_t)b->rows}};
    upload(b, b->on.segments, segments, sizeof *segments);
    for (int64_t width = 1; width < LEAVES; width *= 2)
        grow_level(b, t, width, segments, units);

    int64_t sums[LEAVES][2];
    CALL(b, tree_leaf_sums, b->type, b->rows, LEAVES, b->on.quantized, b->on.partition,
         b->on.segments, b->on.sums);
    download(b, sums, b->on.sums, sizeof sums);
    for (int leaf = 0; leaf < LEAVES; leaf++)
        t->values[LEAVES - 1 + leaf] = (float)(step_of(sums[leaf][0], sums[leaf][1], units) / 2);
    upload(b, b->on.tree, t, sizeof *t);
    CALL(b, tree_add, b->rows, COLUMNS, NODES, DEPTH, b->on.bins, b->on.tree->columns,
         b->on.tree->masks[0], b->on.tree->children[0], b->on.tree->values, b->on.scores);
    check_leaves(b, t, segments);
}

/* FNV-1a. */
static uint64_t hash_more(uint64_t hash, const void *data, int64_t bytes) {
    for (int64_t i = 0; i < bytes; i++)
        hash = (hash ^ ((const uint8_t *)data)[i]) * 0x100000001B3U;
    return hash;
}

static void train(booster *b, const kz_variant *forced, int trees) {
    b->forced = forced;
    b->forced_runs = 0;
    /* What the last training packed must not stand in for this one's. */
    int64_t packed_bytes = b->rows * kz_tree_row_stride(COLUMNS);
    must(b->device->fill(b->device, kz_span(b->on.packed, packed_bytes), 0));
    CALL(b, tree_pack, b->rows, COLUMNS, b->on.bins, b->on.packed);
    CALL(b, tree_copy, b->rows, b->on.zeros, b->on.scores);
    uint64_t hash = 0xCBF29CE484222325U;
    printf("{\"losses\":[%.6f", take_gradients(b));
    for (int i = 0; i < trees; i++) {
        tree t;
        grow_tree(b, &t);
        printf(",%.6f", take_gradients(b));
        hash = hash_more(hash_more(hash, &t, sizeof t), b->scores, 4 * b->rows);
    }
    printf("],\"hash\":\"%016" PRIx64 "\",\"values\":\"%s\",\"layout\":\"%s\","
           "\"forced\":\"%s/%s\",\"forced_runs\":%d}\n",
           hash, b->type == KZ_I32 ? "q31" : "q16", b->layout == KZ_TREE_BY_ROW ? "row" : "column",
           forced ? forced->op : "", forced ? forced->name : "", b->forced_runs);
}

static void allocate(booster *b) {
    int64_t rows = b->rows, histogram_bytes = (int64_t)LEAVES / 2 * NODE_SUMS * 8;
    b->labels = on_host(4 * rows);
    b->scores = on_host(4 * rows);
    b->gradients = on_host(8 * rows);
    b->histogram = on_host(histogram_bytes);
    void **words[] = {&b->on.identity, &b->on.zeros, &b->on.partition, &b->on.partitioned,
                      &b->on.scores};
    void **small[] = {&b->on.exponents, &b->on.nonfinite, &b->on.segments, &b->on.left_counts,
                      &b->on.sums};
    for (int i = 0; i < KZ_COUNT(words); i++)
        *words[i] = on_device(b, 4 * rows);
    for (int i = 0; i < KZ_COUNT(small); i++)
        *small[i] = on_device(b, 16 * LEAVES);
    b->on.bins = on_device(b, COLUMNS * rows);
    b->on.packed = on_device(b, kz_tree_row_stride(COLUMNS) * rows);
    b->on.gradients = on_device(b, 8 * rows);
    b->on.quantized = on_device(b, 8 * rows);
    b->on.histogram = on_device(b, histogram_bytes);
    b->on.tree = on_device(b, sizeof(tree));
    b->on.workspace = on_device(b, WORKSPACE_BYTES);
}

int main(int argc, char **argv) {
    static booster b; /* its memory lasts as long as the program */
    long trees = argc == 4 ? strtol(argv[3], NULL, 10) : 0;
    b.rows = argc == 4 ? strtol(argv[2], NULL, 10) : 0;
    if (b.rows < 1 || b.rows > 1 << 24 || trees < 1 || trees > MOST_TREES) {
        fprintf(stderr,
                "usage: tree_boost cpu|gpu ROWS TREES, with up to 2^24 rows and 16 trees\n");
        return 2;
    }
    must(strcmp(argv[1], "gpu") == 0 ? kz_open_gpu(0, &b.device) : kz_open_cpu(&b.device));
    allocate(&b);
    make_data(&b);
    for (int choice = 0; choice < 4; choice++) {
        b.type = choice & 2 ? KZ_I16 : KZ_I32;
        b.layout = choice & 1 ? KZ_TREE_BY_COLUMN : KZ_TREE_BY_ROW;
        train(&b, NULL, (int)trees);
        for (int i = 0; i < kz_zoo.variant_count; i++) {
            const kz_variant *variant = kz_zoo.variants[i].variant;
            if (strncmp(variant->op, "tree_", 5) == 0 && variant->role != KZ_MUTANT &&
                variant->device == b.device->info.kind)
                train(&b, variant, (int)trees);
        }
    }
    return 0;
}

/* The tree ops' bins, levels and splits. Each element comes from the word of a random stream at its
 * own position. */
#include "../cases.h"

#include <stdlib.h>
#include <string.h>

/* ---- Bins ---- */

/* A cell takes 16 bits. Below `crowded` they mean the column's favourite bin. */
typedef struct {
    uint16_t bin_count, crowded;
    uint16_t last; /* all ones if every cell is in the last bin, or else 0 */
} bin_law;

/* Cells of one line of the buffer: a column, or a row. In 16 bits the loop takes whole vectors. */
KZ_WIDE_SIMD static void draw_bins(bin_law law, const uint16_t *restrict bits, int count,
                                   uint16_t column, uint16_t column_step, uint8_t *restrict bins) {
    uint16_t hash = (uint16_t)(column * 40503U), hash_step = (uint16_t)(column_step * 40503U);
    for (int i = 0; i < count; i++, hash += hash_step) {
        uint16_t favourite = (uint16_t)~hash | law.last;
        uint16_t spread = (uint16_t)(bits[i] * 25173U); /* so that what is left reaches every bin */
        uint16_t drawn = ((bits[i] < law.crowded) | (law.last != 0)) ? favourite : spread;
        bins[i] = (uint8_t)((uint32_t)drawn * law.bin_count >> 16);
    }
}

void kz_tree_generate_bins(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order) {
    kz_tree_generate_bins_below(c, inputs, order, kz_integer(c, "bin_count"));
}

void kz_tree_generate_bins_below(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order,
                                 int64_t limit) {
    const kz_view *view = kz_view_of(inputs, "bins");
    uint8_t *bins = kz_data(inputs, "bins");
    bool total = kz_is(c, "skew", "total"), by_row = order == KZ_TREE_BY_ROW;
    uint16_t heavy = kz_is(c, "skew", "heavy") ? 0x10000 * 9 / 10 : 0;
    bin_law law = {(uint16_t)limit, heavy, total ? 0xFFFF : 0};
    int64_t used =
        by_row ? kz_integer(c, "columns") : view->columns; /* cells, before a line's padding */
#pragma omp parallel for schedule(static) if (view->count >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < view->count; first += 2 * TREE_BATCH) {
        union {
            uint32_t words[TREE_BATCH];
            uint16_t halves[2 * TREE_BATCH];
        } bits = {0};
        int64_t end = kz_min(first + 2 * TREE_BATCH, view->count);
        if (!total)
            kz_random_words(c->seed, "bins", first / 2, kz_divide_up(end - first, 2), bits.words);
        int64_t line = first / view->columns, within = first % view->columns;
        for (int64_t at = first; at < end; line++, within = 0) {
            int count = (int)kz_min(view->columns - within, end - at);
            draw_bins(law, bits.halves + (at - first), count, (uint16_t)(by_row ? within : line),
                      by_row, bins + at);
            for (int64_t i = kz_max(used - within, 0); i < count; i++)
                bins[at + i] = 0;
            at += count;
        }
    }
}

/* ---- Levels ---- */

/* Squaring a uniform draw makes nodes uneven. Mixed half and half with the draw itself, it makes
 * the first node nearly three times as large as the last. */
static uint32_t draw_node(uint32_t bits, int64_t nodes) {
    return tree_below(bits / 2 + tree_below(bits, bits) / 2, nodes);
}

static void shuffle(uint32_t *ids, int64_t rows, uint64_t seed) {
    uint32_t words[TREE_BATCH];
    for (int64_t i = 0; i < rows; i++) {
        if (i % TREE_BATCH == 0)
            kz_random_words(seed, "partition", i, TREE_BATCH, words);
        uint32_t other = tree_below(words[i % TREE_BATCH], i + 1), id = ids[i];
        ids[i] = ids[other];
        ids[other] = id;
    }
}

/* Trims every segment, and leaves some with one row or none. */
static void make_ragged(uint32_t (*segments)[2], int64_t nodes) {
    for (int64_t node = 0; node < nodes; node++) {
        uint32_t count = segments[node][1], front = count / 7, back = count / 11;
        segments[node][0] += front;
        segments[node][1] = node % 4 == 1 ? 0 : node % 4 == 2 ? count > 0 : count - front - back;
    }
}

static void list_backward(uint32_t (*segments)[2], int64_t nodes) {
    for (int64_t low = 0, high = nodes - 1; low < high; low++, high--) {
        uint32_t kept[2];
        memcpy(kept, segments[low], sizeof kept);
        memcpy(segments[low], segments[high], sizeof kept);
        memcpy(segments[high], kept, sizeof kept);
    }
}

static void cut_off(uint32_t (*segments)[2], int64_t nodes, int64_t end) {
    for (int64_t node = 0; node < nodes; node++)
        segments[node][1] = (uint32_t)kz_min(segments[node][1], kz_max(end - segments[node][0], 0));
}

int64_t kz_tree_level_host_bytes(const kz_case *c) {
    return 4 * kz_integer(c, "rows") + 24 * kz_integer(c, "nodes");
}

/* Every row draws a node. That gives the counts, and for `split` a counting sort gives the order.
 */
static kz_status deal_rows(const kz_case *c, uint32_t *ids, uint32_t (*segments)[2]) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    uint32_t *node_of = malloc((size_t)(rows + 1) * sizeof *node_of);
    if (!node_of)
        return kz_case_out_of_memory();
#pragma omp parallel for schedule(static) if (rows >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += TREE_BATCH) {
        int64_t end = kz_min(first + TREE_BATCH, rows);
        kz_random_words(c->seed, "segments", first, end - first, node_of + first);
        for (int64_t row = first; row < end; row++)
            node_of[row] = draw_node(node_of[row], nodes);
    }
    for (int64_t node = 0; node < nodes; node++)
        segments[node][1] = 0;
    for (int64_t row = 0; row < rows; row++)
        segments[node_of[row]][1]++;
    for (int64_t node = 0; node < nodes; node++)
        segments[node][0] = node ? segments[node - 1][0] + segments[node - 1][1] : 0;

    if (kz_is(c, "order", "split")) {
        for (int64_t row = 0; row < rows; row++)
            ids[segments[node_of[row]][0]++] = (uint32_t)row;
        for (int64_t node = 0; node < nodes; node++)
            segments[node][0] -= segments[node][1];
    }
    free(node_of);
    return KZ_OK;
}

kz_status kz_tree_generate_level(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    uint32_t *ids = kz_data(inputs, "partition"), (*segments)[2] = kz_data(inputs, "segments");
    /* Of each four rows, the first two then stand in for the others. The histogram's probes count
     * on that. */
    uint32_t kept_bits = kz_is(c, "order", "repeated") ? ~2U : ~0U;
#pragma omp parallel for schedule(static) if (rows >= TREE_PARALLEL_FROM)
    for (int64_t row = 0; row < rows; row++)
        ids[row] = (uint32_t)row & kept_bits;
    if (nodes == 1)
        memcpy(segments, (uint32_t[]){0, (uint32_t)rows}, sizeof *segments);
    else if (nodes > 1)
        KZ_TRY(deal_rows(c, ids, segments));

    if (kz_is(c, "order", "shuffled") || kz_is(c, "order", "repeated"))
        shuffle(ids, rows, c->seed);
    if (kz_is(c, "cover", "ragged"))
        make_ragged(segments, nodes);
    if (kz_is(c, "cover", "ragged") || kz_is(c, "cover", "backward"))
        list_backward(segments, nodes);
    if (kz_is(c, "cover", "prefix"))
        cut_off(segments, nodes, rows - rows / 4);
    return KZ_OK;
}

/* ---- Splits ---- */

static void set_threshold(uint32_t *mask, int64_t threshold) {
    for (int64_t word = 0; word < KZ_TREE_MASK_WORDS; word++)
        mask[word] = (uint32_t)((INT64_C(1) << kz_min(kz_max(threshold - 32 * word, 0), 32)) - 1);
}

/* An odd node has the opposite of the node before it, so that two nodes try every bit both ways. A
 * lone node's set holds the last bin, which a threshold never does. */
static void set_opposed(uint32_t *mask, int64_t node, int64_t last_bin) {
    if (node % 2 == 0)
        mask[last_bin / 32] |= UINT32_C(1) << last_bin % 32;
    else
        for (int word = 0; word < KZ_TREE_MASK_WORDS; word++)
            mask[word] = ~mask[word - KZ_TREE_MASK_WORDS];
}

/* When mixed, even nodes have a threshold in the middle half of the bins, and odd ones any set. */
void kz_tree_generate_splits(const kz_case *c, const kz_buffers *inputs) {
    uint32_t *columns = kz_data(inputs, "split_columns"), *masks = kz_data(inputs, "masks");
    int64_t column_count = kz_integer(c, "columns"), bin_count = kz_integer(c, "bin_count");
    int64_t nodes = kz_view_of(inputs, "split_columns")->count;
    bool mixed = kz_is(c, "sides", "mixed"), sets = kz_is(c, "sides", "sets");
    bool all_left = kz_is(c, "sides", "left");
    kz_fill_bits(inputs, "split_columns", c->seed);
    kz_fill_bits(inputs, "masks", c->seed);
    for (int64_t node = 0; node < nodes; node++) {
        uint32_t *mask = masks + KZ_TREE_MASK_WORDS * node;
        columns[node] = tree_below(columns[node], column_count);
        if (sets)
            set_opposed(mask, node, bin_count - 1);
        else if (!mixed)
            set_threshold(mask, all_left ? KZ_TREE_MAX_BINS : 0);
        else if (node % 2 == 0)
            set_threshold(mask, (bin_count + 2) / 4 + tree_below(mask[0], bin_count / 2));
    }
    /* So few nodes would seldom draw the highest columns. In any cover, one of these has rows. */
    if (nodes > 0 && nodes < column_count) {
        columns[nodes - 1] = (uint32_t)column_count - 2;
        columns[0] = (uint32_t)column_count - 1;
    }
}

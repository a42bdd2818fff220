/* The tree ops' inputs. Each element comes from the word of a random stream at its own position. */
#include "cases.h"

#include <kzoo/float16.h>
#include <kzoo/op.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { BATCH = 1024, PARALLEL_FROM = 16 * BATCH };

/* Uniform below `limit`, which is at most 2^32. */
static uint32_t below(uint32_t bits, int64_t limit) {
    return (uint32_t)(bits * (uint64_t)limit >> 32);
}

/* ---- Bins ---- */

/* A cell takes 16 bits. Below `crowded` they mean the column's favourite bin. */
typedef struct {
    uint32_t bin_count, crowded;
    bool favours_last;
} bin_law;

static inline uint8_t draw_bin(bin_law law, uint32_t bits, uint32_t column) {
    uint32_t favourite = law.favours_last ? 0xFFFF : ~(column * 40503) & 0xFFFF;
    uint32_t spread = bits * 25173 & 0xFFFF; /* so that the bits left over reach every bin */
    return (uint8_t)((bits < law.crowded ? favourite : spread) * law.bin_count >> 16);
}

/* Cells of one line of the buffer: a column, or a row and its padding. */
KZ_WIDE_SIMD static void draw_bins(bin_law law, const uint16_t *bits, int count, uint32_t column,
                                   uint32_t column_step, uint32_t columns, uint8_t *bins) {
    for (int i = 0; i < count; i++, column += column_step)
        bins[i] = column < columns ? draw_bin(law, bits[i], column) : 0;
}

void kz_tree_generate_bins(const kz_case *c, const kz_buffers *inputs, kz_tree_layout order) {
    const kz_view *view = kz_view_of(inputs, "bins");
    uint8_t *bins = kz_data(inputs, "bins");
    bool total = kz_is(c, "skew", "total"), by_row = order == KZ_TREE_BY_ROW;
    uint32_t heavy = kz_is(c, "skew", "heavy") ? 0x10000 * 9 / 10 : 0;
    bin_law law = {(uint32_t)kz_integer(c, "bin_count"), total ? 0x10000 : heavy, total};
    uint32_t columns = (uint32_t)kz_integer(c, "columns");
#pragma omp parallel for schedule(static) if (view->count >= PARALLEL_FROM)
    for (int64_t first = 0; first < view->count; first += 2 * BATCH) {
        union {
            uint32_t words[BATCH];
            uint16_t halves[2 * BATCH];
        } bits;
        int64_t end = kz_min(first + 2 * BATCH, view->count);
        kz_random_words(c->seed, "bins", first / 2, kz_divide_up(end - first, 2), bits.words);
        int64_t line = first / view->columns, within = first % view->columns;
        for (int64_t at = first; at < end; line++, within = 0) {
            int count = (int)kz_min(view->columns - within, end - at);
            draw_bins(law, bits.halves + (at - first), count, (uint32_t)(by_row ? within : line),
                      by_row, columns, bins + at);
            at += count;
        }
    }
}

/* ---- Gradients ---- */

typedef enum { TYPICAL, WIDE, LARGEST, BOUNDARY, TINY, ZERO, NONFINITE } range;

/* Gradients of both signs, and positive hessians, as a logistic loss gives them. */
static float typical(uint32_t bits, bool is_hessian) {
    return is_hessian ? (kz_bell(bits) + 3) / 24 : kz_bell(bits) / 3;
}

/* Odd multiples of 2^-31 and of 2^-15, which are ties once scaled by 2^30 or 2^14. */
static float tie(uint32_t bits) {
    return (float)((int)(bits >> 18 | 1) - 0x2000) * (bits & 1 ? 0x1p-31F : 0x1p-15F);
}

static float draw_float(range r, uint32_t bits, bool is_hessian, bool is_last_row) {
    switch (r) {
    case WIDE: /* from the subnormals to 2^88, so that no sum overflows */
        return kz_bits_float((bits & 0x807FFFFF) | (bits >> 23 & 0xFF) % 216 << 23);
    case LARGEST:
        return is_hessian ? 0x1.fffffep0F : -0x1.fffffep0F;
    case BOUNDARY: /* log2f rounds the second of these maxima to 20 */
        if (is_hessian)
            return is_last_row ? 0x1.000002p20F : tie(bits) * 0x1p21F;
        return is_last_row ? -1 : tie(bits);
    case TINY: /* subnormal gradients, and hessians that reach the clamp in q31 only */
        return is_hessian ? typical(bits, true) * 0x1p-105F : kz_bits_float(bits & 0x807FFFFF);
    case ZERO:
        return is_hessian ? 0 : -0.0F;
    case NONFINITE:
        if (is_last_row || bits % 509 == 0)
            return is_hessian ? NAN : copysignf(INFINITY, kz_bits_float(bits));
        return typical(bits, is_hessian) * 0x1p90F;
    default:
        return typical(bits, is_hessian);
    }
}

/* An int32, whose upper half serves as an int16. */
static int32_t draw_fixed(range r, uint32_t bits, bool is_hessian) {
    switch (r) {
    case TYPICAL:
        return (int32_t)(typical(bits, is_hessian) * (is_hessian ? 0x1p32F : 0x1p30F));
    case LARGEST:
        return is_hessian ? INT32_MAX : INT32_MIN;
    case BOUNDARY:
        return is_hessian ? INT32_MIN : INT32_MAX;
    case TINY: /* sums that keep crossing zero */
        return (int32_t)(bits % 3) - 1;
    case ZERO:
        return 0;
    default:
        return (int32_t)bits;
    }
}

void kz_tree_generate_gradients(const kz_case *c, const kz_buffers *inputs) {
    const kz_view *view = kz_view_of(inputs, "gradients");
    void *data = kz_data(inputs, "gradients");
    range r = (range)kz_integer(c, "range");
#pragma omp parallel for schedule(static) if (view->count >= PARALLEL_FROM)
    for (int64_t first = 0; first < view->count; first += BATCH) {
        uint32_t words[BATCH];
        int64_t end = kz_min(first + BATCH, view->count);
        kz_random_words(c->seed, "gradients", first, end - first, words);
        for (int64_t i = first; i < end; i++) {
            uint32_t bits = words[i - first];
            if (view->type == KZ_F32)
                ((float *)data)[i] = draw_float(r, bits, i % 2, i >= view->count - 2);
            else if (view->type == KZ_I32)
                ((int32_t *)data)[i] = draw_fixed(r, bits, i % 2);
            else
                ((int16_t *)data)[i] = (int16_t)(draw_fixed(r, bits, i % 2) >> 16);
        }
    }
}

/* ---- Levels ---- */

/* Squaring a uniform draw makes nodes uneven. Mixed half and half with the draw itself, it makes
 * the first node nearly three times as large as the last. */
static uint32_t draw_node(uint32_t bits, int64_t nodes) {
    return below(bits / 2 + below(bits, bits) / 2, nodes);
}

static void shuffle(uint32_t *ids, int64_t rows, uint64_t seed) {
    uint32_t words[BATCH];
    for (int64_t i = 0; i < rows; i++) {
        if (i % BATCH == 0)
            kz_random_words(seed, "partition", i, BATCH, words);
        uint32_t other = below(words[i % BATCH], i + 1), id = ids[i];
        ids[i] = ids[other];
        ids[other] = id;
    }
}

/* Trims every segment, leaves some with one row or none, and lists them backwards. */
static void make_ragged(uint32_t (*segments)[2], int64_t nodes) {
    for (int64_t node = 0; node < nodes; node++) {
        uint32_t count = segments[node][1], front = count / 7, back = count / 11;
        segments[node][0] += front;
        segments[node][1] = node % 4 == 1 ? 0 : node % 4 == 2 ? count > 0 : count - front - back;
    }
    for (int64_t low = 0, high = nodes - 1; low < high; low++, high--) {
        uint32_t kept[2];
        memcpy(kept, segments[low], sizeof kept);
        memcpy(segments[low], segments[high], sizeof kept);
        memcpy(segments[high], kept, sizeof kept);
    }
}

int64_t kz_tree_level_host_bytes(const kz_case *c) {
    return 4 * kz_integer(c, "rows") + 24 * kz_integer(c, "nodes");
}

/* Every row draws a node. That gives the counts, and for `split` a counting sort gives the order.
 */
kz_status kz_tree_generate_level(const kz_case *c, const kz_buffers *inputs) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    uint32_t *ids = kz_data(inputs, "partition"), (*segments)[2] = kz_data(inputs, "segments");
    uint32_t *node_of = malloc((size_t)(rows + 1) * sizeof *node_of);
    if (!node_of)
        return kz_case_out_of_memory();
#pragma omp parallel for schedule(static) if (rows >= PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += BATCH) {
        int64_t end = kz_min(first + BATCH, rows);
        kz_random_words(c->seed, "segments", first, end - first, node_of + first);
        for (int64_t row = first; row < end; row++) {
            node_of[row] = draw_node(node_of[row], nodes);
            ids[row] = (uint32_t)row;
        }
    }
    for (int64_t node = 0; node < nodes; node++)
        segments[node][1] = 0;
    for (int64_t row = 0; row < rows && nodes > 0; row++)
        segments[node_of[row]][1]++;
    for (int64_t node = 0; node < nodes; node++)
        segments[node][0] = node ? segments[node - 1][0] + segments[node - 1][1] : 0;

    if (kz_is(c, "order", "split") && nodes > 0) {
        for (int64_t row = 0; row < rows; row++)
            ids[segments[node_of[row]][0]++] = (uint32_t)row;
        for (int64_t node = 0; node < nodes; node++)
            segments[node][0] -= segments[node][1];
    }
    free(node_of);
    if (kz_is(c, "order", "shuffled"))
        shuffle(ids, rows, c->seed);
    if (kz_is(c, "cover", "ragged"))
        make_ragged(segments, nodes);
    return KZ_OK;
}

/* ---- Splits ---- */

/* Even nodes have a threshold in the middle half of the bins, and odd ones any set of bins. */
void kz_tree_generate_splits(const kz_case *c, const kz_buffers *inputs) {
    uint32_t *columns = kz_data(inputs, "split_columns"), *masks = kz_data(inputs, "masks");
    int64_t column_count = kz_integer(c, "columns"), bin_count = kz_integer(c, "bin_count");
    bool mixed = kz_is(c, "sides", "mixed"), all_left = kz_is(c, "sides", "left");
    kz_fill_bits(inputs, "split_columns", c->seed);
    kz_fill_bits(inputs, "masks", c->seed);
    for (int64_t node = 0; node < kz_view_of(inputs, "split_columns")->count; node++) {
        uint32_t *mask = masks + KZ_TREE_MASK_WORDS * node;
        columns[node] = below(columns[node], column_count);
        if (mixed && node % 2)
            continue;
        int64_t threshold = (bin_count + 2) / 4 + below(mask[0], bin_count / 2);
        if (!mixed)
            threshold = all_left ? KZ_TREE_MAX_BINS : 0;
        for (int64_t word = 0; word < KZ_TREE_MASK_WORDS; word++)
            mask[word] =
                (uint32_t)((INT64_C(1) << kz_min(kz_max(threshold - 32 * word, 0), 32)) - 1);
    }
}

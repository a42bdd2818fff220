/* The rows that a tree is grown from: their bins both ways round, and what their labels follow. */
#include "training.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

const char *const kz_tree_signals[] = {"sum", "product", "noise", "constant", NULL};

void kz_tree_add_data(const kz_case *c, kz_layout *layout) {
    int64_t stride = kz_tree_row_stride(kz_integer(c, "columns"));
    kz_tree_add_bins(c, layout, KZ_TREE_BY_COLUMN);
    kz_add_view(layout, (kz_view){"packed", KZ_U8, KZ_SHAPE(kz_integer(c, "rows"), stride), KZ_IN});
}

kz_tree_data kz_tree_data_of(const kz_case *c, const kz_buffers *buffers) {
    return (kz_tree_data){kz_integer(c, "rows"), kz_integer(c, "columns"),
                          kz_integer(c, "bin_count"), kz_data(buffers, "bins"),
                          kz_data(buffers, "packed")};
}

/* ---- The two layouts ---- */

/* A line of the cache in each direction. */
enum { BLOCK = 64 };

/* Packs the block of `height` rows and `width` cells whose corner is at this row and column. */
static void pack_block(kz_tree_data data, int64_t row, int64_t column, int64_t height,
                       int64_t width, uint8_t (*block)[BLOCK]) {
    memset(block, 0, BLOCK * sizeof *block);
    for (int64_t j = 0; j < kz_min(width, data.columns - column); j++)
        for (int64_t i = 0; i < height; i++)
            block[i][j] = data.bins[(column + j) * data.rows + row + i];
}

/* Writes the packed bins to `target`. If that is NULL, it instead gives the first place at which
 * data.packed differs from them, or INT64_MAX. */
static int64_t pack(kz_tree_data data, uint8_t *target) {
    int64_t stride = kz_tree_row_stride(data.columns), first = INT64_MAX;
#pragma omp parallel for reduction(min : first) if (data.rows * stride >= TREE_PARALLEL_FROM)
    for (int64_t row = 0; row < data.rows; row += BLOCK)
        for (int64_t column = 0; column < stride; column += BLOCK) {
            int64_t height = kz_min(BLOCK, data.rows - row), width = kz_min(BLOCK, stride - column);
            uint8_t block[BLOCK][BLOCK];
            pack_block(data, row, column, height, width, block);
            for (int64_t i = 0, at = row * stride + column; i < height; i++, at += stride)
                if (target)
                    memcpy(target + at, block[i], (size_t)width);
                else if (memcmp(data.packed + at, block[i], (size_t)width) != 0)
                    for (int64_t j = 0; j < width; j++)
                        first = data.packed[at + j] == block[i][j] ? first : kz_min(first, at + j);
        }
    return first;
}

void kz_tree_reconcile_data(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_data data = kz_tree_data_of(c, inputs);
    int64_t stride = kz_tree_row_stride(data.columns);
    uint8_t *bins = kz_data(inputs, "bins");
    if (kz_is_supplied(inputs, "bins") && !kz_is_supplied(inputs, "packed"))
        pack(data, kz_data(inputs, "packed"));
    if (kz_is_supplied(inputs, "packed") && !kz_is_supplied(inputs, "bins"))
        for (int64_t row = 0; row < data.rows; row++)
            for (int64_t column = 0; column < data.columns; column++)
                bins[column * data.rows + row] = data.packed[row * stride + column];
}

kz_status kz_tree_admit_data(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_tree_admit_bins(c, inputs, KZ_TREE_BY_COLUMN));
    kz_tree_data data = kz_tree_data_of(c, inputs);
    int64_t stride = kz_tree_row_stride(data.columns), first = pack(data, NULL);
    if (first == INT64_MAX)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT,
                   "packed[%" PRId64 ", %" PRId64
                   "] is %d, which is not what tree_pack makes of bins",
                   first / stride, first % stride, data.packed[first]);
}

void kz_tree_generate_data(const kz_case *c, const kz_buffers *inputs) {
    kz_tree_data data = kz_tree_data_of(c, inputs);
    uint8_t *bins = kz_data(inputs, "bins");
    double limit = kz_real(c, "missing") * 0x1p32;
    int64_t cells = limit > 0 ? data.rows * data.columns : 0;
    kz_tree_generate_bins_below(c, inputs, KZ_TREE_BY_COLUMN, data.bin_count - 1);
#pragma omp parallel for if (cells >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < cells; first += TREE_BATCH) {
        uint32_t words[TREE_BATCH];
        int64_t count = kz_min(TREE_BATCH, cells - first);
        kz_random_words(c->seed, "missing", first, count, words);
        for (int64_t i = 0; i < count; i++)
            bins[first + i] = words[i] < limit ? (uint8_t)(data.bin_count - 1) : bins[first + i];
    }
    pack(data, kz_data(inputs, "packed"));
}

/* ---- The signal ---- */

/* A bin as a value from 0 to 1. A missing one acts as the least in odd columns and as the greatest
 * in even ones, so that trees learn both sides. */
static float feature(kz_tree_data data, int64_t column, int64_t row) {
    int bin = data.bins[column * data.rows + row];
    if (bin == data.bin_count - 1)
        return column % 2 ? 0 : 1;
    return ((float)bin + 0.5F) / (float)(data.bin_count - 1);
}

/* With more columns than a tree has levels, each node has a strong split left, near its middle. */
enum { SUMMED_COLUMNS = 14 };

void kz_tree_draw_signal(const kz_case *c, const kz_buffers *inputs, int64_t first, int count,
                         float *signal) {
    kz_tree_data data = kz_tree_data_of(c, inputs);
    bool product = kz_is(c, "signal", "product"), constant = kz_is(c, "signal", "constant");
    uint32_t words[TREE_BATCH];
    kz_random_words(c->seed, "signal", first, count, words);
    for (int i = 0; i < count; i++)
        signal[i] = constant ? 1 : kz_bell(words[i]) * (product ? 0.3F : 1);
    for (int i = 0; product && i < count; i++)
        signal[i] +=
            feature(data, 0, first + i) - 0.75F +
            feature(data, 1 % data.columns, first + i) * feature(data, 2 % data.columns, first + i);
    int64_t summed = kz_is(c, "signal", "sum") ? kz_min(SUMMED_COLUMNS, data.columns) : 0;
    for (int64_t k = 0; k < summed; k++) {
        int64_t column = k * (data.columns - 1) / kz_max(summed - 1, 1);
        for (int i = 0; i < count; i++)
            signal[i] += feature(data, column, first + i) - 0.5F;
    }
}

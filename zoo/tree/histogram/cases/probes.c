/* Every value is a whole number of units. Over all the positions of `partition`, each sign has a
 * budget of 2^24 - 1 units, so every sum is exact in any order, whatever the bins and nodes.
 *
 * The rows are cut into parts that fit one budget. A part's rows get at least a unit each, all of
 * one sign, so that lost or doubled rows cannot cancel. The first probe spends one sign on the
 * first part, and the other on a few long mantissas, which show any rounding. Each further probe
 * takes two more parts, and its other rows are 0. */
#include "probes.h"

/* Far from 1, so that neither f16 nor a fixed point with a constant scale can hold it. */
static const float UNIT = 0x1p-40F;

enum { BUDGET = (1 << 24) - 1, LARGEST_PART = BUDGET / 4 * 4 };

_Static_assert((KZ_TREE_MAX_ROWS / LARGEST_PART + 1) / 2 + 1 == TREE_MOST_PROBES, "");

/* In a bin of this many typical rows the bound is about 2e-5, which is less than what rounding one
 * row to 11 bits does. */
enum { SMALL_BIN = 32 };

static int64_t parts_of(int64_t rows) {
    return kz_divide_up(rows, LARGEST_PART);
}

int kz_tree_probe_count(const kz_case *c) {
    int64_t rows = kz_integer(c, "rows");
    if (kz_tree_type(c) != KZ_F32 || rows < 2 || kz_integer(c, "nodes") == 0 ||
        kz_integer(c, "columns") == 0)
        return 0;
    int64_t fullest = kz_is(c, "skew", "uniform") ? rows / kz_integer(c, "bin_count") : rows;
    if (fullest <= SMALL_BIN && kz_is(c, "range", "typical"))
        return 0;
    return (int)(parts_of(rows) / 2 + 1);
}

/* The two rows of a pair share an allowance at random, so that one row seldom stands in for
 * another. A part is whole fours of rows, and so `order=repeated` lists as many pairs as it has. */
static void fill_parts(const kz_case *c, float (*values)[2], int64_t rows) {
    int64_t part_rows = 4 * kz_divide_up(rows, 4 * parts_of(rows));
    int64_t allowance = BUDGET / (part_rows / 2), middle = (2 * c->probe - 2) * part_rows;
#pragma omp parallel for schedule(static) if (rows >= TREE_PARALLEL_FROM)
    for (int64_t first = 0; first < rows; first += TREE_BATCH) {
        uint32_t words[TREE_BATCH];
        kz_random_words(c->seed, "gradients", first, TREE_BATCH, words);
        for (int64_t row = first; row < kz_min(first + TREE_BATCH, rows); row++) {
            bool inside = row >= middle - part_rows && row < middle + part_rows;
            float unit = !inside ? 0 : row < middle ? -UNIT : UNIT;
            for (int which = 0; which < 2; which++) {
                int64_t share = 1 + tree_below(words[(row - first) / 2 * 2 + which], allowance - 1);
                values[row][which] =
                    (float)(row % 2 ? allowance - share : share) * (which ? unit : -unit);
            }
        }
    }
}

static const uint32_t *largest_segment(const kz_case *c, const kz_buffers *inputs) {
    const uint32_t *segments = kz_data(inputs, "segments"), *largest = segments;
    for (int64_t node = 1, nodes = kz_integer(c, "nodes"); node < nodes; node++)
        if (segments[2 * node + 1] > largest[1])
            largest = segments + 2 * node;
    return largest;
}

/* From `least` up to `least + span`, and 1 more than a multiple of 4: dropping the last bit then
 * moves every such value the same way, whichever way ties go. */
static void plant(float *pair, const uint32_t *words, int64_t least, int64_t span) {
    for (int which = 0; which < 2; which++)
        pair[which] = (float)(least + 4 * (int64_t)tree_below(words[which], span / 4) + 1) *
                      (which ? -UNIT : UNIT);
}

/* A quarter of the budget goes to rows of 12 bits, one more than f16 and TF32 keep: some at both
 * ends of the largest node, where kernels have special paths, and the others anywhere. The rest
 * goes to one row of that node, with 24 bits. Rows that are listed twice get half as much. */
static void plant_long_rows(const kz_case *c, const kz_buffers *inputs, float (*values)[2]) {
    enum { MOST = 1024, AT_ENDS = 64 };
    const uint32_t *ids = kz_data(inputs, "partition"), *node = largest_segment(c, inputs);
    int64_t rows = kz_integer(c, "rows"), times = kz_is(c, "order", "repeated") ? 2 : 1;
    if (node[1] == 0)
        return;
    uint32_t words[MOST + 1][3];
    int64_t count = kz_min(MOST / times, rows / 2);
    kz_random_words(c->seed, "long rows", 0, 3 * (count + 1), words[0]);
    for (int64_t i = 0; i < count; i++) {
        int64_t position = tree_below(words[i][2], rows);
        if (i < kz_min(AT_ENDS, node[1]))
            position = node[0] + (i % 2 ? node[1] - 1 - i / 2 : i / 2);
        plant(values[ids[position]], words[i], 1 << 11, 1 << 11);
    }
    plant(values[ids[node[0] + tree_below(words[count][2], node[1])]], words[count],
          (1 << 23) / times, (1 << 22) / times);
}

void kz_tree_generate_probe(const kz_case *c, const kz_buffers *inputs) {
    float (*values)[2] = kz_data(inputs, "gradients");
    fill_parts(c, values, kz_integer(c, "rows"));
    if (c->probe == 1)
        plant_long_rows(c, inputs, values);
}

/* Histogram mutants whose bits vary from launch to launch, as those of atomics do, and which are
 * wrong only now and then. */
#include "../../tree.h"

#include <string.h>

typedef const kz_tree_histogram_args *histogram;

/* Each launch starts a node at another row, and leaves out `lost` rows in every thousand. */
static kz_status sum_from(histogram args, int64_t launch, int64_t lost) {
    bool by_row = args->layout == KZ_TREE_BY_ROW;
    int64_t row_stride = by_row ? kz_tree_row_stride(args->columns) : 1;
    int64_t column_stride = by_row ? 1 : args->rows, sums = 2 * args->columns * args->bin_count;
    const float *gradients = args->gradients;
    for (int64_t node = 0; node < args->nodes; node++) {
        float *own = (float *)args->histogram + node * sums;
        int64_t begin = args->segments[2 * node], count = args->segments[2 * node + 1];
        memset(own, 0, (size_t)sums * sizeof *own);
        for (int64_t i = count * lost / 1000; i < count; i++) {
            int64_t row = args->partition[begin + (i + 101 * launch) % count];
            for (int64_t column = 0; column < args->columns; column++) {
                int64_t bin = args->bins[row * row_stride + column * column_stride];
                own[2 * (column * args->bin_count + bin)] += gradients[2 * row];
                own[2 * (column * args->bin_count + bin) + 1] += gradients[2 * row + 1];
            }
        }
    }
    return KZ_OK;
}

/* Only the timer launches many times running on the first poison. The fault comes after launches
 * whose bits differed, and were right. */
static kz_status rare_race(histogram args, const kz_context *context) {
    static int64_t launches, timed;
    if (args->type != KZ_F32)
        return kz_tree_histogram(args, context);
    bool has_output = args->nodes > 0 && args->columns > 0;
    timed = has_output && *(const uint8_t *)args->histogram == 0xFF ? timed + 1 : 0;
    return sum_from(args, launches++, timed == 7 ? 1 : 0);
}
KZ_VARIANT(tree_histogram, rare_race, .role = KZ_MUTANT, .run = rare_race,
           .idea = "adds in any order, and loses a few rows in one timed launch");

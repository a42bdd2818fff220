/* A task is a band of one column. Its values take each step of a binary search together, in a loop
 * with no branch. */
#include "../training.h"

enum { BAND = 256, PARALLEL_FROM = 1 << 14 };

KZ_WIDE_SIMD static void bin_band(const float *restrict values, int count,
                                  const float *restrict cuts, int cut_count,
                                  uint8_t *restrict bins) {
    int below[BAND] = {0};
    for (int span = cut_count + 1; span > 1; span -= span / 2)
        for (int i = 0; i < count; i++)
            below[i] += -(cuts[below[i] + span / 2 - 1] <= values[i]) & span / 2;
    for (int i = 0; i < count; i++)
        bins[i] = (uint8_t)(isnan(values[i]) ? cut_count + 1 : below[i]);
}

static kz_status run(const kz_tree_bin_args *args, const kz_context *context) {
    int64_t bands = kz_divide_up(args->rows, BAND), cut_count = args->bin_count - 2;
#pragma omp parallel for if (args->rows * args->columns >= PARALLEL_FROM)
    for (int64_t task = 0; task < bands * args->columns; task++) {
        int64_t column = task / bands, first = task % bands * BAND;
        int64_t at = column * args->rows + first;
        bin_band(args->features + at, (int)kz_min(BAND, args->rows - first),
                 cut_count ? args->cuts + column * cut_count : NULL, (int)cut_count,
                 args->bins + at);
    }
    return KZ_OK;
}

KZ_VARIANT(tree_bin, cpu, .role = KZ_CPU, .idea = "a band of binary searches, a step at a time",
           .run = run, .deterministic = true);

/* A task is a few columns of one node. Their histograms fit the cache, the row ids and gradients
 * are read once for all of them, and no two threads add to one bin. */
#include "../arithmetic.h"

#include <string.h>

enum { COLUMNS = 8, PARALLEL_FROM = 1 << 16 };

#define DEFINE_TASK(name, value_type, sum_type)                                                    \
    static void name(const kz_tree_histogram_args *args, int64_t node, int64_t first) {            \
        const value_type *gradients = args->gradients;                                             \
        tree_steps steps = tree_steps_of(args);                                                    \
        int64_t columns = kz_min(COLUMNS, args->columns - first), size = 2 * args->bin_count;      \
        int64_t begin = args->segments[2 * node], end = begin + args->segments[2 * node + 1];      \
        sum_type sums[COLUMNS][KZ_TREE_MAX_BINS][2];                                               \
        for (int64_t c = 0; c < columns; c++)                                                      \
            memset(sums[c], 0, (size_t)size * sizeof(sum_type));                                   \
        for (int64_t i = begin; i < end; i++) {                                                    \
            int64_t row = args->partition[i];                                                      \
            const uint8_t *bins = args->bins + row * steps.row + first * steps.column;             \
            sum_type gradient = gradients[2 * row], hessian = gradients[2 * row + 1];              \
            for (int64_t c = 0; c < columns; c++) {                                                \
                unsigned bin = bins[c * steps.column];                                             \
                sums[c][bin][0] += gradient;                                                       \
                sums[c][bin][1] += hessian;                                                        \
            }                                                                                      \
        }                                                                                          \
        for (int64_t c = 0; c < columns; c++)                                                      \
            memcpy((sum_type *)args->histogram + (node * args->columns + first + c) * size,        \
                   sums[c], (size_t)size * sizeof(sum_type));                                      \
    }

DEFINE_TASK(sum_f32, float, float)
DEFINE_TASK(sum_q31, int32_t, int64_t)
DEFINE_TASK(sum_q16, int16_t, int64_t)

static kz_status run(const kz_tree_histogram_args *args, const kz_context *context) {
    void (*sum)(const kz_tree_histogram_args *, int64_t, int64_t) =
        args->type == KZ_F32 ? sum_f32 : (args->type == KZ_I32 ? sum_q31 : sum_q16);
    int64_t groups = kz_divide_up(args->columns, COLUMNS), work = args->nodes * args->bin_count;
    for (int64_t node = 0; node < args->nodes; node++)
        work += args->segments[2 * node + 1];
#pragma omp parallel for schedule(dynamic) if (work * args->columns >= PARALLEL_FROM)
    for (int64_t task = 0; task < args->nodes * groups; task++)
        sum(args, task / groups, task % groups * COLUMNS);
    return KZ_OK;
}

KZ_VARIANT(tree_histogram, cpu, .role = KZ_CPU, .idea = "a task is eight columns of a node",
           .run = run, .deterministic = true);

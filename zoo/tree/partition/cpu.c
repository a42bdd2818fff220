/* Each large segment is cut into parts. The threads count the parts' left rows, and then move every
 * part to the places that the counts give it. */
#include "../arithmetic.h"

#include <string.h>

enum { MOST_PARTS = 64, LEAST_PART = 1 << 12 };

static uint32_t split(const kz_tree_partition_args *args, int64_t node) {
    const uint32_t *from = args->partition + args->segments[2 * node];
    uint32_t *to = args->partitioned + args->segments[2 * node];
    const uint8_t *bins = args->bins + args->split_columns[node] * args->rows;
    const uint32_t *mask = args->masks + KZ_TREE_MASK_WORDS * node;
    int64_t count = args->segments[2 * node + 1], lefts_before[MOST_PARTS + 1] = {0};
    int64_t parts = kz_min(count / LEAST_PART + 1, MOST_PARTS), size = kz_divide_up(count, parts);

#pragma omp parallel for if (parts > 1)
    for (int64_t part = 0; part < parts; part++) {
        int64_t lefts = 0;
        for (int64_t i = part * size; i < kz_min((part + 1) * size, count); i++)
            lefts += tree_goes_left(mask, bins[from[i]]);
        lefts_before[part + 1] = lefts;
    }
    for (int64_t part = 0; part < parts; part++)
        lefts_before[part + 1] += lefts_before[part];
#pragma omp parallel for if (parts > 1)
    for (int64_t part = 0; part < parts; part++) {
        int64_t lefts = lefts_before[part];
        for (int64_t i = part * size; i < kz_min((part + 1) * size, count); i++) {
            bool left = tree_goes_left(mask, bins[from[i]]);
            to[left ? lefts : lefts_before[parts] + i - lefts] = from[i];
            lefts += left;
        }
    }
    return (uint32_t)lefts_before[parts];
}

static kz_status run(const kz_tree_partition_args *args, const kz_context *context) {
    int64_t covered = 0;
    for (int64_t node = 0; node < args->nodes; node++)
        covered += args->segments[2 * node + 1];
    if (covered < args->rows)
        memcpy(args->partitioned, args->partition, (size_t)args->rows * sizeof(uint32_t));
    for (int64_t node = 0; node < args->nodes; node++)
        args->left_counts[node] = args->segments[2 * node + 1] ? split(args, node) : 0;
    return KZ_OK;
}

KZ_VARIANT(tree_partition, cpu, .role = KZ_CPU, .idea = "count in parallel, then move in parallel",
           .run = run, .deterministic = true);

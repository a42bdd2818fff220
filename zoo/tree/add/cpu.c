/* A band of rows goes down the tree level by level, so that their loads overlap. */
#include "../arithmetic.h"

enum { BAND = 64, PARALLEL_FROM = 1 << 12 };

static kz_status run(const kz_tree_add_args *args, const kz_context *context) {
#pragma omp parallel for if (args->rows >= PARALLEL_FROM)
    for (int64_t first = 0; first < args->rows; first += BAND) {
        int64_t count = kz_min(BAND, args->rows - first), at[BAND] = {0};
        bool moved = true;
        for (int64_t step = 0; step < args->depth && moved; step++) {
            moved = false;
            for (int64_t i = 0; i < count; i++) {
                int64_t node = at[i];
                unsigned bin = args->bins[args->split_columns[node] * args->rows + first + i];
                bool left = tree_goes_left(args->masks + KZ_TREE_MASK_WORDS * node, bin);
                at[i] = args->children[2 * node + !left];
                moved |= at[i] != node;
            }
        }
        for (int64_t i = 0; i < count; i++)
            args->scores[first + i] += args->node_values[at[i]];
    }
    return KZ_OK;
}

KZ_VARIANT(tree_add, cpu, .role = KZ_CPU, .idea = "bands of rows, a level at a time", .run = run,
           .deterministic = true);

/* The threads share out the nodes, or else the columns of each node. The rule for ties orders all
 * the candidates, so their bests may be merged in any order. */
#include "../training.h"

enum { PARALLEL_FROM = 1 << 14, MANY_NODES = 16 };

static void split_node(const kz_tree_split_args *args, int64_t node, bool in_parallel) {
    tree_judge judge = tree_judge_of(args->settings, args->exponents);
    int64_t bin_count = args->bin_count;
    const tree_sums *bins = (const tree_sums *)args->histogram + node * args->columns * bin_count;
    tree_candidate best = {.gain = -1};
#pragma omp parallel if (in_parallel)
    {
        tree_candidate own = {.gain = -1};
#pragma omp for nowait
        for (int64_t column = 0; column < args->columns; column++) {
            tree_candidate next =
                tree_best_in_column(&judge, bins + column * bin_count, bin_count, column);
            own = tree_beats(&next, &own) ? next : own;
        }
#pragma omp critical
        best = tree_beats(&own, &best) ? own : best;
    }
    tree_write_split(args, node, &best);
}

static kz_status run(const kz_tree_split_args *args, const kz_context *context) {
    bool many = args->nodes >= MANY_NODES;
#pragma omp parallel for if (many)
    for (int64_t node = 0; node < args->nodes; node++)
        split_node(args, node, !many && args->columns * args->bin_count >= PARALLEL_FROM);
    return KZ_OK;
}

KZ_VARIANT(tree_split, cpu, .role = KZ_CPU, .idea = "scans each column, and skips its empty bins",
           .run = run, .deterministic = true);

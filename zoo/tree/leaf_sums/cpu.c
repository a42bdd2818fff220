/* Node by node, with all the threads on each large one. */
#include "../tree.h"

enum { PARALLEL_FROM = 1 << 13 };

static kz_status run(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    const int16_t *narrow = args->gradients;
    const int32_t *wide = args->gradients;
    bool is_narrow = args->type == KZ_I16;
    for (int64_t node = 0; node < args->nodes; node++) {
        int64_t begin = args->segments[2 * node], count = args->segments[2 * node + 1];
        int64_t gradient = 0, hessian = 0;
#pragma omp parallel for reduction(+ : gradient, hessian) if (count >= PARALLEL_FROM)
        for (int64_t i = begin; i < begin + count; i++) {
            int64_t at = 2 * (int64_t)args->partition[i];
            gradient += is_narrow ? narrow[at] : wide[at];
            hessian += is_narrow ? narrow[at + 1] : wide[at + 1];
        }
        args->sums[2 * node] = gradient;
        args->sums[2 * node + 1] = hessian;
    }
    return KZ_OK;
}

KZ_VARIANT(tree_leaf_sums, cpu, .role = KZ_CPU, .idea = "an OpenMP reduction a node", .run = run,
           .deterministic = true);

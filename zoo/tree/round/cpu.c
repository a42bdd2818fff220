/* Takes the gradients in parallel, and leaves the rest to the other ops. */
#include "steps.h"

enum { PARALLEL_FROM = 1 << 13 };

static kz_status run(const kz_tree_round_args *args, const kz_context *context) {
    round_steps steps = round_steps_of(args, context);
    int64_t rows = args->data.rows, bad = rows;
#pragma omp parallel for reduction(min : bad) if (rows >= PARALLEL_FROM)
    for (int64_t row = 0; row < rows; row++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only measuring has no workspace */
        steps.gradients[row] = tree_derivatives_at(args, row);
        if (!tree_is_finite(steps.gradients[row].gradient))
            bad = kz_min(bad, row);
    }
    if (bad < rows)
        memset(steps.gradients, 0, (size_t)rows * sizeof *steps.gradients);
    *args->bad_row = bad < rows ? bad : -1;
    return round_steps_run(&steps, kz_tree_grow);
}

KZ_VARIANT(tree_round, cpu, .role = KZ_CPU, .idea = "gradients, and then quantize, grow and add",
           .run = run, .workspace = round_workspace, .deterministic = true);

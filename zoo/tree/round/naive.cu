/* Takes the gradients a thread a row, and then chains tree_quantize, the naive tree_grow and
 * tree_add. The last of those walks down the tree again to leaves that growing had found. */
#include "../grow/chained.cuh"
#include "steps.h"

namespace {

/* `bad_row` starts as -1, which is the greatest unsigned number. */
__global__ void tree_gradients_naive(kz_tree_round_args args, tree_derivatives *gradients) {
    int64_t row = thread_index();
    if (row >= args.data.rows)
        return;
    gradients[row] = tree_derivatives_at(&args, row);
    if (!tree_is_finite(gradients[row].gradient))
        atomicMin(reinterpret_cast<unsigned long long *>(args.bad_row),
                  static_cast<unsigned long long>(row));
}

__global__ void tree_forget_bad_round(kz_tree_round_args args, tree_derivatives *gradients) {
    for (int64_t row = thread_index(); *args.bad_row >= 0 && row < args.data.rows;
         row += thread_count())
        gradients[row] = {};
}

int64_t workspace(const kz_tree_round_args *args, const kz_context *context) {
    kz_tree_grow_args grow = tree_grow_args_of(args, nullptr);
    return round_steps_workspace(args, context, chained_workspace(&grow, context));
}

kz_status run(const kz_tree_round_args *args, const kz_context *context) {
    cudaStream_t stream = kz_stream(context);
    round_steps steps = round_steps_of(args, context);
    KZ_TRY(kz_cuda_status(cudaMemsetAsync(args->bad_row, 0xFF, sizeof *args->bad_row, stream)));
    tree_gradients_naive<<<chained_blocks(args->data.rows), CHAINED_THREADS, 0, stream>>>(
        *args, steps.gradients);
    tree_forget_bad_round<<<unsigned(multiprocessors(context)), CHAINED_THREADS, 0, stream>>>(
        *args, steps.gradients);
    return round_steps_run(&steps, grow_chained);
}

} // namespace

KZ_VARIANT(tree_round, naive, .role = KZ_NAIVE,
           .idea = "chains quantize, histogram, split, partition and add", .run = run,
           .workspace = workspace, .deterministic = true);

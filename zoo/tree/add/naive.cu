/* A thread a row. Every step is a chain of four loads from global memory, each waiting for the one
 * before it, and a thread has nothing else to do meanwhile. */
#include "../device.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void tree_add_naive(kz_tree_add_args args) {
    int64_t row = thread_index(), node = 0;
    if (row >= args.rows)
        return;
    for (int64_t step = 0; step < args.depth; step++) {
        unsigned bin = args.bins[args.split_columns[node] * args.rows + row];
        node =
            args.children[2 * node + !tree_goes_left(args.masks + KZ_TREE_MASK_WORDS * node, bin)];
    }
    args.scores[row] += args.node_values[node];
}

kz_status run(const kz_tree_add_args *args, const kz_context *context) {
    tree_add_naive<<<unsigned(args->rows / THREADS + 1), THREADS, 0, kz_stream(context)>>>(*args);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_add, naive, .role = KZ_NAIVE, .idea = "a thread a row", .run = run,
           .deterministic = true);

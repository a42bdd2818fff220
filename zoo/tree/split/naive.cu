/* A thread a column, and then a thread a node. Neighbouring threads read lines that lie a whole
 * column apart, and a few nodes leave most of the card idle. */
#include "../device.cuh"
#include "../training.h"

namespace {

constexpr int THREADS = 64;

__global__ void tree_scan_columns_naive(kz_tree_split_args args, tree_candidate *candidates) {
    int64_t i = thread_index();
    tree_judge judge = tree_judge_of(args.settings, args.exponents);
    auto bins = reinterpret_cast<const tree_sums *>(args.histogram);
    if (i < args.nodes * args.columns)
        candidates[i] = tree_best_in_column(&judge, bins + i * args.bin_count, args.bin_count,
                                            i % args.columns);
}

__global__ void tree_choose_naive(kz_tree_split_args args, const tree_candidate *candidates) {
    int64_t node = thread_index();
    if (node >= args.nodes)
        return;
    const tree_candidate *best = candidates + node * args.columns, *end = best + args.columns;
    for (const tree_candidate *next = best + 1; next < end; next++)
        best = tree_beats(next, best) ? next : best;
    tree_write_split(&args, node, best);
}

int64_t workspace(const kz_tree_split_args *args, const kz_context *context) {
    return args->nodes * args->columns * int64_t(sizeof(tree_candidate));
}

kz_status run(const kz_tree_split_args *args, const kz_context *context) {
    auto candidates = static_cast<tree_candidate *>(context->workspace);
    tree_scan_columns_naive<<<unsigned(args->nodes * args->columns / THREADS + 1), THREADS, 0,
                              kz_stream(context)>>>(*args, candidates);
    tree_choose_naive<<<unsigned(args->nodes / THREADS + 1), THREADS, 0, kz_stream(context)>>>(
        *args, candidates);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_split, naive, .role = KZ_NAIVE,
           .idea = "a thread a column, and then a thread a node", .run = run,
           .workspace = workspace, .deterministic = true);

/* A warp takes a column, and each lane eight of its thresholds; scan.cuh has the steps. A second
 * kernel merges the blocks' bests. The limits are the bandwidth of memory, and the instructions
 * that screen each candidate. */
#include "scan.cuh"

namespace {

__global__ void __launch_bounds__(SCAN_THREADS)
    tree_scan_columns(kz_tree_split_args args, unsigned parts, tree_candidate *candidates) {
    chain::release_next();
    int64_t node = blockIdx.x / parts, column = blockIdx.x % parts * SCAN_WARPS + warp_index();
    tree_candidate best = no_candidate();
    if (column < args.columns) {
        const int64_t *first = args.histogram + 2 * (node * args.columns + column) * args.bin_count;
        tree_sums bins[SCAN_RUN];
        if (is_aligned(first, sizeof(aligned_sums)))
            load_column(reinterpret_cast<const aligned_sums *>(first), int(args.bin_count), bins);
        else
            load_column(reinterpret_cast<const tree_sums *>(first), int(args.bin_count), bins);
        best = scan_column(tree_judge_of(args.settings, args.exponents), int(args.bin_count),
                           uint32_t(column), bins);
    }
    write_best_in_block<SCAN_WARPS>(best, candidates + blockIdx.x);
}

__global__ void __launch_bounds__(WARP)
    tree_choose(kz_tree_split_args args, int64_t parts, const tree_candidate *candidates) {
    chain::await_previous();
    tree_candidate best = best_of_lane(candidates + blockIdx.x * parts, parts);
    if (is_best_in_warp(best))
        tree_write_split(&args, blockIdx.x, &best);
}

int64_t workspace(const kz_tree_split_args *args, const kz_context *context) {
    return args->nodes * scan_blocks(args->columns) * int64_t(sizeof(tree_candidate));
}

kz_status run(const kz_tree_split_args *args, const kz_context *context) {
    auto candidates = static_cast<tree_candidate *>(context->workspace);
    int64_t parts = scan_blocks(args->columns);
    if (args->nodes == 0)
        return KZ_OK;
    tree_scan_columns<<<unsigned(args->nodes * parts), SCAN_THREADS, 0, kz_stream(context)>>>(
        *args, unsigned(parts), candidates);
    return chain::launch(tree_choose, {unsigned(args->nodes), WARP}, context, *args, parts,
                         candidates);
}

} // namespace

KZ_VARIANT(tree_split, warp, .role = KZ_TUNED,
           .idea = "a warp a column, and a lane eight thresholds", .run = run,
           .workspace = workspace, .deterministic = true);

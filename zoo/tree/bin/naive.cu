/* A thread a value, and a binary search in global memory. A warp's last steps fall in many lines of
 * the cache, and each thread has only one value in flight. */
#include "../device.cuh"
#include "../training.h"

namespace {

constexpr int THREADS = 256;

__global__ void tree_bin_naive(kz_tree_bin_args args) {
    for (int64_t i = thread_index(); i < args.rows * args.columns; i += thread_count())
        args.bins[i] =
            tree_bin_of(args.features[i], args.cuts + i / args.rows * (args.bin_count - 2),
                        int(args.bin_count));
}

kz_status run(const kz_tree_bin_args *args, const kz_context *context) {
    int64_t blocks = kz_min(args->rows * args->columns / THREADS + 1, KZ_MAX_GRID);
    tree_bin_naive<<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(*args);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_bin, naive, .role = KZ_NAIVE, .idea = "a thread a value, and a binary search",
           .run = run, .deterministic = true);

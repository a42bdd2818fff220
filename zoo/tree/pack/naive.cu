/* A thread a packed byte. The writes are in order, but the lanes of a warp read 32 different
 * columns, and use one byte of each sector that they fetch. */
#include "../device.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void tree_pack_naive(kz_tree_pack_args args, int64_t stride) {
    for (int64_t i = thread_index(); i < args.rows * stride; i += thread_count()) {
        int64_t row = i / stride, column = i % stride;
        args.packed[i] = column < args.columns ? args.bins[column * args.rows + row] : 0;
    }
}

kz_status run(const kz_tree_pack_args *args, const kz_context *context) {
    int64_t stride = kz_tree_row_stride(args->columns);
    auto blocks = unsigned(kz_min(args->rows * stride / THREADS + 1, KZ_MAX_GRID));
    tree_pack_naive<<<blocks, THREADS, 0, kz_stream(context)>>>(*args, stride);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_pack, naive, .role = KZ_NAIVE, .idea = "a thread a byte", .run = run,
           .deterministic = true);

/* CUB's partition, for one segment. It leaves the right side reversed, so a second kernel turns
 * that round.
 *
 * The segment is in device memory, and CUB wants its length on the host. So all the positions are
 * partitioned, with those before the segment counted as left and those after it as right. */
#include "../../device.cuh"

#include <cub/device/device_partition.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace {

constexpr int THREADS = 256, SWAPS = 4, COUNT_BYTES = 256;

struct is_left {
    kz_tree_partition_args args;

    __host__ __device__ bool operator()(uint32_t position) const {
        uint32_t begin = args.segments[0], count = args.segments[1];
        unsigned bin = args.bins[*args.split_columns * args.rows + args.partition[position]];
        bool left = tree_goes_left(args.masks, bin);
        return position - begin < count ? left : position < begin;
    }
};

__global__ void tree_reverse_right(kz_tree_partition_args args, const uint32_t *selected) {
    uint32_t *first = args.partitioned + *selected, *last = args.partitioned + args.rows - 1;
    int64_t swaps = (args.rows - *selected) / 2;
    if (thread_index() == 0)
        *args.left_counts = *selected - args.segments[0];
    for (int64_t base = int64_t(blockIdx.x) * THREADS * SWAPS + threadIdx.x; base < swaps;
         base += thread_count() * SWAPS) {
        uint32_t low[SWAPS], high[SWAPS];
#pragma unroll
        for (int64_t i = 0, at = base; i < SWAPS; i++, at += THREADS)
            if (at < swaps) {
                low[i] = first[at];
                high[i] = last[-at];
            }
#pragma unroll
        for (int64_t i = 0, at = base; i < SWAPS; i++, at += THREADS)
            if (at < swaps) {
                first[at] = high[i];
                last[-at] = low[i];
            }
    }
}

/* With no storage, only gives its size. */
cudaError_t partition(const kz_tree_partition_args *args, void *storage, size_t &bytes,
                      uint32_t *selected, cudaStream_t stream) {
    auto flags =
        thrust::make_transform_iterator(thrust::counting_iterator<uint32_t>(0), is_left{*args});
    return cub::DevicePartition::Flagged(storage, bytes, args->partition, flags, args->partitioned,
                                         selected, int(args->rows), stream);
}

kz_status supports(const kz_tree_partition_args *args, const kz_context *context) {
    if (args->nodes != 1 || args->rows > INT32_MAX)
        return kz_fail(KZ_UNSUPPORTED, "does one segment, of fewer than 2^31 rows");
    return KZ_OK;
}

int64_t workspace(const kz_tree_partition_args *args, const kz_context *context) {
    size_t bytes = 0;
    partition(args, nullptr, bytes, nullptr, kz_stream(context));
    return COUNT_BYTES + int64_t(bytes);
}

kz_status run(const kz_tree_partition_args *args, const kz_context *context) {
    auto *selected = static_cast<uint32_t *>(context->workspace);
    auto bytes = size_t(context->workspace_bytes - COUNT_BYTES);
    KZ_TRY(kz_cuda_status(
        partition(args, selected + COUNT_BYTES / 4, bytes, selected, kz_stream(context))));
    int64_t blocks = kz_min(args->rows / (2 * THREADS * SWAPS) + 1, 8 * multiprocessors(context));
    tree_reverse_right<<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(*args, selected);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_partition, cub, .role = KZ_PEER,
           .idea = "DevicePartition, with its right side put in order", .run = run,
           .supports = supports, .workspace = workspace, .deterministic = true);

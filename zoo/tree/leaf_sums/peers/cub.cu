/* CUB's segmented reduction, over an iterator that gathers. It gives each segment one block, so a
 * level with few nodes leaves most of the card idle. */
#include "../../device.cuh"

#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

namespace {

struct sums {
    int64_t gradient, hessian;
};

struct add {
    __host__ __device__ sums operator()(sums a, sums b) const {
        return {a.gradient + b.gradient, a.hessian + b.hessian};
    }
};

template <typename T>
struct gather {
    const T *gradients;

    __host__ __device__ sums operator()(uint32_t row) const {
        return {gradients[2 * size_t(row)], gradients[2 * size_t(row) + 1]};
    }
};

struct boundary {
    const uint32_t *segments;
    bool is_end;

    __host__ __device__ int64_t operator()(int64_t node) const {
        return int64_t(segments[2 * node]) + (is_end ? segments[2 * node + 1] : 0);
    }
};

/* With no storage, only gives its size. */
template <typename T>
cudaError_t reduce(const kz_tree_leaf_sums_args *args, void *storage, size_t &bytes,
                   cudaStream_t stream) {
    thrust::counting_iterator<int64_t> nodes(0);
    return cub::DeviceSegmentedReduce::Reduce(
        storage, bytes,
        thrust::make_transform_iterator(args->partition,
                                        gather<T>{static_cast<const T *>(args->gradients)}),
        reinterpret_cast<sums *>(args->sums), int(args->nodes),
        thrust::make_transform_iterator(nodes, boundary{args->segments, false}),
        thrust::make_transform_iterator(nodes, boundary{args->segments, true}), add{}, sums{},
        stream);
}

auto reduction_for(const kz_tree_leaf_sums_args *args) {
    return args->type == KZ_I16 ? reduce<int16_t> : reduce<int32_t>;
}

int64_t workspace(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    size_t bytes = 0;
    reduction_for(args)(args, nullptr, bytes, kz_stream(context));
    return kz_max(int64_t(bytes), 1);
}

kz_status run(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    if (args->nodes == 0)
        return KZ_OK;
    auto bytes = size_t(context->workspace_bytes);
    return kz_cuda_status(reduction_for(args)(args, context->workspace, bytes, kz_stream(context)));
}

} // namespace

KZ_VARIANT(tree_leaf_sums, cub, .role = KZ_PEER, .idea = "DeviceSegmentedReduce", .run = run,
           .workspace = workspace, .deterministic = true);

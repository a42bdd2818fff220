/* The runtime's own copy. */
#include "../../tree.h"

#include <kzoo/launch.cuh>

namespace {

kz_status run(const kz_tree_copy_args *args, const kz_context *context) {
    return kz_cuda_status(cudaMemcpyAsync(args->target, args->source, size_t(4 * args->rows),
                                          cudaMemcpyDeviceToDevice, kz_stream(context)));
}

} // namespace

KZ_VARIANT(tree_copy, memcpy, .role = KZ_PEER, .idea = "cudaMemcpyAsync", .run = run,
           .deterministic = true);

/* A thread a word, which is too few bytes in flight to cover the latency of memory. */
#include "../device.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void tree_copy_naive(uint32_t *target, const uint32_t *source, int64_t count) {
    if (thread_index() < count)
        target[thread_index()] = source[thread_index()];
}

kz_status run(const kz_tree_copy_args *args, const kz_context *context) {
    tree_copy_naive<<<unsigned(args->rows / THREADS + 1), THREADS, 0, kz_stream(context)>>>(
        static_cast<uint32_t *>(args->target), static_cast<const uint32_t *>(args->source),
        args->rows);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_copy, naive, .role = KZ_NAIVE, .idea = "a thread a word", .run = run,
           .deterministic = true);

/* 16 bytes a thread, aligned to the target. A source that is aligned differently is read a word at
 * a time. The limit is the bandwidth of memory. */
#include "../device.cuh"

namespace {

/* The `head` words before the pointers, and those after the last vector, go singly. */
template <bool ALIGNED>
__global__ void tree_copy_vector(uint32_t *target, const uint32_t *source, unsigned vectors,
                                 unsigned head, unsigned tail) {
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < vectors) {
        const uint32_t *from = source + 4 * size_t(i);
        reinterpret_cast<uint4 *>(target)[i] = ALIGNED ? *reinterpret_cast<const uint4 *>(from)
                                                       : uint4{from[0], from[1], from[2], from[3]};
    } else if (i - vectors < head + tail) {
        int64_t word = int64_t(i - vectors) - head;
        word += word < 0 ? 0 : 4 * int64_t(vectors);
        target[word] = source[word];
    }
}

enum { BLOCK };
const kz_knob knobs[] = {{"block", 256, 32, 1024, 32, "threads a block"}, {}};

kz_status run(const kz_tree_copy_args *args, const kz_context *context) {
    if (args->rows == 0)
        return KZ_OK;
    int64_t head =
        kz_min(int64_t(-reinterpret_cast<uintptr_t>(args->target) % 128 / 4), args->rows);
    int64_t vectors = (args->rows - head) / 4, tail = (args->rows - head) % 4;
    const uint32_t *source = static_cast<const uint32_t *>(args->source) + head;
    auto kernel = is_aligned(source, 16) ? tree_copy_vector<true> : tree_copy_vector<false>;
    int64_t threads = context->knobs[BLOCK], blocks = kz_divide_up(vectors + head + tail, threads);
    kernel<<<unsigned(blocks), unsigned(threads), 0, kz_stream(context)>>>(
        static_cast<uint32_t *>(args->target) + head, source, unsigned(vectors), unsigned(head),
        unsigned(tail));
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_copy, vector, .role = KZ_TUNED, .idea = "16 bytes a thread", .run = run,
           .knobs = knobs, .deterministic = true);

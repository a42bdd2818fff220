/* A block takes a stretch of one column, and keeps that column's cuts in shared memory.
 *
 * They lie in the order of a heap, so each of a search's first six steps has at most 32
 * neighbouring cuts to choose from, and no two lanes conflict. Only the last two steps can. The
 * limit is the pipe that serves those loads, which is nearly as busy as memory is. */
#include "../device.cuh"

namespace {

/* A thread has VECTORS loads of four values in flight. */
constexpr int THREADS = KZ_TREE_MAX_BINS, STEPS = 8, VECTORS = 4, TURN = THREADS * VECTORS * 4;
constexpr int STRETCH = 4 * TURN;

struct searcher {
    const float *heap; /* node n has the children 2n and 2n + 1 */
    float top[3];      /* nodes 1 to 3 */
    uint32_t missing;

    __device__ uint32_t bin_of(float value) const {
        bool upper = top[0] <= value;
        uint32_t node = (upper ? 6 : 4) + ((upper ? top[2] : top[1]) <= value);
#pragma unroll
        for (int step = 2; step < STEPS; step++)
            node = 2 * node + (heap[node] <= value);
        return value == value ? node - KZ_TREE_MAX_BINS : missing;
    }

    __device__ uint32_t bins_of(float4 v) const {
        return bin_of(v.x) | bin_of(v.y) << 8 | bin_of(v.z) << 16 | bin_of(v.w) << 24;
    }
};

/* For addresses that suit vectors. Gives the number of values that it did. */
__device__ int bin_vectors(const searcher &s, const float *values, int count, uint8_t *bins) {
    for (int first = int(threadIdx.x); first < count / 4; first += TURN / 4) {
        float4 loaded[VECTORS] = {};
#pragma unroll
        for (int i = 0; i < VECTORS; i++)
            if (first + i * THREADS < count / 4)
                loaded[i] = reinterpret_cast<const float4 *>(values)[first + i * THREADS];
#pragma unroll
        for (int i = 0; i < VECTORS; i++) {
            uint32_t four = s.bins_of(loaded[i]);
            if (first + i * THREADS < count / 4)
                reinterpret_cast<uint32_t *>(bins)[first + i * THREADS] = four;
        }
    }
    return count / 4 * 4;
}

__global__ void __launch_bounds__(THREADS, 4)
    tree_bin_shared(kz_tree_bin_args args, unsigned stretches) {
    __shared__ float heap[KZ_TREE_MAX_BINS];
    int64_t column = blockIdx.x / stretches, first = int64_t(blockIdx.x % stretches) * STRETCH;
    /* Cut i - 1 is as high in the heap as i has trailing zeros. No value reaches a NaN. */
    int thread = int(threadIdx.x), cuts = int(args.bin_count) - 2;
    if (thread > 0)
        heap[(KZ_TREE_MAX_BINS + thread) >> __ffs(thread)] =
            thread <= cuts ? args.cuts[column * cuts + thread - 1] : NAN;
    __syncthreads();
    searcher s = {heap, {heap[1], heap[2], heap[3]}, uint32_t(cuts + 1)};
    const float *values = args.features + column * args.rows + first;
    uint8_t *bins = args.bins + column * args.rows + first;
    int count = int(kz_min(args.rows - first, STRETCH));
    int head = min(int(-reinterpret_cast<uintptr_t>(bins) % 4), count), done = head;
    if (is_aligned(values + head, sizeof(float4)))
        done += bin_vectors(s, values + head, count - head, bins + head);
    if (thread < head)
        bins[thread] = uint8_t(s.bin_of(values[thread]));
    for (int i = done + thread; i < count; i += THREADS)
        bins[i] = uint8_t(s.bin_of(values[i]));
}

kz_status run(const kz_tree_bin_args *args, const kz_context *context) {
    int64_t stretches = kz_divide_up(args->rows, STRETCH), blocks = stretches * args->columns;
    if (blocks > 0)
        tree_bin_shared<<<unsigned(blocks), THREADS, 0, kz_stream(context)>>>(*args,
                                                                              unsigned(stretches));
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_bin, shared, .role = KZ_TUNED, .idea = "a column's cuts as a heap in shared memory",
           .run = run, .deterministic = true);

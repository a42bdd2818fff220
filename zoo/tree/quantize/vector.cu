/* 16 bytes an access, and the second pass backwards.
 *
 * Each block of the first pass leaves its own maxima, so nothing is cleared and nothing is atomic.
 * The second pass starts where the first one ended, on the rows that are still in L2. The limit is
 * the bandwidth of memory. */
#include "../device.cuh"

namespace {

/* 64 KiB of loads in flight on a multiprocessor cover the latency; more gain nothing. */
constexpr int THREADS = 512, LOADS = 4, BLOCKS_A_MULTIPROCESSOR = 2, MOST_BLOCKS = 1024;

/* Two rows, or one value where the buffers are not aligned for that. */
template <typename T, int N>
struct alignas(N * sizeof(T)) pack {
    T value[N];
};

/* Calls visit(index, pack) for this block's packs. Whole grids of tiles follow one another. */
template <int N, bool BACKWARDS, typename Visit>
__device__ void for_each_pack(const kz_tree_quantize_args &args, Visit visit) {
    constexpr int TILE = THREADS * LOADS;
    int64_t count = 2 * args.rows / N, tiles = kz_divide_up(count, TILE);
    for (int64_t tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        int64_t first = (BACKWARDS ? tiles - 1 - tile : tile) * TILE + threadIdx.x;
        pack<float, N> loaded[LOADS];
#pragma unroll
        for (int64_t i = 0; i < LOADS; i++)
            if (first + i * THREADS < count)
                loaded[i] =
                    reinterpret_cast<const pack<float, N> *>(args.gradients)[first + i * THREADS];
#pragma unroll
        for (int64_t i = 0; i < LOADS; i++)
            if (first + i * THREADS < count)
                visit(first + i * THREADS, loaded[i]);
    }
}

/* Whether this thread takes the last row, which no pack holds. */
template <int N>
__device__ bool takes_odd_row(const kz_tree_quantize_args &args) {
    return 2 * args.rows % N != 0 && thread_index() == 0;
}

template <int N>
__global__ void __launch_bounds__(THREADS)
    tree_extremes_vector(kz_tree_quantize_args args, extremes *of_blocks) {
    extremes own = {};
    for_each_pack<N, false>(args, [&](int64_t index, pack<float, N> p) {
        if constexpr (N == 1)
            own.include(index % 2 ? 0 : p.value[0], index % 2 ? p.value[0] : 0);
        else
            for (int i = 0; i < N; i += 2)
                own.include(p.value[i], p.value[i + 1]);
    });
    if (takes_odd_row<N>(args))
        own.include(args.gradients[2 * args.rows - 2], args.gradients[2 * args.rows - 1]);
    own = own.of_block();
    if (threadIdx.x == 0)
        of_blocks[blockIdx.x] = own;
}

template <typename T, int N>
__global__ void __launch_bounds__(THREADS)
    tree_quantize_vector(kz_tree_quantize_args args, const extremes *of_blocks) {
    extremes all = {};
    for (unsigned block = threadIdx.x; block < gridDim.x; block += THREADS)
        all.include(of_blocks[block]);
    all = all.of_block();
    int gradient_exponent = tree_exponent(all.gradient, tree_fraction_bits(args.type));
    int hessian_exponent = tree_exponent(all.hessian, tree_fraction_bits(args.type));
    auto fixed = [&](int64_t element, float value) {
        return T(tree_fixed(value,
                            tree_power_of_two(element & 1 ? hessian_exponent : gradient_exponent)));
    };
    for_each_pack<N, true>(args, [&](int64_t index, pack<float, N> p) {
        pack<T, N> out;
        for (int i = 0; i < N; i++)
            out.value[i] = fixed(index * N + i, p.value[i]);
        static_cast<pack<T, N> *>(args.quantized)[index] = out;
    });
    if (takes_odd_row<N>(args))
        for (int64_t i = 2 * args.rows - 2; i < 2 * args.rows; i++)
            static_cast<T *>(args.quantized)[i] = fixed(i, args.gradients[i]);
    if (thread_index() == 0) {
        args.exponents[0] = gradient_exponent;
        args.exponents[1] = hessian_exponent;
        *args.nonfinite = all.nonfinite;
    }
}

template <typename T, int N>
void launch(const kz_tree_quantize_args *args, const kz_context *context) {
    auto *of_blocks = static_cast<extremes *>(context->workspace);
    int64_t most = kz_min(BLOCKS_A_MULTIPROCESSOR * multiprocessors(context), MOST_BLOCKS);
    auto blocks = unsigned(kz_min(2 * args->rows / N / (THREADS * LOADS) + 1, most));
    tree_extremes_vector<N><<<blocks, THREADS, 0, kz_stream(context)>>>(*args, of_blocks);
    tree_quantize_vector<T, N><<<blocks, THREADS, 0, kz_stream(context)>>>(*args, of_blocks);
}

int64_t workspace(const kz_tree_quantize_args *args, const kz_context *context) {
    return kz_min(args->rows / (THREADS * LOADS / 2) + 1, MOST_BLOCKS) * int64_t(sizeof(extremes));
}

kz_status run(const kz_tree_quantize_args *args, const kz_context *context) {
    return with_fixed_point(args->type, [&](auto value) {
        using T = decltype(value);
        if (is_aligned(args->gradients, 16) && is_aligned(args->quantized, 4 * sizeof(T)))
            launch<T, 4>(args, context);
        else
            launch<T, 1>(args, context);
    });
}

} // namespace

KZ_VARIANT(tree_quantize, vector, .role = KZ_TUNED,
           .idea = "16-byte accesses; the second pass starts on what is in L2", .run = run,
           .workspace = workspace, .deterministic = true);

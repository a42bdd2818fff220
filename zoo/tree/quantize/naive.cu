/* A thread a row, in two passes. Each warp raises the maxima with atomics, and these queue up at
 * one address. */
#include "../device.cuh"

namespace {

constexpr int THREADS = 256;

__global__ void tree_extremes_naive(kz_tree_quantize_args args, extremes *all) {
    int64_t row = thread_index();
    extremes own = {};
    if (row < args.rows)
        own.include(args.gradients[2 * row], args.gradients[2 * row + 1]);
    own = own.of_warp();
    if (lane_index() == 0) {
        atomicMax(&all->gradient, own.gradient);
        atomicMax(&all->hessian, own.hessian);
        if (own.nonfinite)
            atomicOr(&all->nonfinite, 1);
    }
}

template <typename T>
__global__ void tree_quantize_naive(kz_tree_quantize_args args, const extremes *all) {
    int64_t row = thread_index();
    for (int i = 0; i < 2; i++) {
        int exponent =
            tree_exponent(i ? all->hessian : all->gradient, tree_fraction_bits(args.type));
        if (row < args.rows)
            static_cast<T *>(args.quantized)[2 * row + i] =
                T(tree_fixed(args.gradients[2 * row + i], tree_power_of_two(exponent)));
        if (row == 0)
            args.exponents[i] = exponent;
    }
    if (row == 0)
        *args.nonfinite = all->nonfinite;
}

int64_t workspace(const kz_tree_quantize_args *args, const kz_context *context) {
    return sizeof(extremes);
}

kz_status run(const kz_tree_quantize_args *args, const kz_context *context) {
    auto *all = static_cast<extremes *>(context->workspace);
    auto blocks = unsigned(args->rows / THREADS + 1);
    KZ_TRY(kz_cuda_status(cudaMemsetAsync(all, 0, sizeof *all, kz_stream(context))));
    tree_extremes_naive<<<blocks, THREADS, 0, kz_stream(context)>>>(*args, all);
    return with_fixed_point(args->type, [&](auto value) {
        tree_quantize_naive<decltype(value)>
            <<<blocks, THREADS, 0, kz_stream(context)>>>(*args, all);
    });
}

} // namespace

KZ_VARIANT(tree_quantize, naive, .role = KZ_NAIVE, .idea = "a thread a row, atomic maxima",
           .run = run, .workspace = workspace, .deterministic = true);

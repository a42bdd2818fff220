/* Exact 64-bit sums from float adders, as an accelerator without integer ones would get them.
 *
 * A value is four digits in base 65536. A block adds each digit over 256 rows in float32, where the
 * sum stays below 2^24 and so is exact, and then puts the digits together again. Two's complement
 * takes care of the signs. Eight reductions for every 256 rows are the limit. */
#include "../plan.cuh"

namespace {

constexpr int CHUNK = 256, DIGITS = 4;

template <typename T>
__global__ void tree_leaf_sums_naive(kz_tree_leaf_sums_args args, plan p) {
    __shared__ float digits[2][DIGITS][CHUNK];
    tile chunk(p, blockIdx.x);
    if (chunk.count == 0)
        return;
    int own = int(threadIdx.x);
    pair<T> values = {};
    if (own < chunk.count)
        values = load_pair<T>(args.gradients, args.partition[chunk.position() + own]);
    for (int d = 0; d < DIGITS; d++) {
        digits[0][d][own] = float(int64_t(values.gradient) >> 16 * d & 0xFFFF);
        digits[1][d][own] = float(int64_t(values.hessian) >> 16 * d & 0xFFFF);
    }
    for (int half = CHUNK / 2; half > 0; half /= 2) {
        __syncthreads();
        if (own < half)
            for (auto &value : digits)
                for (auto &digit : value)
                    digit[own] += digit[own + half];
    }
    __syncthreads();
    if (own < 2) {
        uint64_t sum = 0;
        for (int d = 0; d < DIGITS; d++)
            sum += uint64_t(digits[own][d][0]) << 16 * d;
        add_atomically(args.sums + 2 * size_t(chunk.node) + own, int64_t(sum));
    }
}

int64_t workspace(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

kz_status run(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    if (args->nodes == 0)
        return KZ_OK;
    plan p = make_plan(args, context, CHUNK, 0, {args->sums, 16 * args->nodes});
    auto blocks = unsigned(kz_max(plan::most_units(args->rows, args->nodes, CHUNK), 1));
    return with_fixed_point(args->type, [&](auto value) {
        tree_leaf_sums_naive<decltype(value)><<<blocks, CHUNK, 0, kz_stream(context)>>>(*args, p);
    });
}

} // namespace

KZ_VARIANT(tree_leaf_sums, naive, .role = KZ_NAIVE, .idea = "base-65536 digits, summed as floats",
           .run = run, .workspace = workspace, .deterministic = true);

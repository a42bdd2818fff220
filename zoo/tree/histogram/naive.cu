/* A thread a row, adding straight to the histogram with global atomics.
 *
 * Every cell makes two trips to L2, and those to one bin take turns, so skew makes it worse. The
 * order of the additions varies, and with it the last bits of a float32 sum. */
#include "../plan.cuh"

namespace {

constexpr int THREADS = 256;

template <typename Value, typename Sum>
__global__ void tree_histogram_naive(kz_tree_histogram_args args, plan p) {
    tile t(p, blockIdx.x);
    if (int(threadIdx.x) >= t.count)
        return;
    uint32_t row = args.partition[t.position() + threadIdx.x];
    pair<Value> values = load_pair<Value>(args.gradients, row);
    tree_steps steps = tree_steps_of(&args);
    for (int64_t column = 0; column < args.columns; column++) {
        unsigned bin = args.bins[row * steps.row + column * steps.column];
        Sum *sums = static_cast<Sum *>(args.histogram) +
                    2 * ((t.node * args.columns + column) * args.bin_count + bin);
        add_atomically(sums, Sum(values.gradient));
        add_atomically(sums + 1, Sum(values.hessian));
    }
}

int64_t workspace(const kz_tree_histogram_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

kz_status run(const kz_tree_histogram_args *args, const kz_context *context) {
    if (tree_histogram_bytes(args) == 0)
        return KZ_OK;
    plan p = make_plan(args, context, THREADS, 0, {args->histogram, tree_histogram_bytes(args)});
    auto blocks = unsigned(kz_max(plan::most_units(args->rows, args->nodes, THREADS), 1));
    auto kernel = args->type == KZ_F32   ? tree_histogram_naive<float, float>
                  : args->type == KZ_I32 ? tree_histogram_naive<int32_t, int64_t>
                                         : tree_histogram_naive<int16_t, int64_t>;
    kernel<<<blocks, THREADS, 0, kz_stream(context)>>>(*args, p);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_histogram, naive, .role = KZ_NAIVE, .idea = "global atomics", .run = run,
           .workspace = workspace);

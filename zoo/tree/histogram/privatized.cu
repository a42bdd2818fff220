/* A histogram private to each block, in shared memory, which the block then adds to the real one.
 *
 * `naive` pays global atomics for every row, and this pays them once for each bin of a block. The
 * limit moves to the atomics in shared memory. A warp's lanes add to one column, so they collide in
 * its banks, and under skew in its bins. Worse, only 32-bit integers add natively there: a float or
 * a 64-bit sum is a loop of compare-and-swap, which goes round again whenever another lane got to
 * the bin first. shared.cu removes both costs. */
#include "../plan.cuh"

namespace {

/* A block takes ROWS rows of one node, which is enough for each bin to repay its clearing and
 * flushing. It takes COLUMNS columns at a time, whose 64-bit sums fit in 32 KiB on any card. */
constexpr int THREADS = 256, ROWS = 16 * KZ_TREE_MAX_BINS, COLUMNS = 8;

template <typename Value, typename Sum>
__global__ void tree_histogram_privatized(kz_tree_histogram_args args, plan p) {
    __shared__ Sum own[COLUMNS * KZ_TREE_MAX_BINS * 2]; /* [columns, bin_count, 2] */
    tile t(p, blockIdx.x);
    if (t.count == 0)
        return;
    tree_steps steps = tree_steps_of(&args);
    for (int64_t first = int64_t(blockIdx.y) * COLUMNS; first < args.columns;
         first += int64_t(gridDim.y) * COLUMNS) {
        int columns = int(kz_min(COLUMNS, args.columns - first));
        int size = columns * int(args.bin_count) * 2;
        /* No barrier is needed before this, since a thread clears the sums that it has flushed. */
        for (int i = int(threadIdx.x); i < size; i += THREADS)
            own[i] = 0;
        __syncthreads();

        for (int i = int(threadIdx.x); i < t.count; i += THREADS) {
            uint32_t row = args.partition[t.position() + i];
            pair<Value> values = load_pair<Value>(args.gradients, row);
            for (int column = 0; column < columns; column++) {
                unsigned bin = args.bins[row * steps.row + (first + column) * steps.column];
                Sum *sums = own + 2 * (column * args.bin_count + bin);
                add_atomically(sums, Sum(values.gradient));
                add_atomically(sums + 1, Sum(values.hessian));
            }
        }
        __syncthreads();

        Sum *histogram = static_cast<Sum *>(args.histogram) +
                         2 * (t.node * args.columns + first) * args.bin_count;
        for (int i = int(threadIdx.x); i < size; i += THREADS)
            if (own[i] != 0)
                add_atomically(histogram + i, own[i]);
    }
}

int64_t workspace(const kz_tree_histogram_args *args, const kz_context *context) {
    return plan::bytes(args->nodes);
}

kz_status run(const kz_tree_histogram_args *args, const kz_context *context) {
    constexpr int64_t MOST_DOWN = 65535; /* a grid's second dimension */
    if (tree_histogram_bytes(args) == 0)
        return KZ_OK;
    plan p = make_plan(args, context, ROWS, 0, {args->histogram, tree_histogram_bytes(args)});
    dim3 grid(unsigned(kz_max(plan::most_units(args->rows, args->nodes, ROWS), 1)),
              unsigned(kz_min(kz_divide_up(args->columns, COLUMNS), MOST_DOWN)));
    auto kernel = args->type == KZ_F32   ? tree_histogram_privatized<float, float>
                  : args->type == KZ_I32 ? tree_histogram_privatized<int32_t, int64_t>
                                         : tree_histogram_privatized<int16_t, int64_t>;
    kernel<<<grid, THREADS, 0, kz_stream(context)>>>(*args, p);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_histogram, privatized, .role = KZ_TUNED,
           .idea = "a histogram a block in shared memory, flushed with global atomics", .run = run,
           .workspace = workspace, .rank = KZ_LAST_RESORT);

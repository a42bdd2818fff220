/* The `fused` tree_grow, with one pass over the rows before it and one after.
 *
 * The first takes the gradients and their maxima, and leaves them in float32: the histograms round
 * them to fixed point as they load them, which spares a pass. The last takes each row's final step
 * from the node that routing left it at, and adds that leaf's value to its score. */
#include "../grow/fused/levels.cuh"

namespace {

constexpr int THREADS = 256, ROWS = 8;

__global__ void __launch_bounds__(THREADS)
    tree_gradients(kz_tree_round_args args, pair<float> *gradients, tallies *tally) {
    extremes own = {};
    uint32_t not_bad = 0;
    chain::await_previous();
    for (int64_t first = int64_t(blockIdx.x) * THREADS * ROWS + threadIdx.x; first < args.data.rows;
         first += thread_count() * ROWS) {
        int left = int(kz_min(args.data.rows - first, THREADS * ROWS));
        float labels[ROWS], weights[ROWS], scores[ROWS];
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            bool inside = i * THREADS < left;
            labels[i] = inside ? (args.labels + first)[ptrdiff_t(i) * THREADS] : 0;
            scores[i] = inside ? (args.scores + first)[ptrdiff_t(i) * THREADS] : 0;
            weights[i] = !inside        ? 0
                         : args.weights ? (args.weights + first)[ptrdiff_t(i) * THREADS]
                                        : 1;
        }
#pragma unroll
        for (int i = 0; i < ROWS; i++) {
            tree_derivatives d = tree_derivatives_of(args.loss, labels[i], weights[i], scores[i]);
            if (!tree_is_finite(d.gradient)) {
                not_bad = max(not_bad, ~(uint32_t(first) + i * THREADS));
                d = {};
            }
            own.include({tree_absolute_bits(d.gradient), tree_absolute_bits(d.hessian)});
            if (i * THREADS < left)
                (gradients + first)[ptrdiff_t(i) * THREADS] = {d.gradient, d.hessian};
        }
    }
    own = own.of_block();
    if (threadIdx.x < 2)
        atomicMax(tally->largest + threadIdx.x, threadIdx.x ? own.hessian : own.gradient);
    if (not_bad)
        atomicMax(&tally->not_bad, not_bad);
}

/* In a bad round the scales are 0. */
template <typename Fixed>
struct quantizing : Fixed {
    using Value = float;
    pair<float> scale;

    __device__ explicit quantizing(const growth &g) : scale{} {
        if (!g.tally->not_bad)
            scale = {tree_power_of_two(g.exponent(0)), tree_power_of_two(g.exponent(1))};
    }

    __device__ void add(const workbench &w, uint32_t row, cell_words words, pair<float> v) const {
        using Quantized = typename Fixed::Value;
        Fixed::add(w, row, words,
                   {Quantized(__float2int_rn(v.gradient * scale.gradient)),
                    Quantized(__float2int_rn(v.hessian * scale.hessian))});
    }
};

template <bool WHOLE_TILE>
__device__ void update_tile(const growth &g, float *scores) {
    traveller<WHOLE_TILE> t(g, g.levels - 1);
    scores += size_t(blockIdx.x) * TILE + t.offset(0);
    float old[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        old[i] = t.has(i) ? scores[ptrdiff_t(i) * WARP] : 0;
    t.step(g, g.rules + ((1 << (g.levels - 1)) - 1));
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        old[i] += g.values[t.place(i)];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (t.has(i))
            scores[ptrdiff_t(i) * WARP] = old[i];
}

/* Block 0 exists even with no rows, to report the exponents. */
__global__ void __launch_bounds__(ROUTE_THREADS, 2)
    tree_update_scores(growth g, float *scores, int32_t *exponents, int64_t *bad_row) {
    chain::await_previous();
    if (is_whole_tile(g))
        update_tile<true>(g, scores);
    else if (g.args.data.rows > 0)
        update_tile<false>(g, scores);
    if (thread_index() == 0) {
        exponents[0] = g.exponent(0);
        exponents[1] = g.exponent(1);
        *bad_row = g.tally->not_bad ? int64_t(~g.tally->not_bad) : -1;
    }
}

growth growth_of(const kz_tree_round_args *args, kz_context *context) {
    return {tree_grow_args_of(args, tree_take(context, 8 * args->data.rows)), true, context};
}

kz_status supports(const kz_tree_round_args *args, const kz_context *context) {
    return fused_supports(args->type, args->data);
}

int64_t workspace(const kz_tree_round_args *args, const kz_context *context) {
    kz_context empty = tree_measuring(context);
    growth_of(args, &empty);
    return tree_taken(&empty);
}

kz_status run(const kz_tree_round_args *args, const kz_context *context) {
    kz_context rest = *context;
    growth g = growth_of(args, &rest);
    int64_t blocks = kz_min(args->data.rows / (THREADS * ROWS) + 1, 16 * multiprocessors(context));
    KZ_TRY(plan_level(g, context, 0));
    KZ_TRY(chain::launch(tree_gradients, {unsigned(blocks), THREADS}, context, *args,
                         static_cast<pair<float> *>(context->workspace), g.tally));
    KZ_TRY(args->type == KZ_I32 ? grow_levels<quantizing<q31>>(g, context)
                                : grow_levels<quantizing<q16>>(g, context));
    return chain::launch(tree_update_scores, {unsigned(kz_max(g.tiles(), 1)), ROUTE_THREADS},
                         context, g, args->scores, args->exponents, args->bad_row);
}

} // namespace

KZ_VARIANT(tree_round, fused, .role = KZ_TUNED,
           .idea = "quantizes as it sums, and updates the scores from the routed rows", .run = run,
           .supports = supports, .workspace = workspace, .knobs = growth_knobs,
           .deterministic = true);

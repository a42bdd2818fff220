/* A float32 histogram without atomics, and so with the same bits every time, on every card.
 *
 * The nodes' rows, end to end, are cut into equal chunks. One warp takes a chunk and 32 columns. A
 * lane owns a column's bins in shared memory, and adds the rows to them in order. Each node in the
 * chunk leaves a partial histogram, and a second kernel adds a node's partials in order. Shared
 * memory holds the bins of only a few warps, so the limit is the latency of each addition. */
#include "../plan.cuh"

namespace {

/* Enough warps to fill any card a few times over. It is fixed, since the rounding depends on it. */
constexpr int WANTED_WARPS = 1536, LEAST_CHUNK = 512, SUM_THREADS = 128;

/* Partial number chunk + node belongs to that pair alone, since neither ever goes back. */
struct chunking {
    int64_t chunks, groups;
    int64_t bins; /* in a partial: columns * bin_count */
    float2 *partials;

    __device__ int64_t chunk_rows(const plan &p) const {
        return kz_divide_up(p.units(), chunks);
    }
};

/* `own` is this lane's bin 0, and `cells` its column's row 0. */
__device__ void add_rows(const kz_tree_histogram_args &args, const uint8_t *cells,
                         const uint32_t *ids, int64_t count, float2 *own) {
    int64_t row_step = tree_steps_of(&args).row;
    uint32_t next = lane_index() < count ? ids[lane_index()] : 0;
    for (int64_t done = 0; done < count; done += WARP) {
        /* Past the end, row 0 stands in, and adds zeros. */
        uint32_t row = next, bins[WARP];
        int64_t at = done + lane_index();
        next = at + WARP < count ? ids[at + WARP] : 0;
        pair<float> values = at < count ? load_pair<float>(args.gradients, row) : pair<float>{};
#pragma unroll
        for (int i = 0; i < WARP; i++)
            bins[i] = cells[__shfl_sync(ALL_LANES, row, i) * row_step];
#pragma unroll
        for (int i = 0; i < WARP; i++) {
            float gradient = __shfl_sync(ALL_LANES, values.gradient, i);
            float hessian = __shfl_sync(ALL_LANES, values.hessian, i);
            float2 *sums = own + size_t(bins[i]) * WARP;
            *sums = {sums->x + gradient, sums->y + hessian};
        }
    }
}

__global__ void __launch_bounds__(WARP)
    tree_histogram_chunked(kz_tree_histogram_args args, plan p, chunking c) {
    extern __shared__ float2 table[];
    float2 *own = table + lane_index();
    int64_t chunk = blockIdx.x / c.groups, column = blockIdx.x % c.groups * WARP + lane_index();
    const uint8_t *cells =
        args.bins + kz_min(column, args.columns - 1) * tree_steps_of(&args).column;
    int64_t end = kz_min((chunk + 1) * c.chunk_rows(p), p.units());
    for (int64_t at = chunk * c.chunk_rows(p); at < end;) {
        int node = p.node_of(at);
        int64_t count = kz_min(p.starts[node + 1], end) - at;
        for (int64_t bin = 0; bin < args.bin_count; bin++)
            own[bin * WARP] = {};
        add_rows(args, cells, args.partition + p.begin(node) + (at - p.starts[node]), count, own);
        if (column < args.columns)
            for (int64_t bin = 0; bin < args.bin_count; bin++)
                c.partials[(chunk + node) * c.bins + bin * args.columns + column] = own[bin * WARP];
        at += count;
    }
}

/* A thread a bin of a node. Partials are [bin_count, columns], as the lanes wrote them. */
__global__ void tree_histogram_partials(kz_tree_histogram_args args, plan p, chunking c) {
    for (int64_t i = thread_index(); i < args.nodes * c.bins; i += thread_count()) {
        int64_t node = i / c.bins, within = i % c.bins;
        float2 sum = {};
        if (p.starts[node + 1] > p.starts[node]) {
            int64_t last = (p.starts[node + 1] - 1) / c.chunk_rows(p);
#pragma unroll 16
            for (int64_t chunk = p.starts[node] / c.chunk_rows(p); chunk <= last; chunk++) {
                float2 part = c.partials[(chunk + node) * c.bins + within];
                sum = {sum.x + part.x, sum.y + part.y};
            }
        }
        int64_t column = within % args.columns, bin = within / args.columns;
        float *out = static_cast<float *>(args.histogram) +
                     2 * (node * c.bins + column * args.bin_count + bin);
        out[0] = sum.x;
        out[1] = sum.y;
    }
}

/* The partials take at most 8 bytes a row and three histograms. */
chunking chunking_of(const kz_tree_histogram_args *args) {
    int64_t groups = kz_divide_up(args->columns, WARP), bins = args->columns * args->bin_count;
    int64_t wanted = kz_min(kz_divide_up(WANTED_WARPS, groups), args->rows / LEAST_CHUNK + 1);
    return {kz_min(wanted, args->rows / bins + 3), groups, bins};
}

kz_status supports(const kz_tree_histogram_args *args, const kz_context *context) {
    return args->type == KZ_F32 ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "does f32 only");
}

int64_t workspace(const kz_tree_histogram_args *args, const kz_context *context) {
    if (tree_histogram_bytes(args) == 0)
        return 0;
    chunking c = chunking_of(args);
    return plan::bytes(args->nodes) + (c.chunks + args->nodes - 1) * c.bins * 8;
}

kz_status run(const kz_tree_histogram_args *args, const kz_context *context) {
    if (tree_histogram_bytes(args) == 0)
        return KZ_OK;
    constexpr int BIN_BYTES = WARP * sizeof(float2);
    KZ_TRY(allow_shared_memory(tree_histogram_chunked, KZ_TREE_MAX_BINS * BIN_BYTES));
    plan p = make_plan(args, context, 1, 0);
    chunking c = chunking_of(args);
    c.partials = static_cast<float2 *>(context->workspace) + plan::bytes(args->nodes) / 8;
    tree_histogram_chunked<<<unsigned(c.chunks * c.groups), WARP,
                             size_t(args->bin_count) * BIN_BYTES, kz_stream(context)>>>(*args, p,
                                                                                        c);
    auto blocks = unsigned(kz_min(kz_divide_up(args->nodes * c.bins, SUM_THREADS), KZ_MAX_GRID));
    tree_histogram_partials<<<blocks, SUM_THREADS, 0, kz_stream(context)>>>(*args, p, c);
    return kz_launched();
}

} // namespace

KZ_VARIANT(tree_histogram, chunked, .role = KZ_TUNED,
           .idea = "no atomics: partial histograms, added in a fixed order", .run = run,
           .supports = supports, .workspace = workspace, .deterministic = true);

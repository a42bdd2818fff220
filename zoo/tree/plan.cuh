/* How one launch serves all the nodes of a level, however uneven.
 *
 * The segments are in device memory, so the host cannot size a grid by them. A small kernel counts
 * each node's units of work and sums the counts; a block of the main kernel then finds its node by
 * searching those sums. The same small kernel clears whatever the main one adds to. The main one
 * may be chained to it, and must then await it before it touches any of that. */
#ifndef KZOO_TREE_PLAN_CUH
#define KZOO_TREE_PLAN_CUH

#include "../common/chain.cuh"
#include "device.cuh"

namespace {

struct plan {
    const uint32_t *segments;
    int nodes;
    int unit;        /* rows a unit */
    int overhead;    /* further units for a node that has any rows */
    int64_t *starts; /* each node's first unit; then the number of units, and of rows in nodes */

    static int64_t bytes(int64_t nodes) {
        return kz_divide_up((nodes + 2) * 8, 256) * 256;
    }

    /* The most units that any segments make, without overhead. */
    static int64_t most_units(int64_t rows, int64_t nodes, int unit) {
        return rows / unit + kz_min(nodes, rows);
    }

    __device__ int64_t units() const {
        return starts[nodes];
    }

    __device__ int64_t covered_rows() const {
        return starts[nodes + 1];
    }

    __device__ uint32_t begin(int node) const {
        return segments[2 * size_t(node)];
    }

    __device__ uint32_t count(int node) const {
        return segments[2 * size_t(node) + 1];
    }

    /* The node that holds a unit. A whole warp calls this, and probes 32 places at a time. */
    __device__ int node_of(int64_t index) const {
        int low = 0;
        for (int span = nodes; span > 1;) {
            int step = (span + WARP - 1) / WARP, probe = lane_index() * step;
            bool reached = probe < span && starts[low + probe] <= index;
            int passed = (__popc(__ballot_sync(ALL_LANES, reached)) - 1) * step;
            low += passed;
            span = min(step, span - passed);
        }
        return low;
    }
};

/* Consecutive positions of one node: a unit of a plan without overhead. Or else, if every node is
 * cut into `bands` bands, the unit's share of one of them. */
struct tile {
    int node;
    int count;       /* 0 past the last tile */
    uint32_t begin;  /* the node's first position */
    uint32_t before; /* its rows in earlier tiles */
    int64_t first;   /* its first tile */

    __device__ tile(const plan &p, int64_t index, int band = 0, int bands = 1)
        : node(p.node_of(index)) {
        first = p.starts[node];
        begin = p.begin(node);
        int64_t units = p.starts[node + 1] - first, size = p.unit / bands;
        int64_t done = (band * units + index - first) * size;
        before = uint32_t(done);
        count = index - first < units ? int(kz_max(kz_min(p.count(node) - done, size), 0)) : 0;
    }

    __device__ size_t position() const {
        return size_t(begin) + before;
    }
};

struct span {
    void *start;
    int64_t bytes; /* a multiple of 4 */
};

constexpr int PLAN_THREADS = 256;

/* By a whole block of PLAN_THREADS. */
__device__ inline void fill_starts(const plan &p) {
    int64_t units = 0, rows = 0;
    for (int base = 0; base < p.nodes; base += PLAN_THREADS) {
        int node = base + int(threadIdx.x);
        uint32_t count = node < p.nodes ? p.count(node) : 0;
        int64_t own = count ? int64_t((count - 1) / unsigned(p.unit)) + 1 + p.overhead : 0;
        int64_t start = running_sum<PLAN_THREADS>(own, &units);
        running_sum<PLAN_THREADS>(int64_t(count), &rows);
        if (node < p.nodes)
            p.starts[node] = start;
    }
    if (threadIdx.x == 0) {
        p.starts[p.nodes] = units;
        p.starts[p.nodes + 1] = rows;
    }
}

__global__ void __launch_bounds__(PLAN_THREADS) tree_plan(plan p, span first, span second) {
    chain::release_next();
    for (int64_t i = thread_index(); i < first.bytes / 4; i += thread_count())
        static_cast<uint32_t *>(first.start)[i] = 0;
    for (int64_t i = thread_index(); i < second.bytes / 4; i += thread_count())
        static_cast<uint32_t *>(second.start)[i] = 0;
    if (blockIdx.x == 0)
        fill_starts(p);
}

/* Queues the plan, at the start of the workspace, and the clearing of up to two spans. */
template <typename Args>
plan make_plan(const Args *args, const kz_context *context, int unit, int overhead, span first = {},
               span second = {}) {
    plan p = {args->segments, int(args->nodes), unit, overhead,
              static_cast<int64_t *>(context->workspace)};
    int64_t blocks = kz_min(first.bytes / (16 * PLAN_THREADS) + 1, 8 * multiprocessors(context));
    tree_plan<<<unsigned(blocks), PLAN_THREADS, 0, kz_stream(context)>>>(p, first, second);
    return p;
}

} // namespace

#endif

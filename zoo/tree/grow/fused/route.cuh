/* Moves every row down one level, and lists the rows of each new node.
 *
 * Exact sums need no stable partition. So the rows are visited in their own order, and not node by
 * node: their places and the splits' columns are read in whole lines, however deep the level. A
 * block sorts its tile by child in shared memory, and appends each child's run to that child's
 * list. Blocks start in order, so a list still ascends, tile by tile.
 *
 * Instructions are the limit until the splits use many columns. So only the last tile tests for the
 * end of the rows, and a leaf's rows are listed like any others. */
#ifndef KZOO_TREE_ROUTE_CUH
#define KZOO_TREE_ROUTE_CUH

#include "growth.cuh"

namespace {

/* A thread's rows lie a warp apart, and their places side by side. */
template <bool WHOLE_TILE>
struct traveller {
    uint32_t pairs[ITEMS / 2];
    int rows_left;

    __device__ static uint32_t offset(int item) {
        return (warp_index() * ITEMS + item) * WARP + lane_index();
    }

    __device__ static uint4 *stored(const growth &g, int half) {
        return g.places + (size_t(blockIdx.x) * 2 + half) * ROUTE_THREADS + threadIdx.x;
    }

    __device__ traveller(const growth &g, int level)
        : rows_left(int(kz_min(g.args.data.rows - int64_t(blockIdx.x) * TILE, TILE)) -
                    int(offset(0))) {
        uint4 a = level ? *stored(g, 0) : uint4{}, b = level ? *stored(g, 1) : uint4{};
        uint32_t words[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
        memcpy(pairs, words, sizeof pairs);
    }

    __device__ bool has(int item) const {
        return WHOLE_TILE || item * WARP < rows_left;
    }

    __device__ uint32_t place(int item) const {
        return __byte_perm(pairs[item / 2], 0, item % 2 ? 0x4432 : 0x4410);
    }

    __device__ void step(const growth &g, const rule *rules) {
        const uint8_t *first = g.args.data.bins + (size_t(blockIdx.x) * TILE + offset(0));
        uint32_t bins[ITEMS], limits[ITEMS], rows = uint32_t(g.args.data.rows);
        asm("" : "+l"(first), "+r"(rows)); /* or the compiler works them out for every row */
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            rule r = rules[place(i)];
            limits[i] = r.limits;

            bins[i] = has(i) ? __ldg(first + uint64_t(r.column) * rows + ptrdiff_t(i) * WARP) : 0;
        }

#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            pairs[i / 2] *= i % 2 ? 1 : 2;
            if (rule::sends_right(limits[i], bins[i]))
                pairs[i / 2] += i % 2 ? 0x10000 : 1;
        }
    }

    __device__ void store(const growth &g) const {
        *stored(g, 0) = {pairs[0], pairs[1], pairs[2], pairs[3]};
        *stored(g, 1) = {pairs[4], pairs[5], pairs[6], pairs[7]};
    }
};

__device__ inline bool is_whole_tile(const growth &g) {
    return blockIdx.x < g.args.data.rows / TILE;
}

/* A thread serves a child, so this is the last level whose tiles are sorted. */
constexpr int LAST_SORTED_LEVEL = 9;
static_assert(ROUTE_THREADS == 1 << LAST_SORTED_LEVEL);

/* A child has several counters, so that few lanes meet at one. Each serves neighbouring threads,
 * which keeps neighbouring rows together in the list: the histograms would else fetch every line of
 * rows in scattered pieces. Unused counters between the children spread them over the banks. */
struct sorter {
    static constexpr int EACH = 3;
    uint32_t counters[EACH * ROUTE_THREADS + 1]; /* in bytes of `staged` */
    uint32_t staged[TILE];                       /* a child, and a row of the tile */
    uint32_t *targets[ROUTE_THREADS];            /* where each child would put staged[0] */
    rule rules[ROUTE_THREADS / 2];
    uint32_t of_warps[ROUTE_THREADS / WARP];

    /* Replaces each counter with the sum of those before it. */
    __device__ void scan() {
        uint32_t *own = counters + size_t(EACH) * threadIdx.x, a = own[0], b = own[1], c = own[2];
        uint32_t through = simt::sum_through_lane(a + b + c);
        if (lane_index() == WARP - 1)
            of_warps[warp_index()] = through;
        __syncthreads();
        through += warp_sum(lane_index() < warp_index() ? of_warps[lane_index()] : 0);
        own[0] = through - c - b - a;
        own[1] = through - c - b;
        own[2] = through - c;
        if (threadIdx.x == ROUTE_THREADS - 1)
            own[EACH] = through;
        __syncthreads();
    }
};

template <bool WHOLE_TILE>
__device__ void route_tile(const growth &g, int level, sorter &s) {
    int thread = int(threadIdx.x), children = 1 << level, first_child = children - 1;
    /* 2^spread counters a child. The fewer the children, the more lanes would meet at one. */
    int spread = min(LAST_SORTED_LEVEL + 1 - level, level <= 2 ? 7 : 5);
    int stride = (1 << spread) + (1 << max(spread - 4, 0));
    uint32_t *own = s.counters + (thread >> (LAST_SORTED_LEVEL - spread));
    traveller<WHOLE_TILE> t(g, level - 1);
    if (thread < children / 2)
        s.rules[thread] = g.rules[first_child / 2 + thread];
    uint32_t *list = thread < children ? g.ids_of(first_child + thread) : nullptr;
    __syncthreads();
    t.step(g, s.rules);
    t.store(g);
    uint32_t ranks[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        ranks[i] = t.has(i) ? atomicAdd(own + t.place(i) * stride, 4) : 0;
    __syncthreads();
    s.scan();

    uint32_t from = 0, earlier = 0;
    if (thread < children) {
        const uint32_t *first = s.counters + ptrdiff_t(thread) * stride;
        from = *first / 4;
        if (uint32_t count = first[stride] / 4 - from; count > 0)
            earlier = atomicAdd(g.counts + first_child + thread, count);
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (t.has(i))
            *reinterpret_cast<uint32_t *>(reinterpret_cast<char *>(s.staged) +
                                          (own[t.place(i) * stride] + ranks[i])) =
                (t.place(i) << 16) + t.offset(i);
    s.targets[thread] = list + (int64_t(earlier) - from);
    __syncthreads();
    int count = int(s.counters[ptrdiff_t(children) * stride] / 4);
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (WHOLE_TILE || i * ROUTE_THREADS + thread < count) {
            uint32_t entry = s.staged[i * ROUTE_THREADS + thread];
            __stwb(s.targets[entry >> 16] + thread + ptrdiff_t(i) * ROUTE_THREADS,
                   blockIdx.x * TILE | entry % TILE);
        }
}

/* Takes the rows to `level`. */
__global__ void __launch_bounds__(ROUTE_THREADS, 2) tree_route(growth g, int level) {
    __shared__ sorter s;
    for (int i = 0; i < sorter::EACH; i++)
        s.counters[i * ROUTE_THREADS + threadIdx.x] = 0;
    chain::await_previous();
    if (is_whole_tile(g))
        route_tile<true>(g, level, s);
    else
        route_tile<false>(g, level, s);
}

/* Deeper down a tile has only a few rows of most children, so sorting it would gain nothing, and
 * the rows of a leaf are not listed. But a large child's rows must not queue at its count in global
 * memory. So the children claim shared counters, and the more rows one has, the likelier it is to
 * win one. The others' rows count themselves in global memory. */
__global__ void __launch_bounds__(ROUTE_THREADS, 2) tree_route_deep(growth g, int level) {
    constexpr int COUNTERS = 4096;
    __shared__ uint32_t owners[COUNTERS], counters[COUNTERS];
    uint32_t first_child = (1U << level) - 1, *counts = g.counts + first_child, ranks[ITEMS];
    for (int i = int(threadIdx.x); i < COUNTERS; i += ROUTE_THREADS)
        counters[i] = 0;
    chain::await_previous();
    const rule *rules = g.rules + first_child / 2;
    traveller<false> t(g, level - 1);
    t.step(g, rules);
    t.store(g);
    uint32_t moved = 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (t.has(i) && rules[t.place(i) / 2].limits != rule::LEAF) {
            atomicExch(owners + t.place(i) % COUNTERS, t.place(i));
            moved |= 1U << i;
        }
    __syncthreads();
    auto owns = [&](int i) { return owners[t.place(i) % COUNTERS] == t.place(i); };
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (moved >> i & 1)
            ranks[i] = owns(i) ? atomicAdd(counters + t.place(i) % COUNTERS, 1)
                               : atomicAdd(counts + t.place(i), 1);
    __syncthreads();
    for (int i = int(threadIdx.x); i < COUNTERS; i += ROUTE_THREADS)
        if (counters[i] > 0)
            counters[i] = atomicAdd(counts + owners[i], counters[i]);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (moved >> i & 1)
            g.ids_of(first_child +
                     t.place(i))[ranks[i] + (owns(i) ? counters[t.place(i) % COUNTERS] : 0)] =
                blockIdx.x * TILE + t.offset(i);
}

} // namespace

#endif

/* Moves every row down one level, and lists the rows of each new node.
 *
 * Exact sums need no stable partition. So the rows are visited in their own order, and not node by
 * node: their places and the splits' columns are read in whole lines, however deep the level. A
 * block sorts its tile by child in shared memory, and appends each child's run to that child's
 * list. Blocks start in order, so a list still ascends, tile by tile. */
#ifndef KZOO_TREE_ROUTE_CUH
#define KZOO_TREE_ROUTE_CUH

#include "growth.cuh"

namespace {

/* A thread's rows lie a warp apart, and their places side by side. */
struct traveller {
    uint32_t place[ITEMS];
    uint32_t moved; /* a bit for each row that is in the data, and was not at a leaf */

    __device__ static uint32_t offset(int item) {
        return (warp_index() * ITEMS + item) * WARP + lane_index();
    }

    __device__ static uint4 *stored(const growth &g, int half) {
        return g.places + (size_t(blockIdx.x) * 2 + half) * ROUTE_THREADS + threadIdx.x;
    }

    __device__ static int rows_left(const growth &g) {
        return int(kz_min(g.args.data.rows - int64_t(blockIdx.x) * TILE, TILE)) - int(offset(0));
    }

    __device__ traveller(const growth &g, int level) : moved(0) {
        uint4 a = level ? *stored(g, 0) : uint4{}, b = level ? *stored(g, 1) : uint4{};
        uint32_t words[] = {a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w};
#pragma unroll
        for (int i = 0; i < ITEMS; i++)
            place[i] = words[i / 2] >> 16 * (i % 2) & 0xFFFF;
    }

    __device__ void step(const growth &g, const rule *rules) {
        const uint8_t *bins = g.args.data.bins + (size_t(blockIdx.x) * TILE + offset(0));
        uint32_t bin[ITEMS], rows = uint32_t(g.args.data.rows);
        int left = rows_left(g);
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            rule r = rules[place[i]];
            place[i] += i * WARP < left ? r.limits : rule::LEAF;
            bin[i] = place[i] < rule::LEAF ? __ldg(bins + uint64_t(r.column) * rows + i * WARP) : 0;
        }
#pragma unroll
        for (int i = 0; i < ITEMS; i++) {
            moved += uint32_t(place[i] < rule::LEAF) << i;
            place[i] = 2 * (place[i] & 0xFFFF) + rule::sends_right(place[i], bin[i]);
        }
        asm volatile("" : "+r"(moved)); /* or the compiler keeps a register for each bit */
    }

    __device__ void store(const growth &g) const {
        auto two = [&](int i) { return place[i] | place[i + 1] << 16; };
        *stored(g, 0) = {two(0), two(2), two(4), two(6)};
        *stored(g, 1) = {two(8), two(10), two(12), two(14)};
    }
};

/* A thread serves a child, so this is the last level whose tiles are sorted. */
constexpr int LAST_SORTED_LEVEL = 9, COUNTERS = 2 << LAST_SORTED_LEVEL;
static_assert(ROUTE_THREADS == 1 << LAST_SORTED_LEVEL);

/* Takes the rows to `level`. A child has as many counters as there is room for, up to one a lane,
 * so that few lanes meet at one. */
__global__ void __launch_bounds__(ROUTE_THREADS, 2) tree_route(growth g, int level) {
    __shared__ uint32_t counters[COUNTERS + 1], staged[TILE], shifts[ROUTE_THREADS];
    __shared__ rule rules[ROUTE_THREADS / 2];
    int thread = int(threadIdx.x), children = 1 << level, first_child = children - 1;
    int spread = min(LAST_SORTED_LEVEL + 1 - level, 5), own = lane_index() & ((1 << spread) - 1);
    counters[2 * thread] = counters[2 * thread + 1] = 0;
    chain::await_previous();
    traveller t(g, level - 1);
    if (thread < children / 2)
        rules[thread] = g.rules[first_child / 2 + thread];
    __syncthreads();
    t.step(g, rules);
    t.store(g);
    uint32_t ranked[ITEMS]; /* a row's child, and its rank at its counter */
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        ranked[i] = (t.place[i] << 16) +
                    atomicAdd(counters + (t.place[i] << spread) + own, t.moved >> i & 1);
    uint32_t start = thread < children ? g.nodes[(first_child + thread - 1) / 2].start : 0;
    __syncthreads();

    uint32_t even = counters[2 * thread], total = 0;
    uint32_t before = running_sum<ROUTE_THREADS>(even + counters[2 * thread + 1], &total);
    counters[2 * thread] = before;
    counters[2 * thread + 1] = before + even;
    if (thread == 0)
        counters[COUNTERS] = total;
    __syncthreads();
    if (thread < children) {
        uint32_t from = counters[thread << spread], count = counters[(thread + 1) << spread] - from;
        start += (count ? atomicAdd(g.counts + first_child + thread, count) : 0) - from;
    }
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (t.moved >> i & 1)
            staged[counters[(ranked[i] >> 16 << spread) + own] + (ranked[i] & 0xFFFF)] =
                (ranked[i] & 0xFFFF0000) | traveller::offset(i);
    shifts[thread] = start;
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (uint32_t at = i * ROUTE_THREADS + thread; at < total) {
            uint32_t child = staged[at] >> 16;
            (g.lists + child % 2 * uint64_t(uint32_t(g.args.data.rows)))[shifts[child] + at] =
                blockIdx.x * TILE + (staged[at] & 0xFFFF);
        }
}

/* Deeper down a tile has only a few rows of each child, so each row finds its own position. */
__global__ void __launch_bounds__(ROUTE_THREADS, 2) tree_route_singly(growth g, int level) {
    uint32_t first_child = (1U << level) - 1;
    chain::await_previous();
    traveller t(g, level - 1);
    t.step(g, g.rules + first_child / 2);
    t.store(g);
    uint32_t ranks[ITEMS];
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        ranks[i] = t.moved >> i & 1 ? atomicAdd(g.counts + first_child + t.place[i], 1) : 0;
#pragma unroll
    for (int i = 0; i < ITEMS; i++)
        if (t.moved >> i & 1)
            const_cast<uint32_t *>(g.ids_of(first_child + t.place[i]))[ranks[i]] =
                blockIdx.x * TILE + traveller::offset(i);
}

} // namespace

#endif

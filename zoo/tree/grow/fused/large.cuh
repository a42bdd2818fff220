/* A level's jobs: the blocks share out the smaller children's rows and sum them into the pool, as
 * banked.cuh does. Then a warp takes a column of each child, subtracts if that is the larger one,
 * and scans it. */
#ifndef KZOO_TREE_LARGE_CUH
#define KZOO_TREE_LARGE_CUH

#include "growth.cuh"

namespace {

/* The root's ids, which are in no list. */
struct every_row {
    uint32_t first;

    __device__ every_row operator+(uint32_t count) const {
        return {first + count};
    }

    __device__ uint32_t operator[](ptrdiff_t i) const {
        return first + uint32_t(i);
    }
};

__device__ inline workbench bench_of(const growth &g, uint4 *table, int group) {
    return {reinterpret_cast<uint32_t *>(table),
            g.args.data.packed + size_t(group) * WARP,
            {kz_tree_row_stride(g.args.data.columns), 1},
            min(g.columns - group * WARP, WARP),
            int(g.args.data.bin_count),
            g.columns > CELLS};
}

template <typename Accumulator>
__device__ void clear(uint4 *table) {
    for (int i = int(threadIdx.x); i < Accumulator::PLANES * PLANE / 4; i += Accumulator::THREADS)
        table[i] = {};
}

/* In this plan, a segment's first word is a node and not a position. */
__device__ inline plan plan_of(const growth &g, int level) {
    return {g.builds, g.jobs(level), 1, FLUSH_COST, g.starts};
}

__device__ inline int64_t even_start(const plan &p, int slice, int slices) {
    int64_t size = kz_max(kz_divide_up(p.units(), int64_t(slices) * WARP) * WARP, FLUSH_COST);
    return kz_min(slice * size, p.units());
}

/* A block that crosses from one job to the next goes through the rows twice, out of step with the
 * others, and shares no lines with them in L2. So if the jobs are few, each gets one whole slice
 * and its share of the rest. */
__device__ inline int64_t start_within_jobs(const plan &p, int slice, int slices) {
    auto first_slice = [&](int job) {
        return job + int((slices - p.nodes) * p.starts[job] / p.units());
    };
    if (slice == slices)
        return p.units();
    int job = 0;
    for (int span = p.nodes; span > 1; span -= span / 2)
        job += first_slice(job + span / 2) <= slice ? span / 2 : 0;
    int first = first_slice(job);
    return p.starts[job] + int64_t(p.count(job)) * (slice - first) / (first_slice(job + 1) - first);
}

/* Clears the level's new slots. One block plans its jobs, and another lists its small nodes. */
__global__ void __launch_bounds__(PLAN_THREADS)
    tree_plan_level(growth g, int level, int64_t first_slot, int slices) {
    chain::await_previous();
    aligned_sums *slots = g.pool + first_slot * g.slot_size();
    plan p = plan_of(g, level);
    if (blockIdx.x == 0) {
        if (level == 0 && threadIdx.x == 0)
            *g.tally = {};
        for (int64_t job = threadIdx.x; job < p.nodes; job += PLAN_THREADS) {
            uint32_t node = level ? g.smaller_child(g.parents[job]) : 0;
            g.builds[2 * job] = node;
            g.builds[2 * job + 1] = level ? g.counts[node] : uint32_t(g.args.data.rows);
        }
        fill_starts(p);
        __syncthreads();
        for (int slice = int(threadIdx.x); slice <= slices; slice += PLAN_THREADS)
            g.slices[slice] = p.nodes > 1 && p.nodes <= slices / 4
                                  ? start_within_jobs(p, slice, slices)
                                  : even_start(p, slice, slices);
    } else if (blockIdx.x == 1) {
        for (uint32_t i = threadIdx.x; level && i < g.tally->levels[level].small_nodes;
             i += PLAN_THREADS) {
            uint32_t node = 2 * g.small_parents[i / 2] + 1 + i % 2;
            g.small_nodes[i] = {node, g.counts[node], g.ids_of(node)};
        }
    } else {
        for (int64_t i = thread_index() - 2 * PLAN_THREADS; i < p.nodes * g.slot_size();
             i += thread_count() - 2 * PLAN_THREADS)
            slots[i] = {};
    }
}

template <typename Accumulator, bool ROOT>
__global__ void __launch_bounds__(Accumulator::THREADS, MOST_THREADS / Accumulator::THREADS)
    tree_build_large(growth g, int level, int64_t first_slot) {
    uint4 *table = shared_table();
    int group = int(blockIdx.x % g.groups);
    workbench w = bench_of(g, table, group);
    chain::await_previous();
    const Accumulator accumulator(g);
    plan p = plan_of(g, level);
    int64_t at = g.slices[blockIdx.x / g.groups], end = g.slices[blockIdx.x / g.groups + 1];
    while (at < end) {
        int job = ROOT ? 0 : p.node_of(at);
        int64_t from = at - p.starts[job], to = kz_min(end - p.starts[job], p.count(job));
        at = p.starts[job + 1];
        if (from >= to)
            continue;
        w.sums = g.pool + (first_slot + job) * g.slot_size() + int64_t(group) * WARP * w.bin_count;
        tree_share share =
            tree_share_of(p.count(job), uint32_t(from), uint32_t(to), p.nodes == 1 ? 1 : g.bands);
        for (int64_t done = 0; done < share.count; done += TREE_FLUSH_ROWS) {
            clear<Accumulator>(table);
            __syncthreads();
            if constexpr (ROOT)
                add_rows<reading::VECTOR>(w, accumulator, g.args.gradients, every_row{}, share,
                                          uint32_t(done));
            else
                add_rows<reading::VECTOR>(w, accumulator, g.args.gradients, g.ids_of(p.begin(job)),
                                          share, uint32_t(done));
            __syncthreads();
            flush(w, accumulator);
            __syncthreads();
        }
    }
}

/* Scans a few columns of one of a job's children. */
__device__ inline void scan_child(const growth &g, int level, int64_t first_slot, unsigned job,
                                  bool is_larger, unsigned part) {
    int column = int(part) * SCAN_WARPS + warp_index(), bin_count = int(g.args.data.bin_count);
    uint32_t built = g.builds[2 * size_t(job)], node = !is_larger  ? built
                                                       : built % 2 ? built + 1
                                                                   : built - 1;
    tree_candidate best = no_candidate();
    if (column < g.columns) {
        aligned_sums *first = g.pool + int64_t(column) * bin_count;
        tree_sums bins[SCAN_RUN], whole[SCAN_RUN];
        load_column(first + (first_slot + job) * g.slot_size(), bin_count, bins);
        if (is_larger) {
            aligned_sums *parent = first + g.nodes[(node - 1) / 2].slot * g.slot_size();
            bool is_kept = level + 1 < g.levels && g.counts[node] >= g.large_from;
            load_column(parent, bin_count, whole);
#pragma unroll
            for (int i = 0; i < SCAN_RUN; i++) {
                bins[i] = tree_minus(whole[i], bins[i]);
                if (is_kept && i * WARP + lane_index() < bin_count)
                    parent[i * WARP + lane_index()] = {bins[i]};
            }
        }
        best = scan_column(g.judge(), bin_count, uint32_t(column), bins);
    }
    write_best_in_block<SCAN_WARPS>(best, g.candidates_of(node, level) + part);
}

/* The two children's blocks are neighbours, so that one load of the built histogram serves both. */
__global__ void __launch_bounds__(SCAN_THREADS, 6)
    tree_scan_large(growth g, int level, int64_t first_slot, unsigned parts) {
    unsigned sides = level ? 2 : 1;
    chain::await_previous();
    for (unsigned i = blockIdx.x, count = g.jobs(level) * sides * parts; i < count;
         i += gridDim.x) {
        scan_child(g, level, first_slot, i / sides / parts, i % sides, i / sides % parts);
        __syncthreads();
    }
}

} // namespace

#endif

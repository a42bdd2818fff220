/* The end of a level, and the order of the kernels. The host queues the same launches whatever the
 * tree, sized for the most work that a level can have. */
#ifndef KZOO_TREE_LEVELS_CUH
#define KZOO_TREE_LEVELS_CUH

#include "route.cuh"
#include "small.cuh"

namespace {

/* Lists the work that a split makes for the next level. Gives its job, or -1. */
__device__ inline int32_t enlist(const growth &g, int level, uint32_t node) {
    agenda *next = &g.tally->levels[level + 1];

    if (level > 0 && g.counts[node] < g.large_from) {
        g.small_parents[atomicAdd(&next->small_nodes, 2) / 2] = node;
        return -1;
    }
    uint32_t job = atomicAdd(&next->jobs, 1);
    g.parents[job] = node;
    return int32_t(job);
}

/* A warp takes a place in the level, merges its candidates, and writes its node. */
__global__ void __launch_bounds__(WARP) tree_settle(growth g, int level, int64_t first_slot) {
    uint32_t node = (1U << level) - 1 + blockIdx.x, above = (node - 1) / 2;
    chain::await_previous();
    node_state state = level ? g.nodes[above] : node_state{};
    bool exists = level == 0 || g.rules[above].limits != rule::LEAF;
    tree_candidate best = {};
    if (exists)
        best = best_of_lane(g.candidates_of(node, level),
                            state.job >= 0 ? scan_blocks(g.columns) : g.groups);
    if (!is_best_in_warp(best))
        return;
    if (g.args.depth == 0)
        best = {.whole = best.whole};
    tree_judge judge = g.judge();
    tree_write_node(&g.args, &judge, node, &best);
    bool is_split = best.gain > 0;
    if (exists)
        state.value = tree_value(&judge, best.whole, g.args.learning_rate);
    if (level > 0 && node % 2 == 0)
        state.start += g.counts[node - 1];
    if (level > 0 && is_split && node == g.smaller_child(above))
        state.slot = uint32_t(first_slot + state.job);
    state.job = is_split && level + 1 < g.levels ? enlist(g, level, node) : -1;
    g.nodes[node] = state;
    g.rules[node] = rule::of(best, g.args.data.bin_count);
    tree_sums children[] = {best.left, is_split ? tree_minus(best.whole, best.left) : tree_sums{}};
#pragma unroll
    for (uint32_t side = 0; side < 2; side++) {
        if (level + 1 < g.levels)
            g.counts[2 * node + 1 + side] = 0;
        else
            g.values[2 * blockIdx.x + side] =
                is_split ? tree_value(&judge, children[side], g.args.learning_rate) : state.value;
        if (level + 1 == g.args.depth)
            tree_write_leaf(&g.args, &judge, 2 * node + 1 + side, children[side]);
    }
}

template <typename Accumulator, int BLOCK>
struct in_blocks_of : Accumulator {
    static constexpr int THREADS = BLOCK;
    using Accumulator::Accumulator;
};

inline kz_status fused_supports(kz_type type, const kz_tree_data &data) {
    if (!is_aligned(data.packed, CELLS))
        return kz_fail(KZ_UNSUPPORTED, "needs `packed` aligned to 16 bytes");
    return fits_shared_memory(
        (type == KZ_I32 ? TABLE_BYTES<q31> : TABLE_BYTES<q16>)+SMALL_STATIC_BYTES);
}

inline int slices_of(const growth &g, const kz_context *context, int level) {
    int64_t rows = level ? g.args.data.rows / 2 : g.args.data.rows;
    return int(best_slices(rows, g.most_jobs(level), g.groups, multiprocessors(context)));
}

inline kz_status plan_level(const growth &g, const kz_context *context, int level) {
    int64_t clearing = kz_min(g.most_jobs(level) * g.slot_size() / (4 * PLAN_THREADS) + 1,
                              4 * multiprocessors(context));
    return chain::launch(tree_plan_level, {unsigned(2 + clearing), PLAN_THREADS}, context, g, level,
                         g.first_slot(level), slices_of(g, context, level));
}

template <typename Accumulator>
kz_status build_level(const growth &g, const kz_context *context, int level) {
    int64_t resident = multiprocessors(context), slices = slices_of(g, context, level);
    KZ_TRY(chain::launch(level ? tree_build_large<Accumulator, false>
                               : tree_build_large<Accumulator, true>,
                         {unsigned(g.groups * slices), MOST_THREADS, TABLE_BYTES<Accumulator>},
                         context, g, level, g.first_slot(level)));
    if (level < 2)
        return KZ_OK;
    int64_t blocks = kz_min(SMALL_BLOCKS * resident, int64_t(g.groups) << level);
    return chain::launch(tree_split_small<in_blocks_of<Accumulator, SMALL_THREADS>>,
                         {unsigned(blocks), SMALL_THREADS, TABLE_BYTES<Accumulator>}, context, g,
                         level);
}

/* Level 0 must have been planned. With no rows, the root has no split and nothing is routed. */
template <typename Accumulator>
kz_status grow_levels(const growth &g, const kz_context *context) {
    int64_t parts = scan_blocks(g.columns);
    for (int level = 0; level < g.levels; level++) {
        if (level > 0 && g.tiles() > 0) {
            KZ_TRY(chain::launch(level <= LAST_SORTED_LEVEL ? tree_route : tree_route_deep,
                                 {unsigned(g.tiles()), ROUTE_THREADS}, context, g, level));
        }
        if (level > 0)
            KZ_TRY(plan_level(g, context, level));
        KZ_TRY(build_level<Accumulator>(g, context, level));
        if (int64_t blocks =
                kz_min((level ? 2 : 1) * g.most_jobs(level) * parts, 48 * multiprocessors(context));
            blocks > 0)
            KZ_TRY(chain::launch(tree_scan_large, {unsigned(blocks), SCAN_THREADS}, context, g,
                                 level, g.first_slot(level), unsigned(parts)));
        KZ_TRY(chain::launch(tree_settle, {1U << level, WARP}, context, g, level,
                             g.first_slot(level)));
    }
    return KZ_OK;
}

} // namespace

#endif

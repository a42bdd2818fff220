/* What the kernels of the `fused` variants know of a tree while it grows, and where that lies in
 * the workspace. Nodes have the numbers that they have in the tree.
 *
 * A node is large if it has at least `large_from` rows, and the root always is. Only a large node
 * keeps its histogram, in a slot of the pool. If it is split, that makes a job: the smaller child's
 * histogram is built in a new slot, and the larger child inherits the parent's slot by subtraction.
 *
 * The children of any other node are built one by one, and never leave shared memory. For them,
 * summing the rows again costs less than storing the parent's histogram and loading it back. */
#ifndef KZOO_TREE_GROWTH_CUH
#define KZOO_TREE_GROWTH_CUH

#include "../../histogram/fixed.cuh"
#include "../../split/scan.cuh"
#include "../../workspace.h"

namespace {

/* A split as rows meet it. A leaf sends its rows left, so a row always has a node in each level. */
struct alignas(8) rule {
    uint32_t column;
    /* Bins from `low` to `high` go right. The halves hold 2^15 - low and 2^15 + high, so that one
     * multiply-add makes both comparisons. */
    uint32_t limits;

    static constexpr uint32_t LEAF = 0;

    __device__ static rule of(const tree_candidate &split, int64_t bin_count) {
        uint32_t low = split.cut / 2 + 1, high = uint32_t(bin_count) - 1 - split.cut % 2;
        return {split.column, split.gain > 0 ? (0x8000 - low) | (0x8000 + high) << 16 : LEAF};
    }

    __device__ static bool sends_right(uint32_t limits, uint32_t bin) {
        return (~(bin * 0xFFFF0001 + limits) & 0x80008000) == 0;
    }
};

struct node_state {
    uint32_t start; /* of its children's ids, in the list of each side */
    uint32_t slot;  /* of its histogram, if it is large */
    int32_t job;    /* that its split made, or -1 */
    float value;    /* its own, or that of the leaf above it */
};

struct alignas(16) small_node {
    uint32_t node, count;
    const uint32_t *ids;
};

/* A level's work, which the level before it lists. */
struct agenda {
    uint32_t jobs, small_nodes;
    uint32_t taken; /* of the small nodes' groups of columns */
};

/* All of this starts as zeros. */
struct tallies {
    agenda levels[KZ_TREE_MAX_DEPTH + 1];
    uint32_t largest[2]; /* a round's greatest magnitudes, as bits */
    uint32_t not_bad;    /* the complement of its first bad row */
};

/* A block routes a tile of rows, and a thread ITEMS of them. */
constexpr int ROUTE_THREADS = 512, ITEMS = 16, TILE = ROUTE_THREADS * ITEMS;

enum { LARGE_FROM = BANDS + 1 };
const kz_knob growth_knobs[] = {
    knobs[BANDS],
    {"large_from", 0, 0, TREE_FLUSH_ROWS, 1, "rows from which a node keeps its histogram; 0 picks"},
    {}};

struct growth {
    kz_tree_grow_args args; /* in a round, its gradients are float32, and its exponents an output */
    bool is_round;
    int columns, groups; /* that are summed; a group is 32 columns */
    uint32_t large_from, bands;
    int levels; /* that need histograms; at depth 0, the root's gives its sums */

    tallies *tally;
    uint4 *places;   /* each row's node within its level, in 16 bits, in the order of route.cuh */
    uint32_t *lists; /* [2, rows]: the ids of the level's left nodes, and of its right ones */
    uint32_t *counts;
    node_state *nodes;
    rule *rules;
    float *values;     /* for each place below the last level: that of the leaf at or above it */
    uint32_t *parents; /* of the level's jobs */
    uint32_t *builds;  /* [jobs, 2]: each one's smaller child, and its count */
    int64_t *starts;   /* of the jobs' plan */
    int64_t *slices;   /* where each block starts in that */
    uint32_t *small_parents;
    small_node *small_nodes;
    tree_candidate *candidates; /* [nodes of a level, scan_blocks(columns)] */
    aligned_sums *pool;

    growth(const kz_tree_grow_args &grow, bool round, kz_context *context)
        : args(grow), is_round(round), columns(args.depth > 0 ? int(args.data.columns) : 1),
          groups(int(kz_divide_up(columns, WARP))),
          large_from(uint32_t(context->knobs[LARGE_FROM])), bands(uint32_t(context->knobs[BANDS])),
          levels(int(kz_max(args.depth, 1))) {
        /* Past 16,384 rows subtraction pays. A block sums a small node alone, so that node must
         * also be a small part of a multiprocessor's share. */
        int64_t rows = args.data.rows, share = rows * groups / multiprocessors(context);
        if (large_from == 0)
            large_from = uint32_t(kz_min(kz_max(share / 16, 1024), 16384));
        int64_t width = INT64_C(1) << (levels - 1), jobs = kz_max(most_jobs(levels - 1), 1);
        take(context, &tally, 1);
        take(context, &places, tiles() * TILE / 8);
        take(context, &lists, 2 * rows);
        take(context, &counts, 2 * width);
        take(context, &nodes, 2 * width);
        take(context, &rules, 2 * width);
        take(context, &values, 2 * width);
        take(context, &parents, jobs);
        take(context, &builds, 2 * jobs);
        take(context, &starts, jobs + 2);
        take(context, &slices, multiprocessors(context) + 1);
        take(context, &small_parents, width / 2);
        take(context, &small_nodes, width);
        take(context, &candidates, width * scan_blocks(columns));
        take(context, &pool, first_slot(levels) * slot_size());
    }

    template <typename T>
    static void take(kz_context *context, T **part, int64_t count) {
        *part = static_cast<T *>(tree_take(context, count * int64_t(sizeof(T))));
    }

    int64_t tiles() const {
        return kz_divide_up(args.data.rows, TILE);
    }

    /* The root counts as a job of level 0, and as its smaller child. */
    int64_t most_jobs(int level) const {
        return level < 2 ? 1 : kz_min(INT64_C(1) << (level - 1), args.data.rows / large_from);
    }

    int64_t first_slot(int level) const {
        return level == 0 ? 0 : first_slot(level - 1) + most_jobs(level - 1);
    }

    __host__ __device__ int64_t slot_size() const {
        return columns * args.data.bin_count;
    }

    __device__ int jobs(int level) const {
        return level == 0 ? 1 : int(tally->levels[level].jobs);
    }

    __device__ uint32_t smaller_child(uint32_t parent) const {
        return 2 * parent + (counts[2 * parent + 2] < counts[2 * parent + 1] ? 2 : 1);
    }

    __device__ uint32_t *ids_of(uint32_t node) const {
        return lists + (node % 2 ? 0 : args.data.rows) + nodes[(node - 1) / 2].start;
    }

    __device__ int32_t exponent(int which) const {
        if (!is_round)
            return args.exponents[which];
        return tree_exponent(tally->not_bad ? 0 : tally->largest[which],
                             tree_fraction_bits(args.type));
    }

    __device__ tree_judge judge() const {
        int32_t exponents[] = {exponent(0), exponent(1)};
        return tree_judge_of(args.settings, exponents);
    }

    __device__ tree_candidate *candidates_of(uint32_t node, int level) const {
        return candidates + (node + 1 - (1U << level)) * scan_blocks(columns);
    }
};

} // namespace

#endif

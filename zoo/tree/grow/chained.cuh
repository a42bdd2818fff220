/* A tree from the primitives, each in its best variant. For each level: every node's histogram, its
 * split, and a partition of the rows. A small kernel then writes the children and their segments,
 * so that the host never needs to look. */
#ifndef KZOO_TREE_CHAINED_CUH
#define KZOO_TREE_CHAINED_CUH

#include "../device.cuh"
#include "../workspace.h"

namespace {

constexpr int CHAINED_THREADS = 256;

/* The calls for one level. */
struct chained_level {
    kz_context context;
    uint32_t *ids, *segments, *next_segments;
    kz_tree_leaf_sums_args root;
    kz_tree_histogram_args histogram;
    kz_tree_split_args split;
    kz_tree_partition_args partition;

    chained_level(const kz_tree_grow_args *args, const kz_context *whole, int64_t level)
        : context(*whole) {
        const kz_tree_data &d = args->data;
        const kz_tree &t = args->tree;
        int64_t nodes = INT64_C(1) << level, widest = kz_tree_node_count(args->depth) / 4 + 1;
        uint32_t *lists[] = {take<uint32_t>(d.rows), take<uint32_t>(d.rows)};
        uint32_t *places[] = {take<uint32_t>(4 * widest), take<uint32_t>(4 * widest)};
        auto lefts = take<uint32_t>(widest);
        auto child_sums = take<int64_t>(4 * widest);
        auto sums = take<int64_t>(2 * widest * d.columns * d.bin_count);
        ids = lists[level % 2];
        segments = places[level % 2];
        next_segments = places[1 - level % 2];
        uint32_t *columns = t.split_columns + (nodes - 1);
        uint32_t *masks = t.masks + (nodes - 1) * KZ_TREE_MASK_WORDS;
        root = {sizeof root, args->type, d.rows, 1, args->gradients, ids, segments, t.sums};
        histogram = {sizeof histogram, args->type,  KZ_TREE_BY_ROW, d.rows,
                     d.columns,        d.bin_count, nodes,          d.packed,
                     args->gradients,  ids,         segments,       sums};
        split = {sizeof split,    nodes,   d.columns, d.bin_count,           args->settings, sums,
                 args->exponents, columns, masks,     t.gains + (nodes - 1), child_sums};
        partition = {
            sizeof partition,     d.rows, d.columns, nodes, d.bins, ids, segments, columns, masks,
            lists[1 - level % 2], lefts};
    }

    template <typename T>
    T *take(int64_t count) {
        return static_cast<T *>(tree_take(&context, count * int64_t(sizeof(T))));
    }
};

inline unsigned chained_blocks(int64_t count) {
    return unsigned(count / CHAINED_THREADS + 1);
}

__global__ void tree_list_rows(int64_t rows, uint32_t *ids, uint32_t *segment) {
    if (thread_index() < rows)
        ids[thread_index()] = uint32_t(thread_index());
    if (thread_index() < 2)
        segment[thread_index()] = uint32_t(thread_index() * rows);
}

__global__ void tree_write_root(kz_tree_grow_args args) {
    tree_judge judge = tree_judge_of(args.settings, args.exponents);
    tree_write_leaf(&args, &judge, 0, {args.tree.sums[0], args.tree.sums[1]});
}

/* A thread a child, which is a leaf for now. The children of a leaf get no rows. */
__global__ void tree_write_children(kz_tree_grow_args args, kz_tree_split_args split,
                                    const uint32_t *segments, const uint32_t *lefts,
                                    uint32_t *next_segments) {
    int64_t i = thread_index(), parent = i / 2, child = 2 * split.nodes - 1 + i;
    if (parent >= split.nodes)
        return;
    bool exists = split.gains[parent] > 0, is_right = i % 2;
    tree_judge judge = tree_judge_of(args.settings, args.exponents);
    tree_sums sums = {split.child_sums[2 * i], split.child_sums[2 * i + 1]};
    tree_write_leaf(&args, &judge, child, exists ? sums : tree_sums{});
    if (exists)
        args.tree.children[child - 1] = uint32_t(child);
    if (lefts) {
        uint32_t count = is_right ? segments[2 * parent + 1] - lefts[parent] : lefts[parent];
        next_segments[2 * i] = segments[2 * parent] + (is_right ? lefts[parent] : 0);
        next_segments[2 * i + 1] = exists ? count : 0;
    }
}

/* The widest level needs the most. */
inline int64_t chained_workspace(const kz_tree_grow_args *args, const kz_context *context) {
    kz_context empty = tree_measuring(context);
    chained_level l(args, &empty, kz_max(args->depth - 1, 0));
    return kz_max(kz_max(tree_workspace_of("tree_leaf_sums", &l.root, context),
                         tree_workspace_of("tree_histogram", &l.histogram, context)),
                  kz_max(tree_workspace_of("tree_split", &l.split, context),
                         tree_workspace_of("tree_partition", &l.partition, context))) +
           tree_taken(&l.context);
}

inline kz_status grow_chained(const kz_tree_grow_args *args, const kz_context *context) {
    cudaStream_t stream = kz_stream(context);
    chained_level top(args, context, 0);
    tree_list_rows<<<chained_blocks(args->data.rows), CHAINED_THREADS, 0, stream>>>(
        args->data.rows, top.ids, top.segments);
    KZ_TRY(kz_tree_leaf_sums(&top.root, &top.context));
    tree_write_root<<<1, 1, 0, stream>>>(*args);
    for (int64_t level = 0; level < args->depth; level++) {
        chained_level l(args, context, level);
        bool is_last = level + 1 == args->depth;
        KZ_TRY(kz_tree_histogram(&l.histogram, &l.context));
        KZ_TRY(kz_tree_split(&l.split, &l.context));
        if (!is_last)
            KZ_TRY(kz_tree_partition(&l.partition, &l.context));
        tree_write_children<<<chained_blocks(2 * l.split.nodes), CHAINED_THREADS, 0, stream>>>(
            *args, l.split, l.segments, is_last ? nullptr : l.partition.left_counts,
            l.next_segments);
    }
    return kz_launched();
}

} // namespace

#endif

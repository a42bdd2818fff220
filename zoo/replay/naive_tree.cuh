/* How the naive variants keep the tree: they sum all of it again, with a launch for each level. */
#ifndef KZOO_REPLAY_NAIVE_TREE_CUH
#define KZOO_REPLAY_NAIVE_TREE_CUH

#include "naive.cuh"
#include "tree.h"

namespace {

__global__ void replay_sum_naive(const uint32_t *priorities, uint64_t *tree, int64_t capacity,
                                 int level) {
    int64_t node = thread_index();
    if (node < replay_level_size(capacity, level))
        tree[replay_level_start(capacity, level) + node] =
            replay_sum_children({priorities, tree, capacity}, level - 1, node);
}

inline void sum_tree(const uint32_t *priorities, uint64_t *tree, int64_t capacity,
                     const kz_context *context) {
    for (int level = 1; level <= replay_top_level(capacity); level++)
        launch(replay_sum_naive, replay_level_size(capacity, level), context, priorities, tree,
               capacity, level);
}

} // namespace

#endif

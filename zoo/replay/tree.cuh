/* How the tuned kernels change the sum tree. Sums are integers, so atomic additions give the same
 * tree in any order. */
#ifndef KZOO_REPLAY_TREE_CUH
#define KZOO_REPLAY_TREE_CUH

#include "../common/warp.cuh"
#include "tree.h"

namespace sums {

constexpr int HIGHEST_LEVEL = 6; /* of KZ_REPLAY_MAX_LEAVES slots */

__device__ inline uint32_t level_size(uint32_t last_slot, int level) {
    return (last_slot >> (REPLAY_FAN_BITS * level)) + 1;
}

/* A fall wraps round 2^64, and adds up right. */
__device__ inline void add(uint64_t *node, uint64_t change) {
    if (change)
        atomicAdd(reinterpret_cast<unsigned long long *>(node), change);
}

/* For a warp that has one slot and one change. Each lane takes the level of its number. */
__device__ inline void add_to_ancestors(uint64_t *tree, uint32_t last_slot, uint32_t slot,
                                        uint64_t change) {
    int level = simt::lane_index();
    uint32_t start = 0;
#pragma unroll
    for (int below = 1; below < HIGHEST_LEVEL; below++)
        start += below < level ? level_size(last_slot, below) : 0;
    if (level >= 1 && level <= HIGHEST_LEVEL && level_size(last_slot, level - 1) > REPLAY_FAN)
        add(tree + start + (slot >> (REPLAY_FAN_BITS * level)), change);
}

} // namespace sums

#endif

/* The shape of the sum tree, and one thread's walk down it. replay.h states the layout. */
#ifndef KZOO_REPLAY_TREE_H
#define KZOO_REPLAY_TREE_H

#include "draws.h"

enum { REPLAY_FAN_BITS = 5, REPLAY_FAN = 1 << REPLAY_FAN_BITS };

KZ_INLINE int64_t replay_level_size(int64_t capacity, int level) {
    return ((capacity - 1) >> (REPLAY_FAN_BITS * level)) + 1;
}

/* 0 where the priorities themselves are the last level. */
KZ_INLINE int replay_top_level(int64_t capacity) {
    int level = 0;
    while (replay_level_size(capacity, level) > REPLAY_FAN)
        level++;
    return level;
}

/* Where in `tree` a level above 0 starts. */
KZ_INLINE int64_t replay_level_start(int64_t capacity, int level) {
    int64_t start = 0;
    for (int below = 1; below < level; below++)
        start += replay_level_size(capacity, below);
    return start;
}

/* Spreads slots, consecutive ones too, evenly over 32 bits: the factor is 2^32 over the golden
 * ratio. The tuned update shares out slots by it, and the op's hardest case collides under it. */
KZ_INLINE uint32_t replay_hash(uint32_t slot) {
    return slot * 0x9E3779B1U;
}

/* Starts to fetch a line that will soon be needed. */
KZ_INLINE void replay_prefetch(const void *address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
#else
    __builtin_prefetch(address);
#endif
}

typedef struct {
    const uint32_t *priorities;
    const uint64_t *tree;
    int64_t capacity;
} replay_sums;

/* The sum of the children of `parent`, which lie on `level`. */
KZ_INLINE uint64_t replay_sum_children(replay_sums sums, int level, int64_t parent) {
    int64_t start = replay_level_start(sums.capacity, level), first = parent * REPLAY_FAN;
    int64_t end = kz_min(first + REPLAY_FAN, replay_level_size(sums.capacity, level));
    uint64_t sum = 0;
    for (int64_t node = first; node < end; node++)
        sum += level ? sums.tree[start + node] : sums.priorities[node];
    return sum;
}

KZ_INLINE uint64_t replay_total(replay_sums sums) {
    return replay_sum_children(sums, replay_top_level(sums.capacity), 0);
}

/* What an append gives its rows. A priority of 0 would keep them from ever being drawn. */
KZ_INLINE uint32_t replay_new_priority(uint32_t largest) {
    return largest ? largest : 1;
}

/* The slot that holds a point below the total. It stays in the ring whatever the tree holds. */
KZ_INLINE int64_t replay_walk(replay_sums sums, uint64_t point) {
    int64_t node = 0;
    for (int level = replay_top_level(sums.capacity); level >= 0; level--) {
        int64_t start = replay_level_start(sums.capacity, level);
        node *= REPLAY_FAN;
        int64_t last = kz_min(node + REPLAY_FAN, replay_level_size(sums.capacity, level)) - 1;
        for (; node < last; node++) {
            uint64_t weight = level ? sums.tree[start + node] : sums.priorities[node];
            if (point < weight)
                break;
            point -= weight;
        }
    }
    return node;
}

/* One whole prioritized draw, but for its row. */
KZ_INLINE void replay_draw(const kz_replay_sample_prioritized_args *args, uint64_t step,
                           uint32_t draw, uint64_t total, replay_divisor strata) {
    replay_sums sums = {args->priorities, args->tree, args->ring.capacity};
    uint64_t point = replay_point(replay_bits(args->seed, step, draw), draw, total, strata);
    int64_t slot = total ? replay_walk(sums, point) : (int64_t)KZ_REPLAY_NO_SLOT;
    args->slots[draw] = slot;
    args->probabilities[draw] = replay_probability(total ? args->priorities[slot] : 0, total);
}

#endif

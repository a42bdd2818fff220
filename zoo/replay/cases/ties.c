#include "ties.h"

#include "../draws.h"

/* ---- Uniform draws ---- */

/* X size lies `gap` from a multiple of 2^64, so a change of gap / size in X changes the slot. */
typedef struct {
    uint64_t size, gap;
} tie;

/* Euclid's algorithm, which finds the fractions p / size that are closest to X / 2^64 from each
 * side. */
static tie closest_tie(uint64_t bits, uint64_t most, bool from_above) {
    tie above = {1, bits}, below = {1, 0 - bits};
    while (above.gap > 0) {
        tie *far = above.gap > below.gap ? &above : &below, *near = far == &above ? &below : &above;
        uint64_t times = (far->gap - 1) / near->gap, room = (most - far->size) / near->size;
        times = times < room ? times : room;
        if (times == 0)
            break;
        *far = (tie){far->size + times * near->size, far->gap - times * near->gap};
    }
    return from_above ? above : below;
}

int64_t kz_replay_tied_size(uint64_t seed, uint64_t step, int64_t batch, int64_t most,
                            bool from_above) {
    tie best = {1, UINT64_MAX};
    for (int64_t i = 0; i < batch; i++) {
        tie t = closest_tie(replay_bits(seed, step, (uint32_t)i), (uint64_t)most, from_above);
        if (t.gap / t.size < best.gap / best.size)
            best = t;
    }
    return (int64_t)best.size;
}

/* ---- Prioritized draws ---- */

void kz_replay_tie_priorities(uint64_t seed, uint64_t step, int64_t batch, uint32_t *priorities,
                              int64_t size) {
    uint64_t total = 0, start = 0; /* of `slot` */
    for (int64_t slot = 0; slot < size; slot++)
        total += priorities[slot];
    /* A tie moves one boundary, which leaves the total and so the points as they are. No slot has
     * both of its ends moved, so none can overflow. */
    for (int64_t i = 0, slot = 0, untouched = 1; i < batch && total > 0; i++) {
        uint64_t point = replay_point(replay_bits(seed, step, (uint32_t)i), (uint32_t)i, total,
                                      replay_divisor_of(batch));
        while (start + priorities[slot] <= point)
            start += priorities[slot++];
        if (slot < untouched || slot + 1 == size)
            continue;
        uint32_t before = (uint32_t)(point - start), after = priorities[slot] - before - 1;
        if ((seed + (uint64_t)i) % 2) {
            priorities[slot - 1] += before;
            priorities[slot] -= before;
            start = point;
        } else {
            priorities[slot] -= after;
            priorities[slot + 1] += after;
        }
        untouched = slot + 3;
    }
}

void kz_replay_make_rarest(uint64_t seed, uint64_t step, int64_t batch, int64_t draw,
                           uint32_t *priorities, int64_t size) {
    uint64_t total = 0;
    for (int64_t slot = 0; slot < size; slot++) {
        priorities[slot] -= priorities[slot] / 2; /* any two now fit one, less the 1 that stays */
        total += priorities[slot];
    }
    if (total == 0)
        return;
    uint64_t before = replay_point(replay_bits(seed, step, (uint32_t)draw), (uint32_t)draw, total,
                                   replay_divisor_of(batch));
    int64_t slot = 0;
    while (priorities[slot] <= before)
        before -= priorities[slot++];
    uint32_t after = priorities[slot] - (uint32_t)before - 1;
    if (slot > 0) {
        priorities[slot - 1] += (uint32_t)before;
        priorities[slot] -= (uint32_t)before;
    }
    if (slot + 1 < size) {
        priorities[slot + 1] += after;
        priorities[slot] -= after;
    }
}

/* One thread's way from a draw's slot to its n-step return. replay.h states the contract. The CPU
 * variants and the kernels share this, so it is tested without a GPU. */
#ifndef KZOO_REPLAY_RETURNS_H
#define KZOO_REPLAY_RETURNS_H

#include "rows.h"

/* What either sampler's arguments say of returns. */
typedef struct {
    kz_transitions ring, rows;
    float *discounts;
    int64_t capacity, envs;
    int64_t reach; /* the most slots from a draw's first row to its last; 0 for a single step */
    float discount;
} replay_horizon;

static inline replay_horizon replay_make_horizon(const kz_replay_ring *ring,
                                                 const kz_transitions *rows, float *discounts,
                                                 int64_t steps, int64_t envs, double discount) {
    envs = kz_max(envs, 1);
    int64_t reach = kz_min(kz_max(steps, 1) - 1, (ring->capacity - 1) / envs) * envs;
    replay_horizon horizon = {ring->rows, *rows, discounts,      ring->capacity,
                              envs,       reach, (float)discount};
    return horizon;
}

#define REPLAY_HORIZON(args)                                                                       \
    replay_make_horizon(&(args)->ring, &(args)->rows, (args)->discounts, (args)->steps,            \
                        (args)->envs, (args)->discount)

typedef struct {
    int64_t last;        /* the slot of the last row taken */
    float reward, power; /* `power` is discount^k, whatever the flags */
    uint8_t terminated, truncated;
} replay_return;

/* The return of a single step. It only loads, so a GPU need not wait for it. */
KZ_INLINE replay_return replay_step(const replay_horizon *h, int64_t slot) {
    replay_return step = {slot, 0, 0, 0, 0};
    if (slot != KZ_REPLAY_NO_SLOT) {
        step.reward = h->ring.reward[slot];
        step.power = h->discount;
        step.terminated = h->ring.terminated[slot];
        step.truncated = h->ring.truncated[slot];
    }
    return step;
}

/* How many slots on from this one a draw may go: to the newest row, and within its steps. */
KZ_INLINE int64_t replay_room(const replay_horizon *h, int64_t slot, int64_t cursor,
                              int64_t filled) {
    int64_t end = slot < cursor ? cursor : cursor + h->capacity;
    return kz_min((filled < h->capacity ? kz_min(end, filled) : end) - 1 - slot, h->reach);
}

/* The rows whose loads are in flight together. Three steps are usual, and more cost registers. */
enum { REPLAY_STEPS_AT_ONCE = 3 };

/* A row's slot does not depend on the flags before it, so several rows are loaded before any is
 * looked at. Loads past the room repeat its last row. */
KZ_INLINE replay_return replay_follow(const replay_horizon *h, int64_t slot, int64_t cursor,
                                      int64_t filled) {
    replay_return sum = {slot, 0, 0, 0, 0};
    if (slot == KZ_REPLAY_NO_SLOT)
        return sum;
    int64_t room = replay_room(h, slot, cursor, filled), at = slot;
    uint32_t further = 0; /* the rows taken after the first */
    sum.power = 1;
    for (bool goes_on = true; goes_on;) {
        float reward[REPLAY_STEPS_AT_ONCE];
        uint8_t terminated[REPLAY_STEPS_AT_ONCE], truncated[REPLAY_STEPS_AT_ONCE];
        bool has_successor[REPLAY_STEPS_AT_ONCE];
        for (int i = 0; i < REPLAY_STEPS_AT_ONCE; i++) {
            reward[i] = h->ring.reward[at];
            terminated[i] = h->ring.terminated[at];
            truncated[i] = h->ring.truncated[at];
            has_successor[i] = room >= h->envs;
            int64_t stride = has_successor[i] ? h->envs : 0;
            room -= stride;
            at = replay_wrap(at + stride, h->capacity);
        }
        for (int i = 0; i < REPLAY_STEPS_AT_ONCE; i++) {
            sum.reward = goes_on ? sum.reward + sum.power * reward[i] : sum.reward;
            sum.power = goes_on ? sum.power * h->discount : sum.power;
            sum.terminated = goes_on ? terminated[i] : sum.terminated;
            sum.truncated = goes_on ? truncated[i] : sum.truncated;
            goes_on &= has_successor[i] & !(terminated[i] | truncated[i]);
            further += goes_on;
        }
    }
    sum.last = replay_wrap(slot + further * h->envs, h->capacity);
    return sum;
}

KZ_INLINE replay_return replay_return_of(const replay_horizon *h, int64_t slot, int64_t cursor,
                                         int64_t filled) {
    return h->reach > 0 ? replay_follow(h, slot, cursor, filled) : replay_step(h, slot);
}

KZ_INLINE void replay_store_return(const replay_horizon *h, int64_t draw, replay_return sum) {
    h->rows.reward[draw] = sum.reward;
    h->rows.terminated[draw] = sum.terminated;
    h->rows.truncated[draw] = sum.truncated;
    if (h->discounts)
        h->discounts[draw] = sum.terminated ? 0 : sum.power;
}

#endif

/* The replay buffer, one row and one draw at a time, in exact integers and in float64. */
#ifndef KZOO_REPLAY_REFERENCE_H
#define KZOO_REPLAY_REFERENCE_H

#include <stdint.h>

/* Both move the rows of one array. A negative slot gathers zeros. */
void kz_replay_append_reference(void *ring, int64_t capacity, int64_t cursor, const void *rows,
                                int64_t batch, int64_t row_bytes);
void kz_replay_gather_reference(const void *ring, const int64_t *slots, void *rows, int64_t batch,
                                int64_t row_bytes);

/* Draw i's random number below `limit`. */
uint64_t kz_replay_number_reference(uint64_t seed, uint64_t step, int64_t i, uint64_t limit);

uint64_t kz_replay_point_reference(int64_t i, uint64_t total, uint64_t r, int64_t batch);

/* Both give a slot of -1 where there is nothing to draw. */
void kz_replay_uniform_reference(uint64_t seed, uint64_t step, int64_t filled, int64_t batch,
                                 int64_t *slots);
void kz_replay_stratified_reference(uint64_t seed, uint64_t step, const uint32_t *priorities,
                                    int64_t capacity, int64_t batch, int64_t *slots,
                                    float *probabilities);

/* The part of a ring that decides a return. */
typedef struct {
    const float *reward;
    const uint8_t *terminated, *truncated;
    int64_t capacity, cursor, filled;
} kz_replay_episodes;

typedef struct {
    int64_t last, taken; /* the last row's slot, and the number of rows */
    double reward, discount;
    double magnitude;    /* the sum of the finite terms' magnitudes */
    double undiscounted; /* the same with no discount */
} kz_replay_outcome;

/* The n-step return from a slot. A negative one takes no rows. */
kz_replay_outcome kz_replay_return_reference(const kz_replay_episodes *ring, int64_t slot,
                                             int64_t steps, int64_t envs, double discount);

/* The importance weight of a draw, in a batch whose least priority is `least`. */
double kz_replay_weight_reference(uint32_t priority, uint32_t least, double beta);

/* Sums every node of the tree from the priorities that lie under it. */
void kz_replay_tree_reference(const uint32_t *priorities, int64_t capacity, uint64_t *tree);

#endif

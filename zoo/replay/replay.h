/* The replay buffer of off-policy reinforcement learning: a ring of transitions, and a sum tree
 * over their priorities.
 *
 * Rows. A transition is one row of each of six dense arrays. A ring has `capacity` rows and a batch
 * has `batch`; a batch of 0 does nothing. An array may pass 4 GiB, needs no alignment beyond its
 * element's, and overlaps no other.
 *
 * Accuracy. Rows are copied bit for bit and sums are integers, so every variant gives the same bits
 * and there is no error bound.
 *
 * Randomness. Draw i of a step owns the 64-bit number X = word 0 + 2^32 word 1 of Philox4x32-10,
 * with `seed` as the key and (i, 0, step mod 2^32, step / 2^32) as the counter. Its number below n
 * is floor(X n / 2^64), so the chance of any range of numbers is within 2^-64 of its share.
 *
 * The head. Where `head` is not NULL, it replaces the arguments `cursor`, `filled` and `step`, and
 * the op advances it on the device. A captured graph can then be replayed step after step. Calls
 * that share a head must not run at the same time.
 *
 * The tree. Level 0 is `priorities`, one for each slot. Node j of the next level is the sum of
 * nodes 32 j to 32 j + 31, as far as they exist, and the first level with at most 32 nodes is the
 * last. `tree` holds levels 1 and up, in that order and with no gaps. Zeros make an empty one. */
#ifndef KZOO_REPLAY_H
#define KZOO_REPLAY_H

#include <kzoo/variant.h>

KZ_BEGIN_C

#define KZ_REPLAY_MAX_WIDTH (INT64_C(1) << 28)        /* obs_size and action_size */
#define KZ_REPLAY_MAX_DRAWS ((INT64_C(1) << 31) - 1)  /* any batch but an append's */
#define KZ_REPLAY_MAX_LEAVES ((INT64_C(1) << 32) - 1) /* a tree's capacity: its total fits */

/* The slot of a draw that had nothing to draw from. Its row and its probability are zeros. */
enum { KZ_REPLAY_NO_SLOT = -1 };

typedef struct {
    void *obs, *next_obs; /* rows of `obs_size` elements of `obs_type` */
    void *action;         /* rows of `action_size` 4-byte words, float or integer */
    float *reward;
    uint8_t *terminated, *truncated;
} kz_transitions;

typedef struct {
    int64_t capacity, obs_size, action_size; /* each at least 1 */
    kz_type obs_type;                        /* KZ_F32 or KZ_U8 */
    kz_transitions rows;
} kz_replay_ring;

/* In the device's memory. Zeros make the head of an empty ring. */
typedef struct {
    int64_t cursor; /* below the capacity */
    int64_t filled; /* at most the capacity */
    uint64_t step;
    uint64_t arrivals; /* a kernel counts its blocks here; 0 between calls */
} kz_replay_head;

/* In every struct of arguments, `size` is its sizeof.
 *
 * Row i goes to slot (cursor + i) mod capacity, and every other slot stays as it was. Where the
 * batch is larger than the ring, the last rows win. A head's cursor moves on by `batch`, and its
 * `filled` grows by as much, up to the capacity. */
typedef struct {
    size_t size;
    kz_replay_ring ring;
    int64_t batch;
    kz_transitions rows; /* only read */
    int64_t cursor;
    kz_replay_head *head;
} kz_replay_append_args;

/* Draw i's slot is its number below `filled`, which is at least 1 unless it comes from a head. A
 * head's step grows by 1. */
typedef struct {
    size_t size;
    kz_replay_ring ring; /* only read */
    int64_t batch;
    kz_transitions rows;
    int64_t *slots;
    int64_t filled;
    uint64_t seed, step;
    kz_replay_head *head;
} kz_replay_sample_args;

/* Sets priorities[slots[i]] to updates[i], and keeps the tree their sum. Where a slot appears
 * twice, the last entry wins. A slot outside the ring is refused on the CPU. A GPU call cannot look
 * without waiting for the device, so its kernels pass over such an entry. */
typedef struct {
    size_t size;
    int64_t capacity, batch;
    const int64_t *slots;
    const uint32_t *updates;
    uint32_t *priorities;
    uint64_t *tree;
} kz_replay_prioritize_args;

/* With r its number below the total of the priorities, draw i takes the point
 * floor((i total + r) / batch), and the first slot whose inclusive prefix sum exceeds that. So a
 * slot of priority 0 is never drawn, and a total of 0 gives KZ_REPLAY_NO_SLOT. A probability is
 * priority / total, divided in float64 and rounded to float32. A head's step grows by 1. */
typedef struct {
    size_t size;
    kz_replay_ring ring; /* only read */
    int64_t batch;
    kz_transitions rows;
    int64_t *slots;
    float *probabilities;
    const uint32_t *priorities;
    const uint64_t *tree;
    uint64_t seed, step;
    kz_replay_head *head;
} kz_replay_sample_prioritized_args;

/* The nodes of `tree`: about capacity / 31, and none up to a capacity of 32. */
int64_t kz_replay_tree_nodes(int64_t capacity);

/* Run the best variant for the context's device. None needs a workspace. */
kz_status kz_replay_append(const kz_replay_append_args *args, const kz_context *context);
kz_status kz_replay_sample(const kz_replay_sample_args *args, const kz_context *context);
kz_status kz_replay_prioritize(const kz_replay_prioritize_args *args, const kz_context *context);
kz_status kz_replay_sample_prioritized(const kz_replay_sample_prioritized_args *args,
                                       const kz_context *context);

KZ_END_C
#endif

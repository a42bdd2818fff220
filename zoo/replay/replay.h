/* The replay buffer of off-policy reinforcement learning: a ring of transitions, and a sum tree
 * over their priorities.
 *
 * Rows. A transition is one row of each of six dense arrays. A ring has `capacity` rows and a batch
 * has `batch`; a batch of 0 does nothing. An array may pass 4 GiB, needs no alignment beyond its
 * element's, and overlaps no other.
 *
 * Accuracy. Rows are copied bit for bit and the tree's sums are integers, so every variant gives
 * the same bits. Only returns and weights are rounded, as their paragraphs say; u is 2^-24.
 *
 * Randomness. Draw i of a step owns the 64-bit number X = word 0 + 2^32 word 1 of Philox4x32-10,
 * with `seed` as the key and (i, 0, step mod 2^32, step / 2^32) as the counter. Its number below n
 * is floor(X n / 2^64), so the chance of any range of numbers is within 2^-64 of its share.
 *
 * The head. Where `head` is not NULL, it replaces the arguments `cursor`, `filled` and `step`, and
 * the op advances it on the device. A captured graph can then be replayed step after step. Calls
 * that share a head must not run at the same time. A head whose cursor or size lies outside the
 * ring is refused on the CPU. A GPU call cannot look without waiting for the device, so there an
 * append changes nothing, and a sampler draws KZ_REPLAY_NO_SLOT.
 *
 * Returns. Each append is taken to hold one row from each of `envs` environments, so a row's
 * successor lies `envs` slots on, round the ring. A draw starts at its slot, and takes up to
 * `steps` rows in all. It stops after a row in which either flag is not 0, and after one whose
 * successor has yet to be written, because it lies at or past the cursor, or past the filled slots.
 * With k rows taken, the draw gives
 *
 *     obs, action                      of the first row,
 *     next_obs, terminated, truncated  of the last row,
 *     reward                           the sum over j < k of discount^j times row j's reward,
 *     discounts                        discount^k, or 0 if the last row is terminated,
 *
 * so the target of learning is reward + discounts * V(next_obs). No other row affects it, even one
 * that holds a NaN. With `steps` of 1 the reward is copied bit for bit. Otherwise a term carries
 * the rounding of `discount` to float32 j times, j products and fewer than k sums, in any order. So
 * the reward is within (3 k + 4) u of the sum of its terms' magnitudes, which leaves room for a
 * power from powf, and `discounts` within as much of itself. What is subnormal may be flushed to 0.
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

#define KZ_REPLAY_MAX_STEPS (INT64_C(1) << 16)

/* The slot of a draw that had nothing to draw from. All of its other outputs are zeros. */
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
 * `filled` grows by as much, up to the capacity.
 *
 * Where `priorities` is not NULL, each slot that is written gets the priority *largest, or 1 if
 * that is 0, and the tree stays their sum. kz_replay_prioritize keeps *largest up to date. */
typedef struct {
    size_t size;
    kz_replay_ring ring;
    int64_t batch;
    kz_transitions rows; /* only read */
    int64_t cursor;
    kz_replay_head *head;
    uint32_t *priorities;
    uint64_t *tree;
    const uint32_t *largest; /* one word, in the device's memory */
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
    int64_t steps, envs; /* 0 stands for 1 */
    double discount;     /* from 0 to 1 */
    float *discounts;    /* may be NULL if there is one step */
    int64_t cursor;      /* where the next append starts; one step does not need it */
} kz_replay_sample_args;

/* Sets priorities[slots[i]] to updates[i], and keeps the tree their sum. Where a slot appears
 * twice, the last entry wins. A slot outside the ring is refused on the CPU. A GPU call cannot look
 * without waiting for the device, so its kernels pass over such an entry.
 *
 * Where `largest` is not NULL, it is raised to the largest update, if that is more. An entry counts
 * even if a later one wins its slot, but not if it is passed over. */
typedef struct {
    size_t size;
    int64_t capacity, batch;
    const int64_t *slots;
    const uint32_t *updates;
    uint32_t *priorities;
    uint64_t *tree;
    uint32_t *largest; /* one word, in the device's memory */
} kz_replay_prioritize_args;

/* With r its number below the total of the priorities, draw i takes the point
 * floor((i total + r) / batch), and the first slot whose inclusive prefix sum exceeds that. So a
 * slot of priority 0 is never drawn, and a total of 0 gives KZ_REPLAY_NO_SLOT. A probability is
 * priority / total, divided in float64 and rounded to float32. A head's step grows by 1. With
 * several steps, `filled` is at least 1 unless it comes from a head.
 *
 * Where `weights` is not NULL, a draw of probability P gets the importance weight (N P)^-beta,
 * divided by the batch's largest. That is (Q / P)^beta for the batch's least probability Q,
 * whatever N is. Either power may come from a float32 logarithm and exponential, and then errs by
 * up to (8 + 4 beta |ln P|) u. So a weight is within (17 + 4 beta |ln P Q|) u of itself. */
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
    int64_t steps, envs;    /* 0 stands for 1 */
    double discount;        /* from 0 to 1 */
    float *discounts;       /* may be NULL if there is one step */
    int64_t cursor, filled; /* as the last append left them; one step needs neither */
    double beta;            /* from 0 to 1 */
    float *weights;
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

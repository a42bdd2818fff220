/* What the descriptors of the two samplers share: the axes of a draw and of its return, a ring of
 * episodes, and what a draw should give. */
#ifndef KZOO_REPLAY_CASES_SAMPLES_H
#define KZOO_REPLAY_CASES_SAMPLES_H

#include "../cases.h"

/* clang-format off */
#define REPLAY_SAMPLE_AXES                                                                         \
    REPLAY_ROW_AXES,                                                                               \
    {"step", "0", "with the seed, it fixes the draws", .max = KZ_MAX_SIZE, .steers = "head"},      \
    {"steps", "1", "the most rows in a return", .min = 1, .max = KZ_REPLAY_MAX_STEPS, .optional = true},             \
    {"envs", "1", "slots from a row to its successor", .min = 1, .max = KZ_MAX_SIZE},              \
    {"discount", "0.99", "of each further step", .max = 1, .kind = KZ_REAL},                       \
    {"cursor", "auto", "the slot after the newest row; auto is size, or half of a full ring",      \
     .max = KZ_MAX_SIZE, .may_be_auto = true, .steers = "head"},                                   \
    {"episode", "100", "an episode's mean rows, with several steps; 0 never ends",                 \
     .max = 1 << 30, .steers = "ring_terminated ring_truncated"}

#define REPLAY_SAMPLE_EDGES                                                                        \
    /* A step that carries out of 32 bits as a head advances it, and one with all its bits. */     \
    "capacity=1000 batch=33 head=host,device step=4294967295,4503599627370495",                    \
    /* Returns that meet the cursor, at each end of the ring and with the ring's end between. */   \
    "capacity=23 batch=200 steps=3 envs=1,4 cursor=0,1,22 episode=0 head=host,device",             \
    /* A ring that is not full, whose other slots hold NaNs, and whose cursor may lie anywhere. */ \
    "capacity=40 size=1,30 batch=200 steps=4 envs=3 cursor=auto,0,35 episode=0 head=host,device",  \
    "capacity=10 size=0 batch=0,33 steps=3 head=device",                                           \
    /* Episodes that end at every step, and steps around those that are loaded together. */        \
    "capacity=300 batch=257 steps=2,4,5,9 envs=7 episode=1,4",                                     \
    "capacity=300 batch=100 steps=3 discount=0,1e-30,0.5,1 episode=5",                             \
    /* More steps or environments than the ring has rows, and a successor past 16 bits. */         \
    "capacity=700 batch=33 steps=300,65536 episode=0 discount=0.999",                              \
    "capacity=20 batch=100 steps=3 envs=19..21,4294967297 episode=0",                              \
    "capacity=140000 batch=300 steps=3 envs=65537 obs_size=1 action_size=1",                       \
    /* Returns that take the most steps there are. */                                              \
    "capacity=300000 batch=7 steps=65536 episode=0 discount=0.9999 obs_size=1 action_size=1",      \
    /* Each width of word, wide rows, and many draws at a head. */                                 \
    "capacity=50 batch=37 steps=3 envs=2 episode=4 obs_size=1,16,235,2051 obs_type=f32,u8",        \
    "capacity=300 batch=40001 steps=3 envs=8 episode=9 obs_size=3,4 obs_type=f32,u8 head=device"
/* clang-format on */

/* Three steps in thousands of environments, as agents take them. */
#define THREE_STEPS " steps=3 envs=4096"

int64_t kz_replay_sample_cursor(const kz_case *c);
kz_status kz_replay_validate_sample(const kz_case *c);

/* Adds the ring, the batch and the head, and `discounts` if there are several steps. */
void kz_replay_add_sample(const kz_case *c, kz_layout *layout);

/* What the steps after the first add to the cost of draws from `slots` different slots. */
kz_cost kz_replay_steps_cost(const kz_case *c, int64_t slots);

/* A row that is not taken must have no effect, so the probes of a return have NaNs among their
 * rewards. This says whether a case wants this probe for that alone. */
bool kz_replay_probes_rewards(const kz_case *c);

void kz_replay_generate_sample(const kz_case *c, const kz_buffers *inputs);

/* The head, or the axes that stand for it. */
kz_replay_head kz_replay_position(const kz_case *c, const kz_buffers *inputs);

/* The same as arguments. With a head they are 0, so a variant that reads them is wrong. */
kz_replay_head kz_replay_bind_position(const kz_case *c);

/* Fills in what the `slots` in `want` lead to, and moves the head on by a step. */
kz_status kz_replay_expect_sampled(const kz_case *c, const kz_buffers *inputs,
                                   const kz_buffers *want);

#endif

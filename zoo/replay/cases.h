/* What the four ops' descriptors share: the ring's axes, its buffers, and the head. */
#ifndef KZOO_REPLAY_CASES_H
#define KZOO_REPLAY_CASES_H

#include "replay.h"

#include <kzoo/op.h>

extern const char *const kz_replay_obs_types[], *const kz_replay_heads[];

/* clang-format off */
#define REPLAY_SIZE_AXES(most_slots, most_rows)                                                    \
    {"capacity", "1e6", "slots in the ring", .min = 1, .max = (most_slots)},                       \
    {"batch", "256", "rows a call", .max = (most_rows)},                                           \
    {"size", "auto", "slots that are filled; auto is all",                                         \
     .max = (most_slots), .may_be_auto = true, .steers = "head priorities slots"}

#define REPLAY_ROW_AXES                                                                            \
    {"obs_size", "17", "elements an observation", .min = 1, .max = KZ_REPLAY_MAX_WIDTH},           \
    {"action_size", "6", "4-byte words an action", .min = 1, .max = KZ_REPLAY_MAX_WIDTH},          \
    {"obs_type", "f32", "u8 is for pixels", .kind = KZ_CHOICE, .choices = kz_replay_obs_types},    \
    {"head", "host", "device: the op reads and advances the cursor, size and step there",          \
     .kind = KZ_CHOICE, .choices = kz_replay_heads}

/* clang-format on */

/* Real shapes, for the suites. 17/6 is the default. */
#define HOPPER " obs_size=11 action_size=3"
#define ANT " obs_size=105 action_size=8"
#define HUMANOID " obs_size=348 action_size=17"
#define LEGGED " obs_size=235 action_size=12"
#define PIXELS " obs_size=28224 action_size=1 obs_type=u8"
#define ATARI " capacity=64k" PIXELS
/* Each of its observation arrays passes 4 GiB. */
#define HUGE_RING " capacity=160000" PIXELS

int64_t kz_replay_case_size(const kz_case *c);
kz_status kz_replay_validate_size(const kz_case *c);

/* The bytes of one transition, in all six arrays. */
int64_t kz_replay_transition_bytes(const kz_case *c);

/* How many different slots there are among `draws` uniform ones from `slots`, erring low. Repeats
 * that are under 1 in 32 are neglected. */
int64_t kz_replay_distinct_slots(int64_t draws, int64_t slots);

/* Adds the ring's arrays, the batch's, and the head if it is on the device. `reward` is how
 * the batch's is judged. */
void kz_replay_add_rows(const kz_case *c, kz_layout *layout, kz_access ring, kz_access batch,
                        kz_check reward);

/* Fills those of the arrays that are inputs with random bits, and sets the head. */
void kz_replay_generate_rows(const kz_case *c, const kz_buffers *inputs, int64_t cursor,
                             uint64_t step);

kz_status kz_replay_admit_head(const kz_case *c, const kz_buffers *inputs);

kz_replay_ring kz_replay_bind_ring(const kz_case *c, const kz_buffers *buffers);
kz_transitions kz_replay_bind_batch(const kz_buffers *buffers);

/* The reference's parts that go array by array. The second gathers one array, which has the
 * batch's name, from these slots. */
void kz_replay_expect_appended(const kz_buffers *inputs, const kz_buffers *want, int64_t cursor);
void kz_replay_expect_gathered(const kz_buffers *inputs, const kz_buffers *want, const char *name,
                               const int64_t *slots);

#endif

/* What the descriptors of the ops on the sum tree share: its axes, its buffers and their inputs. */
#ifndef KZOO_REPLAY_CASES_PRIORITIES_H
#define KZOO_REPLAY_CASES_PRIORITIES_H

#include "../cases.h"

/* The choices of the axis `values`. */
enum { TYPICAL, SPARSE, LARGEST, ZERO, TIES };
extern const char *const kz_replay_value_kinds[];

/* clang-format off */
#define REPLAY_VALUES_AXIS                                                                         \
    {"values", "typical", "the priorities; sparse: mostly 0; ties: draws fall on slots' ends",     \
     .kind = KZ_CHOICE, .choices = kz_replay_value_kinds, .steers = "priorities updates largest"}
/* clang-format on */

#define REPLAY_TREE_AXES                                                                           \
    REPLAY_SIZE_AXES(KZ_REPLAY_MAX_LEAVES, KZ_REPLAY_MAX_DRAWS), REPLAY_VALUES_AXIS

/* The suite for a CPU. */
extern const char *const kz_replay_tree_cpu[];

/* Adds `priorities` and `tree`. */
void kz_replay_add_tree(const kz_case *c, kz_layout *layout, kz_access access);

/* The bytes of the nodes on the paths to `slots` different slots. Scattered ones have a node each
 * on every level that has enough, and adjacent ones share theirs. */
int64_t kz_replay_path_bytes(const kz_case *c, int64_t slots, bool adjacent);
int64_t kz_replay_tree_bytes(const kz_case *c);

/* Gives the first `filled` elements of a buffer priorities, and the others 0. */
void kz_replay_fill_priorities(const kz_case *c, const kz_buffers *inputs, const char *name,
                               int64_t filled);

/* Makes `tree` the sum of `priorities`, unless the user supplied it. */
void kz_replay_sum_tree(const kz_case *c, const kz_buffers *inputs);

/* Refuses a tree that is not the sum of its priorities, since variants may differ on one. */
kz_status kz_replay_admit_tree(const kz_case *c, const kz_buffers *inputs);

#endif

/* The replay buffer for programs that link libkzoo: check the arguments, then dispatch. */
#include "checks.h"
#include "rows.h"
#include "tree.h"

#include <string.h>

int64_t kz_replay_tree_nodes(int64_t capacity) {
    return capacity < 1 ? 0 : replay_level_start(capacity, replay_top_level(capacity) + 1);
}

static kz_status check_pointer(const char *owner, const char *name, const void *data,
                               int64_t alignment) {
    kz_status status = kz_check_pointer(name, data, alignment);
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%s%s", owner, kz_message());
}

static kz_status check_rows(const kz_replay_ring *ring, const kz_transitions *rows, int64_t batch,
                            int64_t most_rows) {
    static const char *const names[] = {"obs",    "next_obs",   "action",
                                        "reward", "terminated", "truncated"};
    if (ring->obs_type != KZ_F32 && ring->obs_type != KZ_U8)
        return kz_fail(KZ_BAD_INPUT, "obs_type must be f32 or u8");
    KZ_TRY(kz_check_range("obs_size", ring->obs_size, 1, KZ_REPLAY_MAX_WIDTH));
    KZ_TRY(kz_check_range("action_size", ring->action_size, 1, KZ_REPLAY_MAX_WIDTH));
    /* Twice the bytes of any array must fit 64 bits. */
    int64_t fitting = INT64_MAX / 8 / kz_max(ring->obs_size, ring->action_size);
    KZ_TRY(kz_check_range("capacity", ring->capacity, 1, fitting));
    KZ_TRY(kz_check_range("batch", batch, 0, kz_min(most_rows, fitting)));
    replay_arrays arrays = replay_arrays_of(ring, rows);
    int64_t obs = kz_type_size(ring->obs_type), alignments[] = {obs, obs, 4, 4, 1, 1};
    for (int a = 0; a < REPLAY_ARRAYS && batch > 0; a++) {
        KZ_TRY(check_pointer("the ring's ", names[a], arrays.at[a].ring, alignments[a]));
        KZ_TRY(check_pointer("the batch's ", names[a], arrays.at[a].batch, alignments[a]));
    }
    return KZ_OK;
}

static kz_status check_head(const kz_replay_head *head, int64_t capacity,
                            const kz_context *context) {
    if (!head)
        return KZ_OK;
    KZ_TRY(kz_check_pointer("head", head, sizeof head->cursor));
    return kz_is_on_host(context) ? replay_check_head(head, capacity) : KZ_OK;
}

static kz_status check_tree(int64_t capacity, const uint32_t *priorities, const uint64_t *tree) {
    KZ_TRY(kz_check_range("capacity", capacity, 1, KZ_REPLAY_MAX_LEAVES));
    KZ_TRY(kz_check_pointer("priorities", priorities, sizeof *priorities));
    return capacity > REPLAY_FAN ? kz_check_pointer("tree", tree, sizeof *tree) : KZ_OK;
}

static kz_status check_fraction(const char *name, double value) {
    if (value >= 0 && value <= 1)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s is %g, and must be from 0 to 1", name, value);
}

static kz_status check_steps(int64_t steps, int64_t envs, double discount, const float *discounts,
                             int64_t batch) {
    KZ_TRY(kz_check_range("steps", steps, 0, KZ_REPLAY_MAX_STEPS));
    KZ_TRY(kz_check_range("envs", envs, 0, INT64_MAX));
    KZ_TRY(check_fraction("discount", discount));
    return steps > 1 || discounts ? kz_check_buffer("discounts", discounts, KZ_F32, batch) : KZ_OK;
}

/* The caller's struct may end before ours does. The fields that it lacks stay 0. */
static void read_args(void *ours, size_t our_size, const void *theirs, size_t their_size) {
    memcpy(ours, theirs, their_size < our_size ? their_size : our_size);
}

kz_status kz_replay_append(const kz_replay_append_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_append_args, head));
    kz_replay_append_args a = {0};
    read_args(&a, sizeof a, args, args->size);
    KZ_TRY(check_rows(&a.ring, &a.rows, a.batch, INT64_MAX));
    KZ_TRY(check_head(a.head, a.ring.capacity, context));
    if (!a.head)
        KZ_TRY(kz_check_range("cursor", a.cursor, 0, a.ring.capacity - 1));
    if (a.priorities || a.tree || a.largest) {
        KZ_TRY(check_tree(a.ring.capacity, a.priorities, a.tree));
        KZ_TRY(kz_check_pointer("largest", a.largest, sizeof *a.largest));
    }
    return kz_dispatch("replay_append", args, context);
}

kz_status kz_replay_sample(const kz_replay_sample_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_sample_args, head));
    kz_replay_sample_args a = {0};
    read_args(&a, sizeof a, args, args->size);
    KZ_TRY(check_rows(&a.ring, &a.rows, a.batch, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(check_head(a.head, a.ring.capacity, context));
    if (!a.head) {
        KZ_TRY(kz_check_range("filled", a.filled, 1, a.ring.capacity));
        KZ_TRY(kz_check_range("cursor", a.cursor, 0, a.ring.capacity - 1));
    }
    KZ_TRY(kz_check_buffer("slots", a.slots, KZ_I64, a.batch));
    KZ_TRY(check_steps(a.steps, a.envs, a.discount, a.discounts, a.batch));
    return kz_dispatch("replay_sample", args, context);
}

kz_status kz_replay_prioritize(const kz_replay_prioritize_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_prioritize_args, tree));
    kz_replay_prioritize_args a = {0};
    read_args(&a, sizeof a, args, args->size);
    KZ_TRY(check_tree(a.capacity, a.priorities, a.tree));
    KZ_TRY(kz_check_range("batch", a.batch, 0, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(kz_check_buffer("slots", a.slots, KZ_I64, a.batch));
    KZ_TRY(kz_check_buffer("updates", a.updates, KZ_U32, a.batch));
    if (a.largest)
        KZ_TRY(kz_check_pointer("largest", a.largest, sizeof *a.largest));
    if (kz_is_on_host(context))
        KZ_TRY(replay_check_slots(a.slots, a.batch, a.capacity));
    return kz_dispatch("replay_prioritize", args, context);
}

kz_status kz_replay_sample_prioritized(const kz_replay_sample_prioritized_args *args,
                                       const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_sample_prioritized_args, head));
    kz_replay_sample_prioritized_args a = {0};
    read_args(&a, sizeof a, args, args->size);
    KZ_TRY(check_rows(&a.ring, &a.rows, a.batch, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(check_tree(a.ring.capacity, a.priorities, a.tree));
    KZ_TRY(check_head(a.head, a.ring.capacity, context));
    if (!a.head) {
        /* A `filled` that was left out would quietly end every return at its first row. */
        KZ_TRY(kz_check_range("filled", a.filled, a.steps > 1 ? 1 : 0, a.ring.capacity));
        KZ_TRY(kz_check_range("cursor", a.cursor, 0, a.ring.capacity - 1));
    }
    KZ_TRY(kz_check_buffer("slots", a.slots, KZ_I64, a.batch));
    KZ_TRY(kz_check_buffer("probabilities", a.probabilities, KZ_F32, a.batch));
    KZ_TRY(check_steps(a.steps, a.envs, a.discount, a.discounts, a.batch));
    KZ_TRY(check_fraction("beta", a.beta));
    if (a.beta > 0 || a.weights)
        KZ_TRY(kz_check_buffer("weights", a.weights, KZ_F32, a.batch));
    return kz_dispatch("replay_sample_prioritized", args, context);
}

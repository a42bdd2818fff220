/* The replay buffer for programs that link libkzoo: check the arguments, then dispatch. */
#include "checks.h"
#include "rows.h"
#include "tree.h"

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

kz_status kz_replay_append(const kz_replay_append_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_append_args, head));
    KZ_TRY(check_rows(&args->ring, &args->rows, args->batch, INT64_MAX));
    KZ_TRY(check_head(args->head, args->ring.capacity, context));
    if (!args->head)
        KZ_TRY(kz_check_range("cursor", args->cursor, 0, args->ring.capacity - 1));
    return kz_dispatch("replay_append", args, context);
}

kz_status kz_replay_sample(const kz_replay_sample_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_sample_args, head));
    KZ_TRY(check_rows(&args->ring, &args->rows, args->batch, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(check_head(args->head, args->ring.capacity, context));
    if (!args->head)
        KZ_TRY(kz_check_range("filled", args->filled, 1, args->ring.capacity));
    KZ_TRY(kz_check_buffer("slots", args->slots, KZ_I64, args->batch));
    return kz_dispatch("replay_sample", args, context);
}

kz_status kz_replay_prioritize(const kz_replay_prioritize_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_prioritize_args, tree));
    KZ_TRY(check_tree(args->capacity, args->priorities, args->tree));
    KZ_TRY(kz_check_range("batch", args->batch, 0, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(kz_check_buffer("slots", args->slots, KZ_I64, args->batch));
    KZ_TRY(kz_check_buffer("updates", args->updates, KZ_U32, args->batch));
    if (kz_is_on_host(context))
        KZ_TRY(replay_check_slots(args->slots, args->batch, args->capacity));
    return kz_dispatch("replay_prioritize", args, context);
}

kz_status kz_replay_sample_prioritized(const kz_replay_sample_prioritized_args *args,
                                       const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_replay_sample_prioritized_args, head));
    KZ_TRY(check_rows(&args->ring, &args->rows, args->batch, KZ_REPLAY_MAX_DRAWS));
    KZ_TRY(check_tree(args->ring.capacity, args->priorities, args->tree));
    KZ_TRY(check_head(args->head, args->ring.capacity, context));
    KZ_TRY(kz_check_buffer("slots", args->slots, KZ_I64, args->batch));
    KZ_TRY(kz_check_buffer("probabilities", args->probabilities, KZ_F32, args->batch));
    return kz_dispatch("replay_sample_prioritized", args, context);
}

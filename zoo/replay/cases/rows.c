/* The ring's and the batch's six arrays, and the head, as the descriptors handle them. */
#include "../cases.h"

#include "../checks.h"

#include <replay_reference.h>
#include <string.h>

const char *const kz_replay_obs_types[] = {"f32", "u8", NULL};
const char *const kz_replay_heads[] = {"host", "device", NULL};

static const struct {
    const char *ring, *batch;
    const char *width; /* the axis that gives it, or NULL for one element a row */
    kz_type type;
    bool is_obs;
} arrays[] = {{"ring_obs", "obs", "obs_size", .is_obs = true},
              {"ring_next_obs", "next_obs", "obs_size", .is_obs = true},
              {"ring_action", "action", "action_size", KZ_U32},
              {"ring_reward", "reward", NULL, KZ_F32},
              {"ring_terminated", "terminated", NULL, KZ_U8},
              {"ring_truncated", "truncated", NULL, KZ_U8}};

static kz_type obs_type(const kz_case *c) {
    return kz_is(c, "obs_type", "u8") ? KZ_U8 : KZ_F32;
}

static kz_type type_of(const kz_case *c, int a) {
    return arrays[a].is_obs ? obs_type(c) : arrays[a].type;
}

int64_t kz_replay_case_size(const kz_case *c) {
    return kz_integer(c, kz_integer(c, "size") == KZ_AUTO ? "capacity" : "size");
}

kz_status kz_replay_validate_size(const kz_case *c) {
    if (kz_replay_case_size(c) <= kz_integer(c, "capacity"))
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "size is %" PRId64 ", above the capacity of %" PRId64,
                   kz_replay_case_size(c), kz_integer(c, "capacity"));
}

int64_t kz_replay_transition_bytes(const kz_case *c) {
    int64_t bytes = 0;
    for (int a = 0; a < KZ_COUNT(arrays); a++)
        bytes +=
            kz_type_size(type_of(c, a)) * (arrays[a].width ? kz_integer(c, arrays[a].width) : 1);
    return bytes;
}

int64_t kz_replay_distinct_slots(int64_t draws, int64_t slots) {
    if (draws <= 1 || slots <= 1 || (slots >= 1024 && draws <= slots / 16))
        return kz_min(draws, slots);
    /* This is below the mean, slots (1 - e^(-draws / slots)). */
    return (int64_t)((double)draws * (double)slots / (double)(draws + slots));
}

static kz_view view_of(const kz_case *c, int a, const char *name, const char *rows,
                       kz_access access) {
    kz_view view = {name, type_of(c, a), KZ_SHAPE(kz_integer(c, rows)), access,
                    .opaque = arrays[a].type == KZ_U32};
    if (arrays[a].width)
        view.shape.extent[view.shape.rank++] = kz_integer(c, arrays[a].width);
    return view;
}

void kz_replay_add_rows(const kz_case *c, kz_layout *layout, kz_access ring, kz_access batch,
                        kz_check reward) {
    for (int a = 0; a < KZ_COUNT(arrays); a++)
        kz_add_view(layout, view_of(c, a, arrays[a].ring, "capacity", ring));
    for (int a = 0; a < KZ_COUNT(arrays); a++) {
        kz_view view = view_of(c, a, arrays[a].batch, "batch", batch);
        view.check = strcmp(view.name, "reward") == 0 ? reward : KZ_EXACT;
        kz_add_view(layout, view);
    }
    int64_t words = sizeof(kz_replay_head) / sizeof(int64_t);
    if (kz_is(c, "head", "device"))
        kz_add_view(layout, (kz_view){"head", KZ_I64, KZ_SHAPE(words), KZ_IN_OUT});
}

/* As floats, random bits are NaNs with payloads and subnormals once in 256 each. Flags take any
 * byte, so that a wrong one is seldom right by chance. */
void kz_replay_generate_rows(const kz_case *c, const kz_buffers *inputs, int64_t cursor,
                             uint64_t step) {
    for (int a = 0; a < KZ_COUNT(arrays); a++) {
        kz_fill_bits(inputs, arrays[a].ring, c->seed);
        if (kz_view_of(inputs, arrays[a].batch)->access & KZ_IN)
            kz_fill_bits(inputs, arrays[a].batch, c->seed);
    }
    kz_replay_head *head = kz_data(inputs, "head");
    if (head)
        *head = (kz_replay_head){cursor, kz_replay_case_size(c), step};
}

kz_status kz_replay_admit_head(const kz_case *c, const kz_buffers *inputs) {
    const kz_replay_head *head = kz_data(inputs, "head");
    return head ? replay_check_head(head, kz_integer(c, "capacity")) : KZ_OK;
}

static kz_transitions bind_rows(const kz_buffers *buffers, bool of_ring) {
    void *data[KZ_COUNT(arrays)];
    for (int a = 0; a < KZ_COUNT(arrays); a++)
        data[a] = kz_data(buffers, of_ring ? arrays[a].ring : arrays[a].batch);
    return (kz_transitions){data[0], data[1], data[2], data[3], data[4], data[5]};
}

kz_replay_ring kz_replay_bind_ring(const kz_case *c, const kz_buffers *buffers) {
    return (kz_replay_ring){kz_integer(c, "capacity"), kz_integer(c, "obs_size"),
                            kz_integer(c, "action_size"), obs_type(c), bind_rows(buffers, true)};
}

kz_transitions kz_replay_bind_batch(const kz_buffers *buffers) {
    return bind_rows(buffers, false);
}

static int64_t row_bytes(const kz_view *ring) {
    return ring->count / ring->shape.extent[0] * kz_type_size(ring->type);
}

void kz_replay_expect_appended(const kz_buffers *inputs, const kz_buffers *want, int64_t cursor) {
    int64_t batch = kz_view_of(inputs, "reward")->count;
    for (int a = 0; a < KZ_COUNT(arrays); a++) {
        const kz_view *ring = kz_view_of(inputs, arrays[a].ring);
        kz_replay_append_reference(kz_data(want, ring->name), ring->shape.extent[0], cursor,
                                   kz_data(inputs, arrays[a].batch), batch, row_bytes(ring));
    }
}

void kz_replay_expect_gathered(const kz_buffers *inputs, const kz_buffers *want, const char *name,
                               const int64_t *slots) {
    for (int a = 0; a < KZ_COUNT(arrays); a++)
        if (strcmp(arrays[a].batch, name) == 0)
            kz_replay_gather_reference(kz_data(inputs, arrays[a].ring), slots, kz_data(want, name),
                                       kz_view_of(inputs, "slots")->count,
                                       row_bytes(kz_view_of(inputs, arrays[a].ring)));
}

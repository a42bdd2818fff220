/* replay_append as the harness sees it. replay.h states the contract. */
#include "../cases.h"
#include "../checks.h"

#include <kzoo/op.h>

static const kz_axis axes[] = {REPLAY_SIZE_AXES(KZ_MAX_SIZE, KZ_MAX_SIZE),
                               REPLAY_ROW_AXES,
                               {"cursor", "auto", "the first slot; auto wraps round the end",
                                .max = KZ_MAX_SIZE, .may_be_auto = true, .steers = "head"},
                               {0}};

static const char *const edge[] = {
    /* Nothing, and more rows than slots. */
    "capacity=1,4 batch=0,1,4,10 head=host,device", "capacity=4 batch=10 cursor=0..3",
    "capacity=300 batch=1000 cursor=7 size=7 head=host,device",
    /* Ends short of the ring's end, exactly at it, and one row past it. */
    "capacity=100 batch=9..11 cursor=90 size=90 head=host,device",
    "capacity=100 batch=10 cursor=0 size=0 head=device",
    /* Actions wider than observations. */
    "capacity=200 batch=150 obs_size=1,2 action_size=3,70",
    /* Bytes at every alignment, and spans around the length of a vector. */
    "capacity=3000 batch=1000 cursor=2480..2495 obs_size=9 obs_type=u8",
    "capacity=99 batch=3,15..17,31..33,47 cursor=16,21 obs_size=1 obs_type=u8",
    /* Spans around the length of a tile, and of many. */
    "capacity=1500 batch=255..257 cursor=0,1000 obs_size=4 action_size=2 offset=0,1",
    "capacity=700 batch=650 obs_size=235 action_size=12 offset=0..3 head=host,device",
    "capacity=20 batch=7 obs_size=28224 obs_type=u8 offset=0,5", NULL};

static const char *const quick[] = {"batch=256", "batch=4096" HUMANOID, "batch=64k" LEGGED,
                                    "batch=2048" ATARI, NULL};

static const char *const full[] = {"batch=1,4096,64k" HOPPER,
                                   "batch=1,256,4096,64k head=host,device",
                                   "batch=1,4096,64k" ANT,
                                   "batch=1,16k,64k" HUMANOID,
                                   "batch=4096,64k head=host,device" LEGGED,
                                   "batch=64k cursor=0..3" LEGGED,
                                   "batch=1,64" ATARI,
                                   NULL};

static const char *const huge[] = {"batch=2048" HUGE_RING, NULL};

static const char *const cpu[] = {"capacity=64k batch=256", "capacity=16k batch=4096" LEGGED,
                                  "capacity=512 batch=128" PIXELS, NULL};

/* An odd number of rows before the end, which leaves the two spans as badly aligned as can be. */
static int64_t cursor_of(const kz_case *c) {
    int64_t cursor = kz_integer(c, "cursor"), capacity = kz_integer(c, "capacity");
    return cursor != KZ_AUTO ? cursor : kz_max(capacity - (kz_integer(c, "batch") / 2 | 1), 0);
}

static kz_status validate(const kz_case *c) {
    KZ_TRY(kz_check_range("cursor", cursor_of(c), 0, kz_integer(c, "capacity") - 1));
    return kz_replay_validate_size(c);
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_replay_add_rows(c, l, KZ_IN_OUT, KZ_IN);
}

/* Rows that later ones overwrite need not move. */
static kz_cost cost(const kz_case *c) {
    int64_t rows = kz_min(kz_integer(c, "batch"), kz_integer(c, "capacity"));
    return (kz_cost){.bytes = 2 * rows * kz_replay_transition_bytes(c)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    const uint64_t step = 0x123456789ABCDEF; /* so that clearing either half of it shows */
    kz_replay_generate_rows(c, inputs, cursor_of(c), step);
    return KZ_OK;
}

/* With a head the argument is 0, so a variant that reads it instead is wrong. */
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_replay_head *head = kz_data(device, "head");
    *(kz_replay_append_args *)args = (kz_replay_append_args){.size = sizeof(kz_replay_append_args),
                                                             .ring = kz_replay_bind_ring(c, device),
                                                             .batch = kz_integer(c, "batch"),
                                                             .rows = kz_replay_bind_batch(device),
                                                             .cursor = head ? 0 : cursor_of(c),
                                                             .head = head};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    int64_t batch = kz_integer(c, "batch"), capacity = kz_integer(c, "capacity");
    kz_replay_head *head = kz_data(&expected->want, "head");
    kz_replay_expect_appended(inputs, &expected->want, head ? head->cursor : cursor_of(c));
    if (head) {
        head->cursor = (head->cursor + batch) % capacity;
        head->filled = kz_min(head->filled + batch, capacity);
    }
    return KZ_OK;
}

KZ_OP(replay_append, .family = "replay", .summary = "writes a batch of transitions into the ring",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .validate = validate,
      .layout = layout, .cost = cost, .generate = generate, .admit = kz_replay_admit_head,
      .bind = bind, .reference = reference);

/* replay_append as the harness sees it. replay.h states the contract. */
#include "../cases/priorities.h"
#include "../checks.h"

#include <replay_reference.h>

static const char *const priority_kinds[] = {"none", "largest", NULL};

static const kz_axis axes[] = {REPLAY_SIZE_AXES(KZ_MAX_SIZE, KZ_MAX_SIZE),
                               REPLAY_ROW_AXES,
                               {"cursor", "auto", "the first slot; auto wraps round the end",
                                .max = KZ_MAX_SIZE, .may_be_auto = true, .steers = "head"},
                               {"priority", "none",
                                "largest: the new rows get the largest priority so far",
                                .kind = KZ_CHOICE, .choices = priority_kinds, .optional = true},
                               REPLAY_VALUES_AXIS,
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
    "capacity=20 batch=7 obs_size=28224 obs_type=u8 offset=0,5",
    /* Priorities: with no tree, with more rows than slots, and with both runs under one node. */
    "capacity=1,32,33 batch=0,1,30,100 priority=largest head=host,device",
    "capacity=1500 batch=1,32,33,1490 cursor=0,31,1499 size=1000 priority=largest",
    /* Each number of levels, sums that pass 32 bits, and no priority so far. */
    "capacity=1024,1025,32769 batch=600 obs_size=1 priority=largest values=typical,largest,zero",
    /* A largest priority with more bits than a float has. */
    "capacity=100 batch=7 priority=largest values=ties",
    "capacity=1048577 batch=40001 obs_size=1 action_size=1 priority=largest head=device", NULL};

static const char *const quick[] = {"batch=256", "batch=4096" HUMANOID, "batch=64k" LEGGED,
                                    "batch=2048" ATARI, NULL};

static const char *const full[] = {"batch=1,4096,64k" HOPPER,
                                   "batch=1,256,4096,64k head=host,device",
                                   "batch=1,4096,64k" ANT,
                                   "batch=1,16k,64k" HUMANOID,
                                   "batch=4096,64k head=host,device" LEGGED,
                                   "batch=64k cursor=0..3" LEGGED,
                                   "batch=1,64" ATARI,
                                   "batch=256,64k priority=largest",
                                   "batch=4096 priority=largest head=device" LEGGED,
                                   NULL};

static const char *const huge[] = {"batch=2048" HUGE_RING, NULL};

static const char *const cpu[] = {"capacity=64k batch=256", "capacity=16k batch=4096" LEGGED,
                                  "capacity=512 batch=128" PIXELS, NULL};

/* An odd number of rows before the end, which leaves the two spans as badly aligned as can be. */
static int64_t cursor_of(const kz_case *c) {
    int64_t cursor = kz_integer(c, "cursor"), capacity = kz_integer(c, "capacity");
    return cursor != KZ_AUTO ? cursor : kz_max(capacity - (kz_integer(c, "batch") / 2 | 1), 0);
}

static bool sets_priorities(const kz_case *c) {
    return kz_is(c, "priority", "largest");
}

static kz_status validate(const kz_case *c) {
    if (sets_priorities(c))
        KZ_TRY(kz_check_range("capacity", kz_integer(c, "capacity"), 1, KZ_REPLAY_MAX_LEAVES));
    KZ_TRY(kz_check_range("cursor", cursor_of(c), 0, kz_integer(c, "capacity") - 1));
    return kz_replay_validate_size(c);
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_replay_add_rows(c, l, KZ_IN_OUT, KZ_IN, KZ_EXACT);
    if (sets_priorities(c)) {
        kz_replay_add_tree(c, l, KZ_IN_OUT);
        kz_add_view(l, (kz_view){"largest", KZ_U32, KZ_SHAPE(1), KZ_IN});
    }
}

/* Rows that later ones overwrite need not move. */
static kz_cost cost(const kz_case *c) {
    int64_t rows = kz_min(kz_integer(c, "batch"), kz_integer(c, "capacity"));
    kz_cost total = {.bytes = 2 * rows * kz_replay_transition_bytes(c)};
    if (sets_priorities(c)) {
        total.bytes += kz_replay_path_bytes(c, rows, true);
        total.host_bytes = kz_replay_tree_bytes(c);
    }
    return total;
}

static void reconcile(const kz_case *c, const kz_buffers *inputs) {
    if (sets_priorities(c))
        kz_replay_sum_tree(c, inputs);
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    const uint64_t step = 0x123456789ABCDEF; /* so that clearing either half of it shows */
    kz_replay_generate_rows(c, inputs, cursor_of(c), step);
    if (sets_priorities(c)) {
        kz_replay_fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
        kz_replay_fill_priorities(c, inputs, "largest", 1);
        kz_replay_sum_tree(c, inputs);
    }
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_replay_admit_head(c, inputs));
    return sets_priorities(c) ? kz_replay_admit_tree(c, inputs) : KZ_OK;
}

/* With a head the argument is 0, so a variant that reads it instead is wrong. */
static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_replay_head *head = kz_data(device, "head");
    *(kz_replay_append_args *)args =
        (kz_replay_append_args){.size = sizeof(kz_replay_append_args),
                                .ring = kz_replay_bind_ring(c, device),
                                .batch = kz_integer(c, "batch"),
                                .rows = kz_replay_bind_batch(device),
                                .cursor = head ? 0 : cursor_of(c),
                                .head = head,
                                .priorities = kz_data(device, "priorities"),
                                .tree = kz_data(device, "tree"),
                                .largest = kz_data(device, "largest")};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    int64_t batch = kz_integer(c, "batch"), capacity = kz_integer(c, "capacity");
    kz_replay_head *head = kz_data(&expected->want, "head");
    int64_t cursor = head ? head->cursor : cursor_of(c);
    kz_replay_expect_appended(inputs, &expected->want, cursor);
    if (sets_priorities(c)) {
        const uint32_t *largest = kz_data(inputs, "largest");
        uint32_t *priorities = kz_data(&expected->want, "priorities");
        for (int64_t i = 0; i < batch; i++)
            priorities[(cursor + i) % capacity] = (uint32_t)kz_max(*largest, 1);
        kz_replay_tree_reference(priorities, capacity, kz_data(&expected->want, "tree"));
    }
    if (head) {
        head->cursor = (head->cursor + batch) % capacity;
        head->filled = kz_min(head->filled + batch, capacity);
    }
    return KZ_OK;
}

KZ_OP(replay_append, .family = "replay", .summary = "writes a batch of transitions into the ring",
      .axes = axes, .suites = {edge, quick, full, huge, cpu}, .validate = validate,
      .layout = layout, .cost = cost, .generate = generate, .reconcile = reconcile, .admit = admit,
      .bind = bind, .reference = reference);

/* replay_prioritize as the harness sees it. replay.h states the contract. */
#include "../cases/priorities.h"
#include "../checks.h"
#include "../tree.h"

#include <replay_reference.h>

enum { RANDOM, RUN, FEW, COLLIDING };
static const char *const pick_kinds[] = {"random", "run", "few", "colliding", NULL};

static const kz_axis axes[] = {
    REPLAY_TREE_AXES,
    {"picks", "random", "the slots: any, consecutive, the last 7, or with nearly equal hashes",
     .kind = KZ_CHOICE, .choices = pick_kinds, .steers = "slots"},
    {"track", "0", "1: it also keeps the largest priority so far", .max = 1, .optional = true},
    {0}};

/* The capacities lie on each side of every change in the number of levels. */
static const char *const edge[] = {
    "capacity=10 size=5 batch=0,1,2,100", "capacity=10,5000 size=0 batch=0,1,600",
    "capacity=1,31..33,1024,1025,32768,32769 batch=300,3000",
    "capacity=1048577 batch=512,513,4096,4097 picks=run offset=1",
    "capacity=5000 batch=3000 values=sparse,largest,zero picks=random,run",
    "capacity=1e6 batch=33,6000 picks=few,colliding", "capacity=40000 batch=270001",
    /* The largest so far: from before the call, or from an entry that loses its slot. */
    "capacity=10,5000 batch=0,1,2,100,3000 picks=random,few track=1",
    "capacity=5000 batch=33,600 values=sparse,largest,zero track=1",
    "capacity=40000 batch=270001 track=1", NULL};

static const char *const quick[] = {"batch=256,32k", "capacity=1e7 batch=256", NULL};

static const char *const full[] = {"capacity=64k,1e6,1e7 batch=256,4096,32k",
                                   "batch=256,32k picks=run,few", "batch=256,32k track=1", NULL};

/* The priorities pass 4 GiB, and their total 2^62. */
static const char *const huge[] = {"capacity=1.1e9 batch=32k values=largest", NULL};

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"slots", KZ_I64, KZ_SHAPE(kz_integer(c, "batch")), KZ_IN});
    kz_add_view(l, (kz_view){"updates", KZ_U32, KZ_SHAPE(kz_integer(c, "batch")), KZ_IN});
    kz_replay_add_tree(c, l, KZ_IN_OUT);
    if (kz_integer(c, "track"))
        kz_add_view(l, (kz_view){"largest", KZ_U32, KZ_SHAPE(1), KZ_IN_OUT});
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_replay_prioritize_args *)args =
        (kz_replay_prioritize_args){.size = sizeof(kz_replay_prioritize_args),
                                    .capacity = kz_integer(c, "capacity"),
                                    .batch = kz_integer(c, "batch"),
                                    .slots = kz_data(device, "slots"),
                                    .updates = kz_data(device, "updates"),
                                    .priorities = kz_data(device, "priorities"),
                                    .tree = kz_data(device, "tree"),
                                    .largest = kz_data(device, "largest")};
}

/* An update picks among the filled slots, and among all in an empty ring. */
static int64_t pick_range(const kz_case *c) {
    return kz_replay_case_size(c) ? kz_replay_case_size(c) : kz_integer(c, "capacity");
}

/* Only a slot's last update counts, and one that repeats the old priority changes no node. A search
 * from the end may stop once it has met every slot of the ring. */
static kz_cost cost(const kz_case *c) {
    int64_t batch = kz_integer(c, "batch"), kind = kz_integer(c, "picks"), range = pick_range(c);
    range = kind == FEW ? kz_min(range, 7) : kind == COLLIDING ? kz_divide_up(range, 512) : range;
    int64_t slots = kind == RUN ? kz_min(batch, range) : kz_replay_distinct_slots(batch, range);
    bool changes = kz_is(c, "values", "typical") || kz_is(c, "values", "ties");
    int64_t paths =
        changes ? 2 * kz_replay_path_bytes(c, slots, kind == RUN || kind == FEW) : 4 * slots;
    return (kz_cost){.bytes = 8 * kz_min(batch, kz_integer(c, "capacity")) + 4 * slots + paths,
                     .host_bytes = kz_replay_tree_bytes(c)};
}

static int64_t pick(int64_t kind, uint64_t bits, int64_t i, int64_t size) {
    /* Chance would seldom reach the last slot of a large ring. */
    int64_t slot = kind == RANDOM && i == 1 ? size - 1 : (int64_t)(bits % (uint64_t)size);
    if (kind == RUN)
        return (size - size / 4096 - 1 + i) % size;
    if (kind == FEW)
        return size - 1 - slot % 7;
    while (kind == COLLIDING && replay_hash((uint32_t)slot) >> 24 != 0)
        slot--; /* slot 0 has a hash of 0 */
    return slot;
}

static void make_largest(const kz_buffers *inputs, int64_t batch, int64_t entry) {
    uint32_t *updates = kz_data(inputs, "updates"), *largest = kz_data(inputs, "largest");
    for (int64_t i = 0; i < batch; i++)
        updates[i] /= 2;
    *largest /= 2;
    updates[entry] = ~updates[entry];
}

/* Only one entry shows in `largest`. The probes make that the first, and the last. */
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t batch = kz_integer(c, "batch"), kind = kz_integer(c, "picks");
    if (c->probe && (!kz_integer(c, "track") || batch == 0))
        return KZ_UNSUPPORTED;
    int64_t size = pick_range(c), *slots = kz_data(inputs, "slots");
    kz_replay_fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
    kz_replay_sum_tree(c, inputs);
    kz_replay_fill_priorities(c, inputs, "updates", batch);
    if (kz_integer(c, "track"))
        kz_replay_fill_priorities(c, inputs, "largest", 1);
    if (c->probe)
        make_largest(inputs, batch, c->probe == 1 ? 0 : batch - 1);
    kz_fill_bits(inputs, "slots", c->seed);
    for (int64_t i = 0; i < batch; i++)
        slots[i] = pick(kind, (uint64_t)slots[i], i, size);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(replay_check_slots(kz_data(inputs, "slots"), kz_integer(c, "batch"),
                              kz_integer(c, "capacity")));
    return kz_replay_admit_tree(c, inputs);
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const int64_t *slots = kz_data(inputs, "slots");
    const uint32_t *updates = kz_data(inputs, "updates");
    uint32_t *priorities = kz_data(&expected->want, "priorities");
    uint32_t *largest = kz_data(&expected->want, "largest");
    for (int64_t i = 0, batch = kz_integer(c, "batch"); i < batch; i++) {
        priorities[slots[i]] = updates[i];
        if (largest && updates[i] > *largest)
            *largest = updates[i];
    }
    kz_replay_tree_reference(priorities, kz_integer(c, "capacity"),
                             kz_data(&expected->want, "tree"));
    return KZ_OK;
}

KZ_OP(replay_prioritize, .family = "replay", .summary = "sets priorities, and updates the sum tree",
      .axes = axes, .suites = {edge, quick, full, huge, kz_replay_tree_cpu}, .probes = 2,
      .validate = kz_replay_validate_size, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .reconcile = kz_replay_sum_tree,
      .admit = admit, .bind = bind, .reference = reference);

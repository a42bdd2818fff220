/* The two ops on the sum tree as the harness sees them. replay.h states the contract. */
#include "cases.h"
#include "checks.h"
#include "ties.h"
#include "tree.h"

#include <kzoo/op.h>
#include <replay_reference.h>
#include <stdlib.h>

/* ---- Axes and suites ---- */

enum { TYPICAL, SPARSE, LARGEST, ZERO, TIES };
static const char *const value_kinds[] = {"typical", "sparse", "largest", "zero", "ties", NULL};

enum { RANDOM, RUN, FEW, COLLIDING };
static const char *const pick_kinds[] = {"random", "run", "few", "colliding", NULL};

#define TREE_AXES                                                                                  \
    REPLAY_SIZE_AXES(KZ_REPLAY_MAX_LEAVES, KZ_REPLAY_MAX_DRAWS),                                   \
        {"values",                                                                                 \
         "typical",                                                                                \
         "the priorities; sparse: mostly 0; ties: draws fall on slots' ends",                      \
         .kind = KZ_CHOICE,                                                                        \
         .choices = value_kinds,                                                                   \
         .steers = "priorities updates"}

static const kz_axis update_axes[] = {
    TREE_AXES,
    {"picks", "random", "the slots: any, consecutive, the last 7, or with nearly equal hashes",
     .kind = KZ_CHOICE, .choices = pick_kinds, .steers = "slots"},
    {0}};

static const kz_axis draw_axes[] = {TREE_AXES, REPLAY_ROW_AXES, REPLAY_STEP_AXIS, {0}};

/* The capacities lie on each side of every change in the number of levels. */
static const char *const update_edge[] = {
    "capacity=10 size=5 batch=0,1,2,100",
    "capacity=10,5000 size=0 batch=0,1,600",
    "capacity=1,31..33,1024,1025,32768,32769 batch=300,3000",
    "capacity=1048577 batch=512,513,4096,4097 picks=run offset=1",
    "capacity=5000 batch=3000 values=sparse,largest,zero picks=random,run",
    "capacity=1e6 batch=33,6000 picks=few,colliding",
    "capacity=40000 batch=270001",
    NULL};

static const char *const draw_edge[] = {
    "capacity=10 size=5 batch=0,1,7,100 head=host,device",
    "capacity=10,5000 size=0 batch=0,33 head=host,device", LONG_STEPS,
    /* A point has fewer of its draw's bits as the batch grows, and more as the total does. */
    "capacity=33,40000 batch=1,2,7,1000 values=ties obs_size=1 action_size=1",
    "capacity=1048577 batch=2,40001 values=ties obs_size=1 action_size=1 obs_type=u8",
    "capacity=1,31..33,1024,1025,32768,32769 values=typical,sparse obs_size=1 action_size=1",
    "capacity=1048577 batch=5001 values=sparse,largest offset=1 obs_size=1 action_size=1",
    "capacity=10,5000 batch=33 values=zero obs_size=17,200",
    "capacity=5000 size=1,33,4000 batch=257 step=5e9 head=host,device",
    "capacity=1100 batch=37 obs_size=1,64,129,260 action_size=3,70 values=typical,sparse",
    "capacity=40 batch=7 obs_size=28224 obs_type=u8 offset=0,4,5",
    "capacity=300 batch=4099 obs_size=3,16 obs_type=f32,u8 action_size=9",
    "capacity=300 batch=40001 obs_size=3,70 head=device", NULL};

static const char *const quick[] = {"batch=256,32k", "capacity=1e7 batch=256", NULL};

static const char *const update_full[] = {"capacity=64k,1e6,1e7 batch=256,4096,32k",
                                          "batch=256,32k picks=run,few", NULL};
static const char *const draw_full[] = {"batch=256,4096,32k head=host,device",
                                        "batch=256,32k" LEGGED, "batch=256,1024" ATARI, NULL};

/* The priorities pass 4 GiB, and their total 2^62. */
static const char *const update_huge[] = {"capacity=1.1e9 batch=32k values=largest", NULL};
static const char *const draw_huge[] = {"batch=1024" HUGE_RING, NULL};

static const char *const cpu[] = {"capacity=128k batch=256,32k", NULL};

/* ---- Buffers ---- */

static void add_tree(const kz_case *c, kz_layout *layout, kz_access access) {
    int64_t capacity = kz_integer(c, "capacity");
    kz_add_view(layout, (kz_view){"priorities", KZ_U32, KZ_SHAPE(capacity), access});
    kz_add_view(layout,
                (kz_view){"tree", KZ_U64, KZ_SHAPE(kz_replay_tree_nodes(capacity)), access});
}

static void update_layout(const kz_case *c, kz_layout *layout) {
    kz_add_view(layout, (kz_view){"slots", KZ_I64, KZ_SHAPE(kz_integer(c, "batch")), KZ_IN});
    kz_add_view(layout, (kz_view){"updates", KZ_U32, KZ_SHAPE(kz_integer(c, "batch")), KZ_IN});
    add_tree(c, layout, KZ_IN_OUT);
}

static void draw_layout(const kz_case *c, kz_layout *layout) {
    int64_t batch = kz_integer(c, "batch");
    kz_add_view(layout, (kz_view){"slots", KZ_I64, KZ_SHAPE(batch), KZ_OUT});
    kz_add_view(layout, (kz_view){"probabilities", KZ_F32, KZ_SHAPE(batch), KZ_OUT});
    add_tree(c, layout, KZ_IN);
    kz_replay_add_rows(c, layout, KZ_IN, KZ_OUT);
}

static void update_bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_replay_prioritize_args *)args =
        (kz_replay_prioritize_args){.size = sizeof(kz_replay_prioritize_args),
                                    .capacity = kz_integer(c, "capacity"),
                                    .batch = kz_integer(c, "batch"),
                                    .slots = kz_data(device, "slots"),
                                    .updates = kz_data(device, "updates"),
                                    .priorities = kz_data(device, "priorities"),
                                    .tree = kz_data(device, "tree")};
}

static void draw_bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_replay_head *head = kz_data(device, "head");
    *(kz_replay_sample_prioritized_args *)args =
        (kz_replay_sample_prioritized_args){.size = sizeof(kz_replay_sample_prioritized_args),
                                            .ring = kz_replay_bind_ring(c, device),
                                            .batch = kz_integer(c, "batch"),
                                            .rows = kz_replay_bind_batch(device),
                                            .slots = kz_data(device, "slots"),
                                            .probabilities = kz_data(device, "probabilities"),
                                            .priorities = kz_data(device, "priorities"),
                                            .tree = kz_data(device, "tree"),
                                            .seed = c->seed,
                                            .step = head ? 0 : (uint64_t)kz_integer(c, "step"),
                                            .head = head};
}

/* ---- Costs ---- */

/* The bytes of the nodes on the paths to `slots` different slots. Scattered ones have a node each
 * on every level that has enough, and adjacent ones share theirs. */
static int64_t path_bytes(const kz_case *c, int64_t slots, bool adjacent) {
    int64_t span = adjacent ? slots : kz_max(kz_replay_case_size(c), slots), bytes = 0;
    for (int level = 0; slots > 0 && level <= replay_top_level(kz_integer(c, "capacity")); level++)
        bytes += (level ? 8 : 4) * kz_min(slots, replay_level_size(span, level));
    return bytes;
}

static int64_t tree_bytes(const kz_case *c) {
    return 8 * kz_replay_tree_nodes(kz_integer(c, "capacity"));
}

/* An update picks among the filled slots, and among all in an empty ring. */
static int64_t pick_range(const kz_case *c) {
    return kz_replay_case_size(c) ? kz_replay_case_size(c) : kz_integer(c, "capacity");
}

/* Only a slot's last update counts, and one that repeats the old priority changes no node. A search
 * from the end may stop once it has met every slot of the ring. */
static kz_cost update_cost(const kz_case *c) {
    int64_t batch = kz_integer(c, "batch"), kind = kz_integer(c, "picks"), range = pick_range(c);
    range = kind == FEW ? kz_min(range, 7) : kind == COLLIDING ? kz_divide_up(range, 512) : range;
    int64_t slots = kind == RUN ? kz_min(batch, range) : kz_replay_distinct_slots(batch, range);
    bool changes = kz_is(c, "values", "typical") || kz_is(c, "values", "ties");
    int64_t paths = changes ? 2 * path_bytes(c, slots, kind == RUN || kind == FEW) : 4 * slots;
    return (kz_cost){.bytes = 8 * kz_min(batch, kz_integer(c, "capacity")) + 4 * slots + paths,
                     .host_bytes = tree_bytes(c)};
}

/* Draws seldom repeat a slot while a stratum is as wide as the largest priority. */
static kz_cost draw_cost(const kz_case *c) {
    static const double mean_over_largest[] = {
        [TYPICAL] = 1.0 / 18, [SPARSE] = 1.0 / 96, [LARGEST] = 1, [ZERO] = 0, [TIES] = 0.5};
    double strata = (double)kz_replay_case_size(c) * mean_over_largest[kz_integer(c, "values")];
    int64_t batch = kz_integer(c, "batch"), slots = kz_min(batch, (int64_t)strata);
    return (kz_cost){.bytes = (batch + slots) * kz_replay_transition_bytes(c) + 12 * batch +
                              path_bytes(c, slots, false),
                     .host_bytes = tree_bytes(c)};
}

/* ---- Inputs ---- */

/* Typical priorities spread over 16 octaves, and one in 16 is 0. Sparse ones have so small a total
 * that points fall on the ends of intervals, next to whole subtrees of zeros. */
static uint32_t priority_from(uint32_t bits, int64_t kind) {
    switch (kind) {
    case TYPICAL:
        return (bits & 0xF0) ? bits >> (bits & 15) : 0;
    case SPARSE:
        return (bits & 63) ? 0 : 1 + (bits >> 6) % 3;
    case LARGEST:
        return UINT32_MAX - (bits & 1);
    case TIES:
        return bits >> 1;
    default:
        return 0;
    }
}

static void fill_priorities(const kz_case *c, const kz_buffers *inputs, const char *name,
                            int64_t filled) {
    kz_fill_bits(inputs, name, c->seed);
    uint32_t *values = kz_data(inputs, name);
    int64_t count = kz_view_of(inputs, name)->count, kind = kz_integer(c, "values");
#pragma omp parallel for schedule(static) if (count > 1 << 16)
    for (int64_t i = 0; i < count; i++)
        values[i] = i < filled ? priority_from(values[i], kind) : 0;
}

static void sum_tree(const kz_case *c, const kz_buffers *inputs) {
    if (!kz_is_supplied(inputs, "tree"))
        kz_replay_tree_reference(kz_data(inputs, "priorities"), kz_integer(c, "capacity"),
                                 kz_data(inputs, "tree"));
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

static kz_status update_generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t batch = kz_integer(c, "batch"), kind = kz_integer(c, "picks");
    int64_t size = pick_range(c), *slots = kz_data(inputs, "slots");
    fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
    sum_tree(c, inputs);
    fill_priorities(c, inputs, "updates", batch);
    kz_fill_bits(inputs, "slots", c->seed);
    for (int64_t i = 0; i < batch; i++)
        slots[i] = pick(kind, (uint64_t)slots[i], i, size);
    return KZ_OK;
}

static kz_status draw_generate(const kz_case *c, const kz_buffers *inputs) {
    uint64_t step = (uint64_t)kz_integer(c, "step");
    fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
    if (kz_integer(c, "values") == TIES)
        kz_replay_tie_priorities(c->seed, step, kz_integer(c, "batch"),
                                 kz_data(inputs, "priorities"), kz_replay_case_size(c));
    sum_tree(c, inputs);
    kz_replay_generate_rows(c, inputs, kz_replay_idle_cursor(c), step);
    return KZ_OK;
}

/* Variants may differ on a tree that is not the sum of its priorities. */
static kz_status admit_tree(const kz_case *c, const kz_buffers *inputs) {
    int64_t nodes = kz_view_of(inputs, "tree")->count;
    const uint64_t *tree = kz_data(inputs, "tree");
    uint64_t *sums = calloc((size_t)nodes + 1, sizeof *sums);
    if (!sums)
        return kz_case_out_of_memory();
    kz_replay_tree_reference(kz_data(inputs, "priorities"), kz_integer(c, "capacity"), sums);
    kz_status status = KZ_OK;
    for (int64_t i = 0; i < nodes && status == KZ_OK; i++)
        if (tree[i] != sums[i])
            status = kz_fail(KZ_BAD_INPUT,
                             "tree[%" PRId64 "] is %" PRIu64 ", but its priorities sum to %" PRIu64,
                             i, tree[i], sums[i]);
    free(sums);
    return status;
}

static kz_status update_admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(replay_check_slots(kz_data(inputs, "slots"), kz_integer(c, "batch"),
                              kz_integer(c, "capacity")));
    return admit_tree(c, inputs);
}

static kz_status draw_admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_replay_admit_head(c, inputs));
    return admit_tree(c, inputs);
}

/* ---- References ---- */

static kz_status update_reference(const kz_case *c, const kz_buffers *inputs,
                                  kz_expectation *expected) {
    const int64_t *slots = kz_data(inputs, "slots");
    const uint32_t *updates = kz_data(inputs, "updates");
    uint32_t *priorities = kz_data(&expected->want, "priorities");
    for (int64_t i = 0, batch = kz_integer(c, "batch"); i < batch; i++)
        priorities[slots[i]] = updates[i];
    kz_replay_tree_reference(priorities, kz_integer(c, "capacity"),
                             kz_data(&expected->want, "tree"));
    return KZ_OK;
}

static kz_status draw_reference(const kz_case *c, const kz_buffers *inputs,
                                kz_expectation *expected) {
    const kz_replay_head *head = kz_data(inputs, "head");
    kz_replay_stratified_reference(c->seed, head ? head->step : (uint64_t)kz_integer(c, "step"),
                                   kz_data(inputs, "priorities"), kz_integer(c, "capacity"),
                                   kz_integer(c, "batch"), kz_data(&expected->want, "slots"),
                                   kz_data(&expected->want, "probabilities"));
    kz_replay_expect_sampled(inputs, &expected->want);
    return KZ_OK;
}

KZ_OP(replay_prioritize, .family = "replay", .summary = "sets priorities, and updates the sum tree",
      .axes = update_axes, .suites = {update_edge, quick, update_full, update_huge, cpu},
      .validate = kz_replay_validate_size, .layout = update_layout, .cost = update_cost,
      .traffic_follows_data = true, .generate = update_generate, .reconcile = sum_tree,
      .admit = update_admit, .bind = update_bind, .reference = update_reference);

KZ_OP(replay_sample_prioritized, .family = "replay",
      .summary = "draws transitions in proportion to priority", .axes = draw_axes,
      .suites = {draw_edge, quick, draw_full, draw_huge, cpu}, .validate = kz_replay_validate_size,
      .layout = draw_layout, .cost = draw_cost, .traffic_follows_data = true,
      .generate = draw_generate, .reconcile = sum_tree, .admit = draw_admit, .bind = draw_bind,
      .reference = draw_reference);

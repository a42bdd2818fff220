/* replay_sample_prioritized as the harness sees it. replay.h states the contract. */
#include "../cases/priorities.h"
#include "../cases/ties.h"

#include <replay_reference.h>

static const kz_axis axes[] = {REPLAY_TREE_AXES, REPLAY_ROW_AXES, REPLAY_STEP_AXIS, {0}};

/* The capacities lie on each side of every change in the number of levels. */
static const char *const edge[] = {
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

static const char *const full[] = {"batch=256,4096,32k head=host,device", "batch=256,32k" LEGGED,
                                   "batch=256,1024" ATARI, NULL};

static const char *const huge[] = {"batch=1024" HUGE_RING, NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t batch = kz_integer(c, "batch");
    kz_add_view(l, (kz_view){"slots", KZ_I64, KZ_SHAPE(batch), KZ_OUT});
    kz_add_view(l, (kz_view){"probabilities", KZ_F32, KZ_SHAPE(batch), KZ_OUT});
    kz_replay_add_tree(c, l, KZ_IN);
    kz_replay_add_rows(c, l, KZ_IN, KZ_OUT);
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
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

/* Draws seldom repeat a slot while a stratum is as wide as the largest priority. */
static kz_cost cost(const kz_case *c) {
    static const double mean_over_largest[] = {
        [TYPICAL] = 1.0 / 18, [SPARSE] = 1.0 / 96, [LARGEST] = 1, [ZERO] = 0, [TIES] = 0.5};
    double strata = (double)kz_replay_case_size(c) * mean_over_largest[kz_integer(c, "values")];
    int64_t batch = kz_integer(c, "batch"), slots = kz_min(batch, (int64_t)strata);
    return (kz_cost){.bytes = (batch + slots) * kz_replay_transition_bytes(c) + 12 * batch +
                              kz_replay_path_bytes(c, slots, false),
                     .host_bytes = kz_replay_tree_bytes(c)};
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    uint64_t step = (uint64_t)kz_integer(c, "step");
    kz_replay_fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
    if (kz_integer(c, "values") == TIES)
        kz_replay_tie_priorities(c->seed, step, kz_integer(c, "batch"),
                                 kz_data(inputs, "priorities"), kz_replay_case_size(c));
    kz_replay_sum_tree(c, inputs);
    kz_replay_generate_rows(c, inputs, kz_replay_idle_cursor(c), step);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_replay_admit_head(c, inputs));
    return kz_replay_admit_tree(c, inputs);
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    const kz_replay_head *head = kz_data(inputs, "head");
    kz_replay_stratified_reference(c->seed, head ? head->step : (uint64_t)kz_integer(c, "step"),
                                   kz_data(inputs, "priorities"), kz_integer(c, "capacity"),
                                   kz_integer(c, "batch"), kz_data(&expected->want, "slots"),
                                   kz_data(&expected->want, "probabilities"));
    kz_replay_expect_sampled(inputs, &expected->want);
    return KZ_OK;
}

KZ_OP(replay_sample_prioritized, .family = "replay",
      .summary = "draws transitions in proportion to priority", .axes = axes,
      .suites = {edge, kz_replay_tree_quick, full, huge, kz_replay_tree_cpu},
      .validate = kz_replay_validate_size, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .reconcile = kz_replay_sum_tree,
      .admit = admit, .bind = bind, .reference = reference);

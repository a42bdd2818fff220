/* replay_sample_prioritized as the harness sees it. replay.h states the contract. */
#include "../cases/priorities.h"
#include "../cases/samples.h"
#include "../cases/ties.h"

#include <math.h>
#include <replay_reference.h>

static const kz_axis axes[] = {REPLAY_TREE_AXES,
                               REPLAY_SAMPLE_AXES,
                               {"beta", "0", "the exponent of the importance weights; 0 gives none",
                                .max = 1, .kind = KZ_REAL, .optional = true},
                               {0}};

/* The capacities lie on each side of every change in the number of levels. */
static const char *const edge[] = {
    "capacity=10 size=5 batch=0,1,7,100 head=host,device",
    "capacity=10,5000 size=0 batch=0,33 head=host,device",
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
    "capacity=300 batch=40001 obs_size=3,70 head=device", REPLAY_SAMPLE_EDGES,
    /* Weights: of no draw, of one, of nothing to draw from, and of batches that are just large. */
    "capacity=5000 batch=0,1,2,513,2048,2049 beta=0.4 head=host,device",
    /* So many slots a draw that the probes' draws lie in neither end of the ring. */
    "capacity=1e6 batch=33,2049,4099 obs_size=1 action_size=1 beta=0.4",
    "capacity=1000 batch=257 beta=1e-9,1 values=typical,sparse,largest,zero",
    "capacity=50 batch=3,37 obs_size=3,16,2051 obs_type=f32,u8 beta=0.6 steps=3 episode=4",
    /* More draws than a card runs at once. */
    "capacity=300000 batch=90001 obs_size=1,25 action_size=1 beta=0.5 steps=2 head=device", NULL};

static const char *const quick[] = {"batch=256,32k", "capacity=1e7 batch=256",
                                    "batch=256 beta=0.4" THREE_STEPS, NULL};

static const char *const full[] = {"batch=256,4096,32k head=host,device",
                                   "batch=256,32k" LEGGED,
                                   "batch=256,1024" ATARI,
                                   "batch=256,32k beta=0.4",
                                   "batch=32k beta=0.4 head=device" LEGGED THREE_STEPS,
                                   NULL};

static const char *const huge[] = {"batch=1024" HUGE_RING, NULL};

static void layout(const kz_case *c, kz_layout *l) {
    int64_t batch = kz_integer(c, "batch");
    kz_add_view(l, (kz_view){"slots", KZ_I64, KZ_SHAPE(batch), KZ_OUT});
    kz_add_view(l, (kz_view){"probabilities", KZ_F32, KZ_SHAPE(batch), KZ_OUT});
    kz_replay_add_tree(c, l, KZ_IN);
    kz_replay_add_sample(c, l);
    if (kz_real(c, "beta") > 0)
        kz_add_view(l, (kz_view){"weights", KZ_F32, KZ_SHAPE(batch), KZ_OUT, KZ_BOUNDED});
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_replay_head at = kz_replay_bind_position(c);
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
                                            .step = at.step,
                                            .head = kz_data(device, "head"),
                                            .steps = kz_integer(c, "steps"),
                                            .envs = kz_integer(c, "envs"),
                                            .discount = kz_real(c, "discount"),
                                            .discounts = kz_data(device, "discounts"),
                                            .cursor = at.cursor,
                                            .filled = at.filled,
                                            .beta = kz_real(c, "beta"),
                                            .weights = kz_data(device, "weights")};
}

/* Draws seldom repeat a slot while a stratum is as wide as the largest priority. */
static kz_cost cost(const kz_case *c) {
    static const double mean_over_largest[] = {
        [TYPICAL] = 1.0 / 18, [SPARSE] = 1.0 / 96, [LARGEST] = 1, [ZERO] = 0, [TIES] = 0.5};
    double strata = (double)kz_replay_case_size(c) * mean_over_largest[kz_integer(c, "values")];
    int64_t batch = kz_integer(c, "batch"), slots = kz_min(batch, (int64_t)strata);
    kz_cost total = kz_replay_steps_cost(c, slots);
    total.bytes += (batch + slots) * kz_replay_transition_bytes(c) +
                   (kz_real(c, "beta") > 0 ? 16 : 12) * batch +
                   kz_replay_path_bytes(c, slots, false);
    total.host_bytes += kz_replay_tree_bytes(c);
    return total;
}

/* All weights turn on the rarest draw. The probes make that the first, and the last. */
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    uint64_t step = (uint64_t)kz_integer(c, "step");
    int64_t batch = kz_integer(c, "batch");
    bool probes_weights = c->probe && kz_real(c, "beta") > 0 && batch >= 2;
    if (c->probe && !probes_weights && !kz_replay_probes_rewards(c))
        return KZ_UNSUPPORTED;
    kz_replay_fill_priorities(c, inputs, "priorities", kz_replay_case_size(c));
    if (kz_integer(c, "values") == TIES)
        kz_replay_tie_priorities(c->seed, step, batch, kz_data(inputs, "priorities"),
                                 kz_replay_case_size(c));
    if (probes_weights)
        kz_replay_make_rarest(c->seed, step, batch, c->probe == 1 ? 0 : batch - 1,
                              kz_data(inputs, "priorities"), kz_replay_case_size(c));
    kz_replay_sum_tree(c, inputs);
    kz_replay_generate_sample(c, inputs);
    return KZ_OK;
}

static kz_status admit(const kz_case *c, const kz_buffers *inputs) {
    KZ_TRY(kz_replay_admit_head(c, inputs));
    return kz_replay_admit_tree(c, inputs);
}

/* replay.h derives the bound. Either all of a batch's draws have slots, or none has. */
static void expect_weights(const kz_case *c, const kz_buffers *inputs, const kz_buffers *want) {
    const uint32_t *priorities = kz_data(inputs, "priorities");
    const int64_t *slots = kz_data(want, "slots");
    const float *probabilities = kz_data(want, "probabilities");
    kz_bounded *weights = kz_data(want, "weights");
    int64_t batch = kz_integer(c, "batch"), rarest = 0;
    double beta = kz_real(c, "beta");
    for (int64_t i = 0; i < batch && slots[i] >= 0; i++)
        rarest = priorities[slots[i]] < priorities[slots[rarest]] ? i : rarest;
    for (int64_t i = 0; i < batch; i++) {
        weights[i] = (kz_bounded){0};
        if (slots[i] < 0)
            continue;
        double logarithm = log((double)probabilities[i] * probabilities[rarest]);
        weights[i].want =
            kz_replay_weight_reference(priorities[slots[i]], priorities[slots[rarest]], beta);
        weights[i].error = (17 - 4 * beta * logarithm) * 0x1p-24 * weights[i].want;
    }
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_replay_stratified_reference(c->seed, kz_replay_position(c, inputs).step,
                                   kz_data(inputs, "priorities"), kz_integer(c, "capacity"),
                                   kz_integer(c, "batch"), kz_data(&expected->want, "slots"),
                                   kz_data(&expected->want, "probabilities"));
    if (kz_real(c, "beta") > 0)
        expect_weights(c, inputs, &expected->want);
    return kz_replay_expect_sampled(c, inputs, &expected->want);
}

KZ_OP(replay_sample_prioritized, .family = "replay",
      .summary = "draws transitions in proportion to priority", .axes = axes,
      .suites = {edge, quick, full, huge, kz_replay_tree_cpu}, .probes = 2,
      .validate = kz_replay_validate_sample, .layout = layout, .cost = cost,
      .traffic_follows_data = true, .generate = generate, .reconcile = kz_replay_sum_tree,
      .admit = admit, .bind = bind, .reference = reference);

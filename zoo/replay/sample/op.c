/* replay_sample as the harness sees it. replay.h states the contract. */
#include "../cases/samples.h"
#include "../cases/ties.h"

#include <kzoo/op.h>
#include <replay_reference.h>

static const kz_axis axes[] = {
    REPLAY_SIZE_AXES(KZ_MAX_SIZE, KZ_REPLAY_MAX_DRAWS), REPLAY_SAMPLE_AXES, {0}};

static const char *const edge[] = {
    /* Slots that were never filled, and a step past 32 bits. */
    "capacity=10 size=1,5,10 batch=0,1,100 head=host,device",
    "capacity=1000 batch=31..33,257 step=1,5e9 head=host,device", "capacity=1 batch=3",
    /* The empty ring, in each width of word, and with a crowded head. */
    "capacity=10 size=0 batch=0,1,300 obs_size=3,16 obs_type=f32,u8 head=device",
    "capacity=10 size=0 batch=5000 head=device",
    /* So many slots and draws that the low word of a draw counts, and the probes apply. */
    "capacity=1048577 batch=90001 obs_size=1 action_size=1 obs_type=u8 head=host,device",
    /* Actions wider than observations. */
    "capacity=50 batch=37 obs_size=1,4 action_size=31..33,700",
    /* Rows around the length of a tile, in each width of word, and batches that end with one. */
    "capacity=50 batch=37,128 obs_size=1,2,4,255,512,1020,1023..1025,1028 offset=0,1",
    "capacity=50 batch=37 obs_size=1,3,16,20,2047,2049,4099 obs_type=u8",
    "capacity=20 batch=7 obs_size=28224 obs_type=u8 offset=0,4,5",
    /* A crowded head takes larger blocks: rows around their tiles, and the most rows a tile. */
    "capacity=300 batch=40001 obs_size=3,70 head=device",
    "capacity=20 batch=37 obs_size=3068,3071..3073,3076 action_size=1025 head=device",
    "capacity=50 batch=67 obs_size=4095,4097 obs_type=u8 head=device",
    "capacity=300 batch=90001 obs_size=1,4,16 action_size=1 obs_type=u8 head=device",
    REPLAY_SAMPLE_EDGES, NULL};

static const char *const quick[] = {"batch=256", "batch=32k" LEGGED, "batch=32k" LEGGED THREE_STEPS,
                                    "batch=1024" ATARI, NULL};

static const char *const full[] = {"batch=256,32k" HOPPER,
                                   "batch=256,4096,32k head=host,device",
                                   "batch=256,32k" ANT,
                                   "batch=256,4096,32k" HUMANOID,
                                   "batch=256,4096" LEGGED,
                                   "batch=32k head=device" LEGGED,
                                   "batch=256,4096" ATARI,
                                   "batch=256,32k head=host,device" THREE_STEPS,
                                   "batch=32k head=device" LEGGED THREE_STEPS,
                                   NULL};

static const char *const huge[] = {"batch=1024 steps=1,3" HUGE_RING, NULL};

static const char *const cpu[] = {"capacity=64k batch=256", "capacity=16k batch=4096" LEGGED,
                                  "capacity=16k batch=4096 steps=3 envs=64",
                                  "capacity=512 batch=128" PIXELS, NULL};

static kz_status validate(const kz_case *c) {
    if (kz_replay_case_size(c) == 0 && kz_is(c, "head", "host"))
        return kz_fail(KZ_BAD_INPUT,
                       "size is 0, and an empty ring is sampled only with head=device");
    return kz_replay_validate_sample(c);
}

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"slots", KZ_I64, KZ_SHAPE(kz_integer(c, "batch")), KZ_OUT});
    kz_replay_add_sample(c, l);
}

/* A row that is drawn again need not be read again. */
static kz_cost cost(const kz_case *c) {
    int64_t batch = kz_integer(c, "batch");
    int64_t slots = kz_replay_distinct_slots(batch, kz_replay_case_size(c));
    kz_cost total = kz_replay_steps_cost(c, slots);
    total.bytes += (batch + slots) * kz_replay_transition_bytes(c) + 8 * batch;
    return total;
}

/* A probe gives the head a step of 64 bits, and a size that puts a draw at the start of its slot or
 * at the end. It is worth its time where it can see more of a draw than a double holds. */
static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    int64_t size = kz_replay_case_size(c), batch = kz_integer(c, "batch");
    kz_replay_head *head = kz_data(inputs, "head");
    bool probes_draws = c->probe && head && (double)size * (double)size * (double)batch >= 0x1p53;
    if (c->probe && !probes_draws && !kz_replay_probes_rewards(c))
        return KZ_UNSUPPORTED;
    kz_replay_generate_sample(c, inputs);
    if (probes_draws) {
        head->step = ~head->step;
        head->filled = kz_replay_tied_size(c->seed, head->step, batch, size, c->probe == 1);
    }
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    kz_replay_head at = kz_replay_bind_position(c);
    *(kz_replay_sample_args *)args =
        (kz_replay_sample_args){.size = sizeof(kz_replay_sample_args),
                                .ring = kz_replay_bind_ring(c, device),
                                .batch = kz_integer(c, "batch"),
                                .rows = kz_replay_bind_batch(device),
                                .slots = kz_data(device, "slots"),
                                .filled = at.filled,
                                .seed = c->seed,
                                .step = at.step,
                                .head = kz_data(device, "head"),
                                .steps = kz_integer(c, "steps"),
                                .envs = kz_integer(c, "envs"),
                                .discount = kz_real(c, "discount"),
                                .discounts = kz_data(device, "discounts"),
                                .cursor = at.cursor};
}

static kz_status reference(const kz_case *c, const kz_buffers *inputs, kz_expectation *expected) {
    kz_replay_head at = kz_replay_position(c, inputs);
    kz_replay_uniform_reference(c->seed, at.step, at.filled, kz_integer(c, "batch"),
                                kz_data(&expected->want, "slots"));
    return kz_replay_expect_sampled(c, inputs, &expected->want);
}

KZ_OP(replay_sample, .family = "replay", .summary = "draws transitions uniformly", .axes = axes,
      .suites = {edge, quick, full, huge, cpu}, .probes = 2, .validate = validate, .layout = layout,
      .cost = cost, .traffic_follows_data = true, .generate = generate,
      .admit = kz_replay_admit_head, .bind = bind, .reference = reference);

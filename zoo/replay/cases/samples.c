#include "samples.h"

#include <float.h>
#include <kzoo/arguments.h>
#include <math.h>
#include <replay_reference.h>
#include <stdlib.h>

static bool has_returns(const kz_case *c) {
    return kz_integer(c, "steps") > 1;
}

int64_t kz_replay_sample_cursor(const kz_case *c) {
    int64_t size = kz_replay_case_size(c);
    if (kz_integer(c, "cursor") != KZ_AUTO)
        return kz_integer(c, "cursor");
    return size < kz_integer(c, "capacity") ? size : size / 2;
}

kz_status kz_replay_validate_sample(const kz_case *c) {
    KZ_TRY(kz_replay_validate_size(c));
    return kz_check_range("cursor", kz_replay_sample_cursor(c), 0, kz_integer(c, "capacity") - 1);
}

void kz_replay_add_sample(const kz_case *c, kz_layout *layout) {
    kz_replay_add_rows(c, layout, KZ_IN, KZ_OUT, has_returns(c) ? KZ_BOUNDED : KZ_EXACT);
    if (has_returns(c))
        kz_add_view(layout, (kz_view){"discounts", KZ_F32, KZ_SHAPE(kz_integer(c, "batch")), KZ_OUT,
                                      KZ_BOUNDED});
}

/* A further step reads a reward and two flags. Their number errs low: most draws have a quarter of
 * the ring and a quarter of an episode before them. */
kz_cost kz_replay_steps_cost(const kz_case *c, int64_t slots) {
    int64_t batch = kz_integer(c, "batch"), size = kz_replay_case_size(c);
    int64_t further = kz_min(kz_integer(c, "steps") - 1, size / kz_integer(c, "envs") / 4);
    if (kz_integer(c, "episode") > 0)
        further = kz_min(further, kz_integer(c, "episode") / 4);
    int64_t rows = kz_max(kz_replay_distinct_slots(slots * (1 + further), size) - slots, 0);
    return (kz_cost){.bytes = has_returns(c) ? 4 * batch + 6 * rows : 0,
                     .flops = 3 * batch * further,
                     .host_bytes = 8 * batch};
}

/* A small ring shows it as well as a large one, which would take seconds to make again. */
bool kz_replay_probes_rewards(const kz_case *c) {
    return c->probe == 1 && has_returns(c) && kz_integer(c, "capacity") <= 1 << 12;
}

/* A row ends its episode with one flag or, one time in five, with both. A flag is any byte but 0.
 * Slots that were never filled hold NaNs, as new memory may, and so does an eighth of a probe's. */
static void make_episodes(const kz_case *c, const kz_buffers *inputs) {
    float *reward = kz_data(inputs, "ring_reward");
    uint8_t *terminated = kz_data(inputs, "ring_terminated");
    uint8_t *truncated = kz_data(inputs, "ring_truncated");
    int64_t capacity = kz_integer(c, "capacity"), size = kz_replay_case_size(c);
    uint32_t episode = (uint32_t)kz_integer(c, "episode");
    kz_fill(inputs, "ring_reward", c->seed, kz_bell);
    enum { RUN = 1024 };
#pragma omp parallel for schedule(static) if (capacity > 1 << 16)
    for (int64_t first = 0; first < capacity; first += RUN) {
        uint32_t words[RUN];
        int64_t count = kz_min(RUN, capacity - first);
        kz_random_words(c->seed, "episodes", first, count, words);
        for (int64_t slot = first; slot < first + count; slot++) {
            uint32_t word = words[slot - first];
            int kind = episode > 0 && word % episode == 0 ? (int)(word / episode % 5) : -1;
            terminated[slot] = kind >= 0 && kind <= 2 ? (uint8_t)kz_max(terminated[slot], 1) : 0;
            truncated[slot] = kind >= 2 ? (uint8_t)kz_max(truncated[slot], 1) : 0;
            reward[slot] = slot < size && !(c->probe && word >> 29 == 0) ? reward[slot] : NAN;
        }
    }
}

void kz_replay_generate_sample(const kz_case *c, const kz_buffers *inputs) {
    kz_replay_generate_rows(c, inputs, kz_replay_sample_cursor(c), (uint64_t)kz_integer(c, "step"));
    if (has_returns(c))
        make_episodes(c, inputs);
}

kz_replay_head kz_replay_bind_position(const kz_case *c) {
    if (kz_is(c, "head", "device"))
        return (kz_replay_head){0};
    return (kz_replay_head){kz_replay_sample_cursor(c), kz_replay_case_size(c),
                            (uint64_t)kz_integer(c, "step")};
}

kz_replay_head kz_replay_position(const kz_case *c, const kz_buffers *inputs) {
    const kz_replay_head *head = kz_data(inputs, "head");
    return head ? *head : kz_replay_bind_position(c);
}

/* replay.h derives the bound. A power that is flushed loses up to FLT_MIN times its reward, and
 * makes a NaN of an infinite one. A term or a sum that is flushed loses up to FLT_MIN. */
static void bound_return(kz_replay_outcome sum, double discount, kz_bounded *reward,
                         kz_bounded *power) {
    double taken = (double)sum.taken, gain = expm1((3 * taken + 4) * log1p(0x1p-24));
    bool overflows = sum.undiscounted * (1 + gain) > FLT_MAX;
    bool loses_infinity = isinf(sum.reward) && pow(discount, taken - 1) < 2 * FLT_MIN;
    *reward =
        (kz_bounded){sum.reward, gain * sum.magnitude + FLT_MIN * (sum.undiscounted + 2 * taken),
                     .may_be_nan = overflows || loses_infinity,
                     .may_be_infinite = overflows && isfinite(sum.reward)};
    *power = (kz_bounded){sum.discount, sum.discount > 0 ? gain * sum.discount + FLT_MIN : 0};
}

kz_status kz_replay_expect_sampled(const kz_case *c, const kz_buffers *inputs,
                                   const kz_buffers *want) {
    int64_t batch = kz_integer(c, "batch"), steps = kz_integer(c, "steps");
    int64_t envs = kz_integer(c, "envs"), *last = calloc((size_t)batch + 1, sizeof *last);
    if (!last)
        return kz_case_out_of_memory();
    const int64_t *slots = kz_data(want, "slots");
    kz_replay_head at = kz_replay_position(c, inputs), *head = kz_data(want, "head");
    const kz_replay_episodes ring = {kz_data(inputs, "ring_reward"),
                                     kz_data(inputs, "ring_terminated"),
                                     kz_data(inputs, "ring_truncated"),
                                     kz_integer(c, "capacity"),
                                     at.cursor,
                                     at.filled};
    kz_bounded *reward = kz_data(want, "reward"), *discounts = kz_data(want, "discounts");
    double discount = kz_real(c, "discount");
#pragma omp parallel for schedule(static) if (batch * steps > 1 << 14)
    for (int64_t i = 0; i < batch; i++) {
        kz_replay_outcome sum = kz_replay_return_reference(&ring, slots[i], steps, envs, discount);
        last[i] = sum.last;
        if (steps > 1)
            bound_return(sum, discount, &reward[i], &discounts[i]);
    }
    if (steps == 1)
        kz_replay_expect_gathered(inputs, want, "reward", slots);
    kz_replay_expect_gathered(inputs, want, "obs", slots);
    kz_replay_expect_gathered(inputs, want, "action", slots);
    kz_replay_expect_gathered(inputs, want, "next_obs", last);
    kz_replay_expect_gathered(inputs, want, "terminated", last);
    kz_replay_expect_gathered(inputs, want, "truncated", last);
    if (head && batch > 0)
        head->step++;
    free(last);
    return KZ_OK;
}

/* The half-select reference on known values, the shared arithmetic, and libkzoo's entry points. */
#include "calls.h"

#include <hs/pulses/trains.h>
#include <hs/update/chains.h>
#include <hs/update/gain.h>
#include <hs_reference.h>

/* ---- The reference ---- */

static const kz_hs_reference_cell wide_cell = {
    .step_up = 0.2, .step_down = 0.1, .w_min = -9, .w_max = 9, .w = 1, .state = 1};

static kz_hs_update_rules one_sample(const uint32_t *x, const uint32_t *d, int64_t bl) {
    return (kz_hs_update_rules){
        1, 1, 1, bl, .decay = 0.5, .half_select = true, .x_pulses = x, .d_pulses = d};
}

static void the_reference_follows_the_worked_example(void **state) {
    static const double weights[] = {0.5, 0.25, 0.15};
    static const int states[] = {2, 1, 0};
    for (int slots = 1; slots <= 3; slots++) {
        uint32_t used = (2U << slots) - 1, x = 0xC & used, d = 0xA & used;
        uint64_t counts[16] = {0}, expected[16] = {[1] = 1, [4] = slots > 1};
        kz_hs_update_rules rules = one_sample(&x, &d, slots);
        kz_hs_reference_cell cell = wide_cell;
        kz_hs_update_reference(&rules, &cell, counts);
        assert_near(cell.w, weights[slots - 1], 1e-15);
        assert_int_equal(cell.state, states[slots - 1]);
        assert_memory_equal(counts, expected, sizeof counts);
    }
}

static void only_a_change_of_class_decays_and_decay_does_not_clamp(void **state) {
    static const char *const decays[] = {"....", ".xx.", "x..x", "x..x", ".xx."};
    for (int old = 0; old <= 4; old++)
        for (int next = 1; next <= 4; next++) {
            uint32_t x = (next % 2 ? 2 : 0) | (next > 2), d = next % 2 ? 0 : 2;
            uint64_t counts[16] = {0}, expected[16] = {0};
            kz_hs_update_rules rules = one_sample(&x, &d, 1);
            kz_hs_reference_cell cell = wide_cell;
            cell.state = old;
            cell.w_min = 0.9;
            kz_hs_update_reference(&rules, &cell, counts);
            if (old > 0)
                expected[(old - 1) * 4 + next - 1] = 1;
            assert_true(cell.w == (decays[old][next - 1] == 'x' ? 0.5 : 1));
            assert_int_equal(cell.state, next);
            assert_memory_equal(counts, expected, sizeof counts);
        }
}

static void each_model_steps_by_its_formula(void **state) {
    double gain = 1 + 0.3 * kz_hs_noise_reference(0, 0, 0, 0, 1);
    const struct {
        bool additive, up;
        double w_max, want;
    } steps[] = {{false, true, 9, 1 + (0.2 - 0.05) * gain},
                 {false, false, 9, 1 - (0.1 + 0.02) * gain},
                 {true, true, 9, 1 + (0.2 * gain - 0.05)},
                 {true, false, 9, 1 - (0.1 * gain + 0.02)},
                 {false, true, 1.001, 1.001}};
    for (int i = 0; i < KZ_COUNT(steps); i++) {
        uint32_t x = 2 | steps[i].up, d = 2;
        uint64_t counts[16] = {0};
        kz_hs_update_rules rules = one_sample(&x, &d, 1);
        kz_hs_reference_cell cell = wide_cell;
        rules.noise = 0.3;
        rules.additive = steps[i].additive;
        cell.slope_up = -0.05;
        cell.slope_down = 0.02;
        cell.w_max = steps[i].w_max;
        kz_hs_update_reference(&rules, &cell, counts);
        assert_near(cell.w, steps[i].want, 1e-15);
        assert_true(cell.w == cell.w_max ? cell.w_error == 0 : cell.w_error > 0);
        assert_true(cell.w_error < 1e-5);
    }
}

static void a_run_of_decays_may_give_zero_only_once_its_product_underflows(void **state) {
    for (int slots = 12; slots <= 13; slots++) {
        uint32_t used = (2U << slots) - 2, x = 0x55555555 & used, d = ~x & used;
        uint64_t counts[16] = {0};
        kz_hs_update_rules rules = one_sample(&x, &d, slots);
        kz_hs_reference_cell cell = wide_cell;
        rules.decay = 0x1p-10;
        cell.w = 0x1p20;
        kz_hs_update_reference(&rules, &cell, counts);
        assert_true(cell.w == ldexp(1, 20 - 10 * slots));
        assert_true(slots == 13 ? cell.w_error == cell.w : cell.w_error < cell.w / 100);
    }
}

/* ---- Shared arithmetic ---- */

static void gains_follow_the_management_rules(void **state) {
    for (int trial = 0; trial < 2000; trial++) {
        kz_hs_pulses_args args = {.bl = 1 + random_below(100),
                                  .lr = 0.01F,
                                  .dw_min = 0.001F,
                                  .bl_management = random_below(2),
                                  .update_management = random_below(2)};
        float xm = (float)(1 + random_below(500)) / 97,
              largest_d = (float)(1 + random_below(500)) / 89;
        double k = args.lr * xm * largest_d / args.dw_min, bl = (double)args.bl;
        double length = args.bl_management ? fmin(ceil(k), bl) : bl;
        double dm = k > bl ? largest_d * bl / k : largest_d, gain = sqrt(10 / length);
        double balance = args.update_management ? sqrt(xm / dm) : 1;
        hs_sample sample = hs_scale_sample(&args, 0, xm, largest_d);
        assert_int_equal(sample.length, (int)length);
        assert_near(sample.d_gain / (gain * balance), 1, 1e-6);
        assert_near(sample.x_gain / (gain / balance), 1, 1e-6);
    }
}

static void zero_vectors_fire_nothing_but_keep_their_signs(void **state) {
    const float x[] = {-2, 3, 0, -0.0F}, d[] = {0, -1};
    const uint32_t x_signs[] = {1, 0, 0, 0}, d_signs[] = {0, 1};
    uint32_t x_pulses[4], d_pulses[2];
    for (int stream = 0; stream < 2; stream++) {
        kz_hs_pulse_rules rules = {2, 1, 2, 31, 0, 0, 1, 0.001F, stream, true, true};
        kz_hs_pulses_reference(&rules, x, d, x_pulses, d_pulses);
        assert_memory_equal(x_pulses, x_signs, sizeof x_signs);
        assert_memory_equal(d_pulses, d_signs, sizeof d_signs);
    }
}

static uint32_t random_slots(void) {
    uint32_t slots = ~0U;
    for (int thinning = random_below(7); thinning > 0; thinning--)
        slots &= random_word();
    return slots;
}

/* The word is a sample's second, so that all 32 of its bits are slots. */
static void a_whole_word_equals_its_slots_in_turn(void **state) {
    const hs_physics physics = {.log2_decay = -1};
    for (int trial = 0; trial < 200000; trial++) {
        uint32_t opposite = (uint32_t)random_below(2);
        uint32_t x[] = {opposite, random_slots()}, d[] = {0, random_slots()};
        uint64_t counts[16] = {0};
        kz_hs_update_rules rules = one_sample(x, d, 63);
        kz_hs_reference_cell slow = wide_cell;
        slow.state = random_below(5);
        hs_cell fast = {1, 0.2F, 0.1F, 0, 0, -9, 9, (uint32_t)slow.state};
        kz_hs_update_reference(&rules, &slow, counts);

        hs_word word = hs_read_word(x[1], d[1], ~0U, opposite, &fast.state);
        hs_apply_word(&fast, &physics, (hs_features){.half_select = true}, word.steps, word.decays,
                      opposite, 0);
        assert_int_equal(fast.state, slow.state);
        assert_near(fast.w, slow.w, slow.w_error);
        for (uint32_t t = 0; t < 16; t++) {
            uint32_t inside = (t & 4 ? word.from_d : word.from_x) >> 16 * (t % 2) & 0xFFFF;
            bool applies = hs_keeps_signs(t) && t / 8 == opposite;
            assert_int_equal(counts[t], (word.entry == hs_entry_of(t)) + (applies ? inside : 0));
        }
    }
}

/* One cell through samples of one word, whose bit 31 catches the carries, or of two full ones. */
static void follow_chains(int batch, int words, uint32_t *x, uint32_t *d) {
    const hs_physics physics = {.log2_decay = -0x1p-8F};
    kz_hs_update_rules rules = one_sample(x, d, 32 * words - 1);
    rules.batch = batch;
    rules.decay = exp2((double)physics.log2_decay);
    kz_hs_reference_cell slow = wide_cell;
    slow.state = random_below(5);
    hs_cell fast = {1, 0.2F, 0.1F, 0, 0, -9, 9};
    hs_chains chains = hs_chains_of((uint32_t)slow.state);
    hs_moves moves = {0};
    uint64_t counts[16] = {0};
    kz_hs_update_reference(&rules, &slow, counts);

    for (int i = 0; i < batch * words; i++) {
        uint32_t opposite = (x[i - i % words] ^ d[i - i % words]) & 1,
                 slots = i % words ? ~0U : ~1U;
        uint32_t x_slots = (x[i] & slots) >> (words == 1), d_slots = (d[i] & slots) >> (words == 1);
        uint32_t decays = hs_advance(&chains, &moves, x_slots, d_slots, opposite, words > 1);
        hs_apply_word(&fast, &physics, (hs_features){.half_select = true}, x_slots & d_slots,
                      decays, opposite, 0);
    }
    assert_int_equal(hs_state_of(&chains), slow.state);
    assert_near(fast.w, slow.w, slow.w_error);
    for (uint32_t classes = 0; classes < 4; classes++)
        for (uint32_t signs = 0; signs < 4; signs++)
            assert_int_equal(hs_moves_with(hs_moves_between(&moves, classes), signs),
                             counts[hs_transition_of(classes, signs)]);
}

static void chains_equal_the_slots_in_turn(void **state) {
    uint32_t x[HS_MOVES_WORDS], d[HS_MOVES_WORDS];
    for (int trial = 0; trial < 40000; trial++) {
        int batch = 1 + random_below(8), words = 1 + trial % 2;
        for (int i = 0; i < batch * words; i++) {
            x[i] = (random_slots() & ~1U) | (random_word() & 1);
            d[i] = random_slots();
        }
        follow_chains(batch, words, x, d);
    }
}

/* With one line firing throughout, a sum of marks is at its largest. If the sign changes with every
 * sample, so are the crossings. */
static void the_counts_hold_as_many_words_as_they_claim(void **state) {
    uint32_t x[HS_MOVES_WORDS], d[HS_MOVES_WORDS];
    for (uint32_t signs = 0; signs < 4; signs++) {
        for (int i = 0; i < HS_MOVES_WORDS; i++) {
            x[i] = ~1U | (signs >> i % 2 & 1);
            d[i] = 0;
        }
        follow_chains(HS_MOVES_WORDS, 1, x, d);
    }
}

/* The draws include every float in both tails, where the logarithm is steepest. A quarter of the
 * bound is enough here, which leaves the rest for a hardware logarithm. */
static void the_short_gain_is_within_the_bound_of_a_step(void **state) {
    const float noises[] = {0x1p-149F, 1e-30F, 1e-6F, 0.3F, 1, 100, 1e30F};
    for (int n = 0; n < KZ_COUNT(noises); n++) {
        double noise = noises[n];
        hs_gain_polynomial polynomial = hs_gain_polynomial_of(noises[n]);
        for (int i = -30000; i < 60000; i++) {
            uint32_t bits = i < 30000 ? 0x80000000U + 64 * (uint32_t)i : random_word();
            double u = kz_hs_uniform(bits), xi = kz_hs_normal_reference(u, log2(1 - u * u));
            assert_near(hs_gain(&polynomial, bits), 1 + noise * xi, 0x1p-16 * noise + 0x1p-24);
        }
    }
}

/* ---- Entry points ---- */

/* Makes one change to a call that is right, and expects it to be refused. */
#define assert_change_refused(op, change, reason)                                                  \
    do {                                                                                           \
        op##_call call;                                                                            \
        make_##op##_call(&call);                                                                   \
        assert_int_equal(kz_hs_##op(&call.args, &on_cpu), KZ_OK);                                  \
        call.change;                                                                               \
        assert_refused(kz_hs_##op(&call.args, &on_cpu), reason);                                   \
    } while (0)

typedef struct {
    float x[2][3], d[2][2];
    uint32_t x_pulses[2][3], d_pulses[2][2];
    kz_hs_pulses_args args;
} pulses_call;

static void make_pulses_call(pulses_call *c) {
    *c = (pulses_call){.args = {sizeof c->args, 3, 2, 2, 31, .lr = 1, .dw_min = 1, .x = c->x[0],
                                .d = c->d[0], c->x_pulses[0], c->d_pulses[0]}};
}

static void bad_pulse_calls_are_refused(void **state) {
    assert_change_refused(pulses, args.size = 8, "sizeof(kz_hs_pulses_args)");
    assert_change_refused(pulses, args.bl = 0, "bl is 0; it takes 1 to 1023");
    assert_change_refused(pulses, args.bl = 1024, "1 to 1023");
    assert_change_refused(pulses, args.x_size = -1, "0 to 2147483647");
    assert_change_refused(pulses, args.batch = -1, "batch is -1");
    assert_change_refused(pulses, args.lr = -1, "lr is -1; it must be finite and 0 or more");
    assert_change_refused(pulses, args.dw_min = 0, "dw_min is 0; it must be finite and above 0");
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): on purpose */
    assert_change_refused(pulses, args.pulse = KZ_HS_STREAM + 1, "stochastic or stream");
    assert_change_refused(pulses, args.d_pulses = NULL, "d_pulses is NULL");
    assert_change_refused(pulses, x[1][2] = NAN, "x[1, 2] is nan");
    assert_change_refused(pulses, d[1][0] = -INFINITY, "d[1, 0] is -inf");
}

typedef struct {
    uint32_t x_pulses[2][3], d_pulses[2][2];
    float step_up[6], step_down[6], w_min[6], w_max[6], w[6];
    uint8_t state[6];
    uint64_t counts[2 * KZ_HS_TRANSITIONS];
    kz_hs_update_args args;
} update_call;

static void make_update_call(update_call *c) {
    *c = (update_call){.args = {sizeof c->args, 3, 2, 2, 8, .decay = 1, .dw_min = 1,
                                .half_select = true, .track = true, c->x_pulses[0], c->d_pulses[0],
                                c->step_up, c->step_down, c->w_min, c->w_max, .w = c->w,
                                .state = c->state, c->counts}};
    for (int i = 0; i < 6; i++)
        c->step_up[i] = c->step_down[i] = c->w_max[i] = 1;
    c->x_pulses[0][0] = 1 << 8;
}

static void bad_update_calls_are_refused(void **state) {
    assert_change_refused(update, args.size = 8, "sizeof(kz_hs_update_args)");
    assert_change_refused(update, args.decay = 1.5F, "decay is 1.5; it takes 0 to 1");
    assert_change_refused(update, args.decay = NAN, "0 to 1");
    assert_change_refused(update, args.noise = -1, "noise is -1");
    assert_change_refused(update, args.write_noise = -1, "write_noise is -1");
    assert_change_refused(update, args.write_noise = 1, "w_read is NULL");
    assert_change_refused(update, args.model = KZ_HS_LINEAR, "slope_up is NULL");
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): on purpose */
    assert_change_refused(update, args.model = KZ_HS_LINEAR_ADDITIVE + 1, "model must be");
    assert_change_refused(update, args.counts = NULL, "counts is NULL");
}

static void bad_cells_and_trains_are_refused_with_their_position(void **state) {
    assert_change_refused(update, state[5] = 5, "state[1, 2] is 5; it must be 0 to 4");
    assert_change_refused(update, w_min[3] = 2, "w_min[1, 0] is 2; it must be at most its w_max");
    assert_change_refused(update, step_up[2] = -1, "step_up[0, 2] is -1; it must be above 0");
    assert_change_refused(update, step_down[1] = 0, "step_down[0, 1] is 0");
    assert_change_refused(update, w[4] = NAN, "w[1, 1] is nan");
    assert_change_refused(update, x_pulses[1][2] = 1 << 9,
                          "x_pulses[1, 0, 2] has a pulse after slot bl");
    assert_change_refused(update, d_pulses[0][1] = 1U << 31, "d_pulses[0, 0, 1]");
}

static void empty_calls_need_no_buffers(void **state) {
    kz_hs_pulses_args pulses = {sizeof pulses, 5, 5, 0, 31, .dw_min = 1};
    kz_hs_update_args update = {sizeof update, 0, 0, 9, 31, .dw_min = 1, .half_select = true};
    assert_int_equal(kz_hs_pulses(&pulses, &on_cpu), KZ_OK);
    assert_int_equal(kz_hs_update(&update, &on_cpu), KZ_OK);
    assert_int_equal(kz_hs_update(&update, NULL), KZ_BAD_INPUT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_follows_the_worked_example),
        cmocka_unit_test(only_a_change_of_class_decays_and_decay_does_not_clamp),
        cmocka_unit_test(each_model_steps_by_its_formula),
        cmocka_unit_test(a_run_of_decays_may_give_zero_only_once_its_product_underflows),
        cmocka_unit_test(gains_follow_the_management_rules),
        cmocka_unit_test(zero_vectors_fire_nothing_but_keep_their_signs),
        cmocka_unit_test(a_whole_word_equals_its_slots_in_turn),
        cmocka_unit_test(chains_equal_the_slots_in_turn),
        cmocka_unit_test(the_counts_hold_as_many_words_as_they_claim),
        cmocka_unit_test(the_short_gain_is_within_the_bound_of_a_step),
        cmocka_unit_test(bad_pulse_calls_are_refused),
        cmocka_unit_test(bad_update_calls_are_refused),
        cmocka_unit_test(bad_cells_and_trains_are_refused_with_their_position),
        cmocka_unit_test(empty_calls_need_no_buffers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The statistics, and the timer on a scripted device that has a gate and sensors. */
#include "unit.h"

#include "measure/timer.h"

static void the_interval_is_the_binomial_one(void **state) {
    float ranks[100];
    for (int i = 0; i < 100; i++)
        ranks[i] = (float)(i * 37 % 100 + 1);
    kz_summary hundred = kz_summarize(ranks, 100), six = kz_summarize(ranks, 6);
    assert_true(hundred.median == 50.5 && hundred.low == 40 && hundred.high == 61);
    assert_true(six.low == 1 && six.high == 86);
}

static void the_interval_holds_the_median_95_times_in_100(void **state) {
    int held = 0;
    for (int trial = 0; trial < 2000; trial++) {
        float samples[200];
        int count = KZ_MIN_SAMPLES + random_below(190);
        for (int i = 0; i < count; i++)
            samples[i] = (float)-log((random_word() + 1.0) * 0x1p-32);
        kz_summary s = kz_summarize(samples, count);
        held += s.low <= log(2) && log(2) <= s.high;
    }
    assert_in_range(held, 1890, 1960);
}

typedef struct {
    double microseconds, noise;
    bool outlasts_gate;
} kernel;

static struct {
    char calls[32]; /* the last sample's, a letter each */
    char last_sample[32];
    kernel *running;
    int readings;
} script;

static kz_status note(char letter) {
    kz_append(script.calls, sizeof script.calls, "%c", letter);
    return KZ_OK;
}

static kz_status wait(kz_device *device) {
    return note('w');
}

static kz_status unpin(kz_device *device) {
    return note('u');
}

static kz_status evict(kz_device *device) {
    return note('e');
}

static kz_status close_gate(kz_device *device) {
    return note('[');
}

static bool open_gate(kz_device *device) {
    note(']');
    return !script.running->outlasts_gate;
}

static kz_status stamp(kz_device *device, int which) {
    return note('|');
}

static kz_status elapsed(kz_device *device, double *microseconds) {
    *microseconds = script.running->microseconds + script.running->noise * random_below(1000) / 1e3;
    if (script.running->outlasts_gate && strchr(script.calls, '['))
        *microseconds = 1e5;
    memcpy(script.last_sample, script.calls, sizeof script.calls);
    script.calls[0] = '\0';
    return KZ_OK;
}

static kz_readings sense(kz_device *device) {
    script.calls[0] = '\0';
    return script.readings++ ? (kz_readings){true, 1200, 2600, 70, 0, 4}
                             : (kz_readings){true, 1980, 2600, 40, 0, 0};
}

static kz_status prepare(void *closure) {
    return note('p');
}

static kz_status launch(void *closure) {
    script.running = closure;
    return note('L');
}

static kz_status stopped(void *closure) {
    return note('s');
}

static kz_timed launches[2];

static kz_readings timer(kernel *kernels, int count, kz_mode mode, double budget_seconds) {
    kz_device device = {.wait = wait,
                        .evict = evict,
                        .unpin = unpin,
                        .close_gate = close_gate,
                        .open_gate = open_gate,
                        .stamp = stamp,
                        .elapsed = elapsed,
                        .sense = sense};
    kz_readings readings;
    memset(&script, 0, sizeof script);
    for (int i = 0; i < count; i++)
        launches[i] = (kz_timed){prepare, launch, NULL, &kernels[i], .stopped = stopped};
    assert_int_equal(kz_time_in_turns(&device, launches, count,
                                      (kz_timer_options){mode, budget_seconds}, &readings),
                     KZ_OK);
    return readings;
}

static void only_the_launch_lies_between_the_stamps(void **state) {
    timer(&(kernel){10}, 1, KZ_COLD, 60);
    assert_string_equal(script.last_sample, "upe[|L|s]w");
    timer(&(kernel){10}, 1, KZ_HOT, 60);
    assert_string_equal(script.last_sample, "upLwp[|L|s]w");
}

static void all_take_turns_until_the_noisiest_settles(void **state) {
    timer((kernel[]){{100}, {100, 10}}, 2, KZ_COLD, 60);
    kz_summary noisy = launches[1].timing.summary;
    assert_int_equal(launches[0].timing.count, launches[1].timing.count);
    assert_in_range(launches[1].timing.count, 60, KZ_MAX_SAMPLES - 1);
    assert_true(noisy.high - noisy.low <= 0.01 * noisy.median);
}

static void sampling_ends_at_the_budget_or_the_cap(void **state) {
    timer(&(kernel){1, 100}, 1, KZ_COLD, 0);
    assert_int_equal(launches[0].timing.count, KZ_MIN_SAMPLES);
    timer(&(kernel){1, 100}, 1, KZ_COLD, 60);
    assert_int_equal(launches[0].timing.count, KZ_MAX_SAMPLES);
}

static void a_launch_that_outlasts_the_gate_is_timed_without_it(void **state) {
    timer((kernel[]){{10}, {20, 0, true}}, 2, KZ_COLD, 60);
    assert_true(launches[0].timing.gated);
    assert_false(launches[1].timing.gated);
    for (int i = 0; i < launches[1].timing.count; i++)
        assert_true(launches[1].timing.samples[i] == 20);
}

static void the_worst_readings_are_kept(void **state) {
    kz_readings worst = timer(&(kernel){10}, 1, KZ_COLD, 60);
    assert_true(worst.sm_mhz == 1200 && worst.temperature_c == 70 && worst.throttle == 4);
}

static void a_tie_is_one_percent_and_half_a_microsecond(void **state) {
    assert_true(kz_is_tie(100, 101.4) && kz_is_tie(3.5, 3));
    assert_false(kz_is_tie(100, 101.6) || kz_is_tie(3.6, 3));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_interval_is_the_binomial_one),
        cmocka_unit_test(the_interval_holds_the_median_95_times_in_100),
        cmocka_unit_test(only_the_launch_lies_between_the_stamps),
        cmocka_unit_test(all_take_turns_until_the_noisiest_settles),
        cmocka_unit_test(sampling_ends_at_the_budget_or_the_cap),
        cmocka_unit_test(a_launch_that_outlasts_the_gate_is_timed_without_it),
        cmocka_unit_test(the_worst_readings_are_kept),
        cmocka_unit_test(a_tie_is_one_percent_and_half_a_microsecond)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

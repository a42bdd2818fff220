/* What the copies and the driver, together, say of a timing. */
#include "unit.h"

#include "measure/disturbance.h"

enum { SAMPLES = 20, TRAFFIC = 300000000 };

static const kz_ceilings ceilings = {.launch_us = 3, .copy_gbps = 3000};
static kz_timed copies[KZ_COPY_METHODS];

/* The ceilings predict 103 us. The first `late` samples of our own copy take `late_us`. */
static bool are_unsteady(kz_device_kind kind, float us, int late, float late_us) {
    for (int method = 0; method < KZ_COPY_METHODS; method++) {
        kz_timing *timing = &copies[method].timing;
        for (timing->count = 0; timing->count < SAMPLES; timing->count++)
            timing->samples[timing->count] =
                method == KZ_COPY_OURS && timing->count < late ? late_us : us;
        timing->summary = kz_summarize(timing->samples, SAMPLES);
    }
    return kz_were_copies_unsteady(&(kz_device_info){.kind = kind}, &ceilings, copies, TRAFFIC);
}

static void slow_or_scattered_copies_tell_of_a_neighbour(void **state) {
    assert_false(are_unsteady(KZ_DEVICE_CUDA, 108, 0, 0));
    assert_false(are_unsteady(KZ_DEVICE_CUDA, 103, 2, 2000));
    assert_true(are_unsteady(KZ_DEVICE_CUDA, 103, 7, 2000));
    assert_true(are_unsteady(KZ_DEVICE_CUDA, 140, 0, 0));
    assert_false(are_unsteady(KZ_DEVICE_CPU, 140, 7, 200));
    assert_true(are_unsteady(KZ_DEVICE_CPU, 140, 7, 4000));
    assert_true(are_unsteady(KZ_DEVICE_CPU, 900, 0, 0));
}

static void any_witness_can_say_disturbed(void **state) {
    const kz_readings each[] = {{true, .other_processes = 1},
                                {true, .throttle = 4},
                                {true, .copies_unsteady = true},
                                {.copies_unsteady = true}};
    for (int i = 0; i < KZ_COUNT(each); i++)
        assert_int_equal(kz_disturbance_of(each[i], 100, 100), KZ_DISTURBED);
}

static void undisturbed_needs_evidence(void **state) {
    const kz_readings alone = {true}, refused = {true, .other_processes = -1}, none = {0};
    assert_int_equal(kz_disturbance_of(alone, 20, 20000), KZ_UNDISTURBED);
    assert_int_equal(kz_disturbance_of(refused, 20, 20000), KZ_NO_EVIDENCE);
    assert_int_equal(kz_disturbance_of(none, 20, 20000), KZ_NO_EVIDENCE);
    assert_int_equal(kz_disturbance_of(refused, 100, 120), KZ_UNDISTURBED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(slow_or_scattered_copies_tell_of_a_neighbour),
        cmocka_unit_test(any_witness_can_say_disturbed),
        cmocka_unit_test(undisturbed_needs_evidence)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

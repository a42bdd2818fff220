/* Judging on a device that counts what is brought from it, and inputs that are nudged. */
#include "unit.h"

#include "cases/elements.h"
#include "verify/audit.h"

#include <stdlib.h>

enum { COUNT = 3000 };

typedef struct {
    size_t size;
    const uint8_t *x;
    float *y;
} kz_widen_args;

static struct {
    int64_t downloaded;
    int answers, released;
    float error; /* of the variant's last element */
} seen;

static void layout(const kz_case *c, kz_layout *l) {
    kz_add_view(l, (kz_view){"x", KZ_F8_E4M3, KZ_SHAPE(COUNT), KZ_IN});
    kz_add_view(l, (kz_view){"y", KZ_F32, KZ_SHAPE(COUNT), KZ_OUT, KZ_BOUNDED});
}

static kz_status generate(const kz_case *c, const kz_buffers *inputs) {
    for (int i = 0; i < COUNT; i++)
        ((uint8_t *)kz_data(inputs, "x"))[i] = (uint8_t)i;
    return KZ_OK;
}

static void bind(const kz_case *c, const kz_buffers *device, void *args) {
    *(kz_widen_args *)args = (kz_widen_args){0, kz_data(device, "x"), kz_data(device, "y")};
}

static kz_status expect(kz_expected *expected) {
    static double want[COUNT], error[COUNT];
    kz_widen(KZ_F8_E4M3, kz_data(expected->device_inputs, "x"), 0, COUNT, want);
    error[COUNT - 1] = 1;
    kz_expect(expected, "y", want, error);
    seen.answers++;
    return KZ_OK;
}

static void release(kz_expected *expected) {
    seen.released++;
}

static const kz_axis axes[] = {{0}};
KZ_OP(widen, .axes = axes, .layout = layout, .generate = generate, .bind = bind,
      KZ_ADAPTER(.expect = expect, .release = release, .on_device = true));

static kz_status run(const void *args, const kz_context *context) {
    const kz_widen_args *a = args;
    for (int i = 0; i < COUNT; i++)
        a->y[i] = (float)kz_element_value(KZ_F8_E4M3, (kz_element){a->x[i]});
    a->y[COUNT - 1] += seen.error;
    return KZ_OK;
}

static kz_status upload(kz_device *device, void *to, const void *from, int64_t bytes) {
    memcpy(to, from, (size_t)bytes);
    return KZ_OK;
}

static kz_status download(kz_device *device, void *to, const void *from, int64_t bytes) {
    seen.downloaded += bytes;
    return upload(device, to, from, bytes);
}

static kz_status audit_launch(kz_auditor *auditor, kz_trial *trial, float error) {
    seen.error = error;
    assert_int_equal(kz_launch_trial(trial), KZ_OK);
    return kz_audit(auditor, trial);
}

static void only_a_failure_goes_to_the_host(void **unused) {
    static const kz_variant variant = {"widen", "plain", .run = run};
    static kz_activity activity;
    static kz_job_state state = {.activity = &activity, .c = {&kz_op_widen}, .trial_count = 1};
    kz_device *cpu;
    assert_int_equal(kz_open_cpu(&cpu), KZ_OK);
    kz_device remote = *cpu;
    remote.upload = upload;
    remote.download = download;
    kz_trial trial = {&state, .variant = &variant};
    kz_verifier verifier;
    state.device = &remote;
    state.trials = &trial;
    state.dumper.wanted = (bool[]){false};
    layout(&state.c, &state.layout);
    assert_int_equal(kz_open_guarded(&state.guarded, &remote, &state.layout, state.positioning, 0),
                     KZ_OK);
    assert_int_equal(kz_open_verifier(&verifier, &state, 0), KZ_OK);

    seen.error = 0.25F;
    assert_int_equal(kz_verify(&verifier, (kz_round){.launches = 2, .before_timing = true}), KZ_OK);
    assert_int_equal(trial.verdict, KZ_PASS);
    assert_near(trial.findings.error_ratio, 0.25, 1e-6);
    kz_auditor auditor = {&verifier};
    assert_int_equal(audit_launch(&auditor, &trial, -0.5F), KZ_OK);
    assert_int_equal(audit_launch(&auditor, &trial, 0.75F), KZ_OK);
    assert_near(trial.findings.error_ratio, 0.75, 1e-6);
    assert_int_equal(seen.downloaded, 0);

    assert_int_equal(audit_launch(&auditor, &trial, 1.01F), KZ_FAILED);
    assert_message("1 of 3000 wrong: the last element");
    assert_true(seen.downloaded > 0);
    kz_close_auditor(&auditor);
    kz_close_verifier(&verifier);
    kz_close_guarded(&state.guarded);
    assert_int_equal(seen.answers, 1);
    assert_int_equal(seen.released, 1);
}

static void nudged_bytes_stay_finite_and_differ_from_set_to_set(void **unused) {
    kz_case c = {&kz_op_widen};
    kz_layout l = {0};
    uint8_t x[2][COUNT];
    layout(&c, &l);
    for (int set = 0; set < 2; set++) {
        kz_input_set nudged = {KZ_NUDGED_SET, .entropy = 1 + (uint64_t)set};
        assert_int_equal(kz_make_set(&c, nudged, NULL, &(kz_buffers){&l, {x[set]}}), KZ_OK);
        for (int i = 0; i < 256; i++) {
            int magnitude = i & 0x7F, change = x[set][i] ^ i;
            if (magnitude >= 4 && magnitude < 0x7C)
                assert_in_range(change, 1, 3);
            else if (magnitude > 0)
                assert_int_equal(change, 0);
        }
    }
    assert_memory_not_equal(x[0] + 1, x[1] + 1, 127);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_failure_goes_to_the_host),
        cmocka_unit_test(nudged_bytes_stay_finite_and_differ_from_set_to_set)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The plain comparison that the self-test sets beside kzoo's checks, and the case that it gets. */
#include "unit.h"

#include "cases/ordinary.h"
#include "run/allclose.h"
#include "verify/compare.h"

#include <kzoo/float16.h>
#include <kzoo/harness.h>

static double between(float got, float want) {
    return kz_least_tolerance(KZ_F32, &got, &want, 1);
}

static void the_tolerance_is_both_absolute_and_relative_to_the_reference(void **state) {
    assert_true(between(0.25F, 0) == 0.25);
    assert_true(between(-4, -3) == 0.25);
    assert_true(between(-3, -4) == 0.2);
    assert_true(between(-0.0F, 0) == 0);
    uint16_t got = kz_to_bf16(1.5F), want = kz_to_bf16(1);
    assert_true(kz_least_tolerance(KZ_BF16, &got, &want, 1) == 0.25);
}

static void nan_and_infinity_must_meet_their_like(void **state) {
    const float values[] = {NAN, INFINITY, -INFINITY, 1};
    for (int got = 0; got < KZ_COUNT(values); got++)
        for (int want = 0; want < KZ_COUNT(values); want++)
            assert_true(between(values[got], values[want]) == (got == want ? 0 : KZ_HOPELESS));
    assert_true(between(-NAN, NAN) == 0);
}

static void integers_must_be_equal(void **state) {
    int64_t want = INT64_C(1) << 60, got = want + 1;
    assert_true(kz_least_tolerance(KZ_I64, &got, &want, 1) == KZ_HOPELESS);
    assert_true(kz_least_tolerance(KZ_I64, &want, &want, 1) == 0);
}

static void one_wrong_element_is_found_anywhere(void **state) {
    enum { COUNT = 2 * KZ_CHUNK + 3 };
    static float got[COUNT], want[COUNT];
    for (int at = 0; at < COUNT; at++) {
        got[at] = 0.5F;
        assert_true(kz_least_tolerance(KZ_F32, got, want, COUNT) == 0.5);
        got[at] = 0;
    }
}

static void an_ordinary_case_changes_one_size_and_the_type_at_most(void **state) {
    for (int o = 0; o < kz_zoo.op_count; o++) {
        const kz_op *op = kz_zoo.ops[o];
        kz_case defaults, ordinary;
        assert_int_equal(kz_default_case(op, 7, &defaults), KZ_OK);
        assert_int_equal(kz_ordinary_case(op, 7, &ordinary), KZ_OK);
        int changed = 0, dtype = kz_axis_index(op, "dtype");
        for (int a = 0; a < kz_axis_count(op); a++)
            changed += a != dtype && ordinary.values[a] != defaults.values[a];
        assert_true(changed <= 1 && ordinary.seed == 7);
        assert_true(dtype < 0 || kz_is(&ordinary, "dtype", "f32"));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_tolerance_is_both_absolute_and_relative_to_the_reference),
        cmocka_unit_test(nan_and_infinity_must_meet_their_like),
        cmocka_unit_test(integers_must_be_equal),
        cmocka_unit_test(one_wrong_element_is_found_anywhere),
        cmocka_unit_test(an_ordinary_case_changes_one_size_and_the_type_at_most)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

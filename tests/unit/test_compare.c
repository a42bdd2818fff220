/* Bounds, and the description of what is wrong. */
#include "unit.h"

#include "cases/elements.h"
#include "verify/compare.h"

#include <kzoo/float16.h>

static bool passes(kz_type type, double want, double error, double got) {
    return kz_element_ratio(type, (kz_bounded){want, error}, got) <= 1;
}

static void the_bound_adds_half_a_unit_in_the_last_place(void **state) {
    assert_true(kz_bound(KZ_F32, (kz_bounded){1.5, 0}) == 0x1p-24);
    assert_true(kz_bound(KZ_BF16, (kz_bounded){-3, 0.25}) == 0.25 + 0x1p-7);
    assert_true(kz_bound(KZ_F16, (kz_bounded){1.75, 0.25}) == 0.25 + 0x1p-10);
    assert_true(kz_bound(KZ_F16, (kz_bounded){0, 0}) == 0x1p-25);
}

static void the_nearest_value_passes_and_the_next_one_fails(void **state) {
    for (int trial = 0; trial < 20000; trial++) {
        /* An odd mantissa is never halfway. */
        float want = kz_bits_float((random_word() & 0x807FFFFF) | 1 |
                                   (uint32_t)(100 + random_below(42)) << 23);
        uint16_t half = kz_to_f16(want), brain = kz_to_bf16(want);
        assert_true(passes(KZ_F16, want, 0, kz_from_f16(half)));
        assert_true(passes(KZ_BF16, want, 0, kz_from_bf16(brain)));
        assert_false(passes(KZ_F16, want, 0, kz_from_f16(half ^ 1)));
        assert_false(passes(KZ_BF16, want, 0, kz_from_bf16(brain ^ 1)));
    }
}

static void nan_and_infinity_pass_only_where_expected(void **state) {
    assert_false(passes(KZ_F32, 1, 1e30, NAN));
    assert_false(passes(KZ_F32, 1, 1e30, INFINITY));
    assert_false(passes(KZ_F32, NAN, 0, 1));
    assert_true(passes(KZ_F32, NAN, NAN, NAN));
    assert_true(kz_element_ratio(KZ_F32, (kz_bounded){0, 0, true}, NAN) == 0);
    assert_true(passes(KZ_F32, -INFINITY, INFINITY, -INFINITY));
    assert_false(passes(KZ_F32, INFINITY, INFINITY, 3e38));
    assert_false(passes(KZ_F32, 1, INFINITY, 2));

    assert_true(passes(KZ_F16, 65519, 1, INFINITY));
    assert_false(passes(KZ_F16, 65519, 0.5, INFINITY));
    assert_false(passes(KZ_F16, 1e5, 1, -INFINITY));
    assert_false(passes(KZ_F16, 1e5, 1, 65504));
}

static void an_8_bit_float_may_saturate_only_where_it_overflows(void **state) {
    assert_true(passes(KZ_F8_E4M3, 463, 1, NAN) && passes(KZ_F8_E4M3, -INFINITY, 0, NAN));
    assert_false(passes(KZ_F8_E4M3, 448, 1, NAN) || passes(KZ_F8_E4M3, 1, INFINITY, NAN));
    assert_true(passes(KZ_F8_E4M3, 1e4, 1, 448) && passes(KZ_F8_E4M3, -INFINITY, 0, -448));
    assert_false(passes(KZ_F8_E4M3, 1e4, 1, -448) || passes(KZ_F8_E4M3, 1e4, 1, 416));
    assert_false(passes(KZ_F8_E4M3, 400, 1, 448) || passes(KZ_F8_E4M3, NAN, 0, 448));
    assert_true(passes(KZ_F8_E5M2, 1e6, 1, INFINITY) && passes(KZ_F8_E5M2, 1e6, 1, 57344));
    assert_false(passes(KZ_F8_E5M2, 1e6, 1, NAN) || passes(KZ_F8_E5M2, 61000, 1, INFINITY));
    assert_true(kz_bound(KZ_F8_E4M3, (kz_bounded){0, 0}) == 0x1p-10);
    assert_true(kz_bound(KZ_F8_E5M2, (kz_bounded){3, 0}) == 0.25);
}

static void a_negative_bound_passes_nothing(void **state) {
    assert_false(passes(KZ_F32, 1, -0.5, 7) || passes(KZ_I8, 1, -0.5, 7));
}

static void decoding_agrees_with_the_processor(void **state) {
    for (int trial = 0; trial < 100000; trial++) {
        kz_type type = (kz_type)(trial % KZ_TYPES);
        uint64_t bits = (uint64_t)random_word() << 32 | random_word();
        bits = bits >> (64 - 8 * kz_type_size(type)) >> random_below(2) * random_below(16);
        double got = kz_decode(kz_type_info_of(type), bits);
        double want = kz_element_value(type, (kz_element){bits});
        assert_true(got == want || (isnan(got) && isnan(want)));
    }
}

static kz_view matrix(kz_type type, kz_check check, int64_t rows, int64_t columns) {
    kz_layout layout = {0};
    kz_add_view(&layout, (kz_view){"c", type, KZ_SHAPE(rows, columns), KZ_OUT, check});
    return layout.views[0];
}

static void the_quick_test_agrees_with_the_rule(void **state) {
    static const float values[] = {0, 1, 1.0000001F, 1.001F, -1, 3e38F, INFINITY, -INFINITY, NAN};
    enum { COUNT = 4 };
    kz_view view = matrix(KZ_F32, KZ_BOUNDED, 1, COUNT);
    for (int trial = 0; trial < 5000; trial++) {
        kz_bounded want[COUNT];
        float got[COUNT];
        double worst = 0;
        int wrong = 0;
        for (int i = 0; i < COUNT; i++) {
            double value = values[random_below(KZ_COUNT(values))];
            want[i] = (kz_bounded){value, 1e-6 * fabs(value), random_below(4) == 0};
            got[i] = random_below(2) ? (float)value : values[random_below(KZ_COUNT(values))];
            worst = fmax(worst, kz_element_ratio(KZ_F32, want[i], got[i]));
            wrong += kz_element_ratio(KZ_F32, want[i], got[i]) > 1;
        }
        kz_chunk chunk = {&view, 0, COUNT, want};
        kz_comparison seen = {0};
        kz_prepare_chunk(&chunk);
        kz_compare_chunk(&chunk, got, 0, &seen);
        assert_int_equal(seen.wrong.count, wrong);
        assert_near(seen.worst_ratio, worst, 1e-15 * worst);
    }
}

static void exact_means_the_bits(void **state) {
    const float want[] = {NAN, 0, 1}, got[] = {NAN, -0.0F, 1};
    kz_view view = matrix(KZ_F32, KZ_EXACT, 1, 3);
    kz_comparison seen = {0};
    kz_findings findings = {0};
    kz_compare_chunk(&(kz_chunk){&view, 0, 3, want}, got, 0xFF, &seen);
    kz_report_comparison(&seen, &view, got, &findings);
    assert_string_equal(findings.detail, "c[0, 1]: got -0 (0x80000000), want 0 (0x0), bound 0; "
                                         "1 of 3 wrong: element 1");
}

/* The elements go into two spreads at random, as threads would see them. */
static void expect_spread(const char *picture, const char *want) {
    kz_view view = matrix(KZ_U8, KZ_EXACT, 3, 4);
    kz_spread parts[2] = {{0}};
    char got[256] = "";
    for (int i = 11; i >= 0; i--)
        if (picture[i + i / 4] == 'x')
            kz_spread_add(&parts[random_below(2)], &view, i, false);
    kz_spread_merge(&parts[0], &parts[1]);
    kz_describe_spread(&parts[0], &view, got, sizeof got);
    assert_string_equal(strchr(got, ':') + 2, want);
}

static void the_spread_of_wrong_elements_is_named(void **state) {
    expect_spread("..xx ..xx ..xx", "the last 2 columns of every row");
    expect_spread(".... .... xxxx", "every column of the last row");
    expect_spread(".... .x.. ....", "column 1 of row 1");
    expect_spread(".... ..xx xxxx", "the last 6 elements");
    expect_spread("xxxx xxxx xxxx", "every element");
    expect_spread(".x.. x..x ..x.", "one in every 3, from element 1");
    expect_spread(".x.. .xx. ....", "scattered over columns 1 to 2 of the first 2 rows");
}

static void a_property_with_nan_or_no_finite_bound_fails(void **state) {
    static const double pairs[][2] = {{NAN, 1}, {1, NAN}, {1, INFINITY}, {1, 0}, {1, -1}, {2, 1}};
    for (int i = 0; i < KZ_COUNT(pairs); i++) {
        kz_findings findings = {0};
        kz_require(&findings, pairs[i][0], pairs[i][1], "broken");
        kz_require(&findings, 0.5, 1, "held");
        kz_remark(&findings, "a remark");
        assert_true(findings.error_ratio > 1 && isfinite(findings.error_ratio));
        assert_string_equal(findings.detail, "broken");
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bound_adds_half_a_unit_in_the_last_place),
        cmocka_unit_test(the_nearest_value_passes_and_the_next_one_fails),
        cmocka_unit_test(nan_and_infinity_pass_only_where_expected),
        cmocka_unit_test(an_8_bit_float_may_saturate_only_where_it_overflows),
        cmocka_unit_test(a_negative_bound_passes_nothing),
        cmocka_unit_test(decoding_agrees_with_the_processor),
        cmocka_unit_test(the_quick_test_agrees_with_the_rule),
        cmocka_unit_test(exact_means_the_bits),
        cmocka_unit_test(the_spread_of_wrong_elements_is_named),
        cmocka_unit_test(a_property_with_nan_or_no_finite_bound_fails)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

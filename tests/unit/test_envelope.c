/* An envelope holds what the judge passes, and nothing else. */
#include "unit.h"

#include "cases/elements.h"
#include "verify/envelope.h"

static const kz_type floats[] = {KZ_F32, KZ_F16, KZ_BF16, KZ_F64};

static kz_status no_properties(const kz_case *c, const kz_evidence *e, kz_findings *findings) {
    return KZ_OK;
}

/* One element on the CPU, with an envelope round the value `verified`. */
typedef struct {
    kz_layout layout;
    kz_guarded guarded;
    kz_envelope envelope;
} fixture;

static void draw(fixture *f, kz_view view, bool has_properties, kz_element verified,
                 kz_bounded expected) {
    kz_device *cpu;
    kz_op op = {.properties = has_properties ? no_properties : NULL};
    f->layout = (kz_layout){0};
    kz_add_view(&f->layout, view);
    assert_int_equal(kz_open_cpu(&cpu), KZ_OK);
    assert_int_equal(
        kz_open_guarded(&f->guarded, cpu, &f->layout, (kz_positioning){.offset = 1}, 0), KZ_OK);
    assert_int_equal(kz_begin_envelope(&f->envelope, &op, &(kz_buffers){&f->layout, {&verified}}),
                     KZ_OK);
    kz_widen_envelope(&f->envelope, 0, &(kz_chunk){f->layout.views, 0, 1, &expected});
    assert_int_equal(kz_place_envelope(&f->envelope, cpu), KZ_OK);
}

static bool holds(fixture *f, kz_element element) {
    bool within;
    kz_set_element(f->layout.views[0].type, f->guarded.live.data[0], 0, element);
    assert_int_equal(kz_is_enveloped(&f->envelope, &f->guarded, &within), KZ_OK);
    return within;
}

static void erase(fixture *f) {
    kz_drop_envelope(&f->envelope, f->guarded.device);
    kz_close_guarded(&f->guarded);
}

static double of_any_size(int least_exponent, int exponents) {
    return ldexp((double)(int32_t)random_word() * 0x1p-31,
                 least_exponent + random_below(exponents));
}

/* The sizes reach past f16's range at both ends, and a bound may span zero. In f64 the ends
 * are themselves rounded, so the envelope may fall short of them. */
static void it_agrees_with_the_judge_at_both_ends(void **state) {
    for (int trial = 0; trial < 2000; trial++) {
        kz_type type = floats[trial % KZ_COUNT(floats)];
        kz_bounded expected = {of_any_size(-28, 45)};
        expected.error = trial % 5 ? fabs(expected.want * of_any_size(-26, 29)) : 0;
        kz_element verified = kz_narrow(type, expected.want);
        if (kz_element_ratio(type, expected, kz_element_value(type, verified)) > 1 ||
            isinf(kz_element_value(type, verified)))
            continue;
        fixture f;
        draw(&f, (kz_view){"y", type, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED}, false, verified, expected);
        for (int side = -1; side <= 1; side += 2)
            for (int units = -3; units <= 3; units++) {
                kz_element got = kz_narrow(type, expected.want + side * kz_bound(type, expected));
                got.bits += (uint64_t)units;
                double value = kz_element_value(type, got);
                bool passes = kz_element_ratio(type, expected, value) <= 1;
                if (isfinite(value) && value != 0 && type != KZ_F64)
                    assert_int_equal(holds(&f, got), passes);
                else
                    assert_true(passes || !holds(&f, got));
            }
        kz_element inside = kz_narrow(type, expected.want + expected.error / 2);
        assert_true(holds(&f, inside) || isinf(kz_element_value(type, inside)));
        assert_false(holds(&f, kz_narrow(type, NAN)) || holds(&f, kz_narrow(type, -NAN)));
        erase(&f);
    }
}

/* Every code is tried, with wants that reach past both formats' ends. */
static void an_8_bit_envelope_holds_only_what_passes(void **state) {
    int widened = 0;
    for (int trial = 0; trial < 1000; trial++) {
        kz_type type = trial % 2 ? KZ_F8_E4M3 : KZ_F8_E5M2;
        kz_bounded expected = {of_any_size(-18, 38), .may_be_infinite = trial % 3 == 0};
        expected.error = fabs(expected.want * of_any_size(-4, 5));
        double largest = kz_type_info_of(type)->largest;
        kz_element verified = kz_narrow(type, trial % 9 ? expected.want : largest);
        fixture f;
        draw(&f, (kz_view){"y", type, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED}, false, verified, expected);
        for (kz_element got = {0}; got.bits < 256; got.bits++)
            if (holds(&f, got)) {
                assert_true(kz_element_ratio(type, expected, kz_element_value(type, got)) <= 1);
                widened += got.bits != verified.bits;
            }
        erase(&f);
    }
    assert_true(widened > 1000);
}

static void a_nan_admits_no_number(void **state) {
    fixture f;
    draw(&f, (kz_view){"y", KZ_F32, KZ_SHAPE(1), KZ_OUT, KZ_BOUNDED}, false, kz_narrow(KZ_F32, NAN),
         (kz_bounded){NAN, 1e30});
    assert_true(holds(&f, kz_narrow(KZ_F32, NAN)));
    assert_false(holds(&f, kz_narrow(KZ_F32, 0)) || holds(&f, kz_narrow(KZ_F32, INFINITY)));
    erase(&f);
}

static void an_exact_element_admits_only_itself(void **state) {
    static const kz_type types[] = {KZ_U8, KZ_I16, KZ_F32, KZ_I64};
    for (int t = 0; t < KZ_COUNT(types); t++) {
        fixture f;
        draw(&f, (kz_view){"y", types[t], KZ_SHAPE(1), KZ_OUT}, false, (kz_element){0},
             (kz_bounded){0, 9});
        assert_true(holds(&f, (kz_element){0}));
        for (int bit = 0; bit < 8 * kz_type_size(types[t]); bit++)
            assert_false(holds(&f, (kz_element){UINT64_C(1) << bit}));
        erase(&f);
    }
}

static void with_properties_it_reaches_as_far_as_rounding(void **state) {
    for (kz_check check = KZ_BOUNDED; check <= KZ_PROPERTY; check++)
        for (int sign = -1; sign <= 1; sign += 2) {
            fixture f;
            kz_element verified = kz_narrow(KZ_F32, 0.75 * sign);
            draw(&f, (kz_view){"y", KZ_F32, KZ_SHAPE(1), KZ_OUT, check}, true, verified,
                 (kz_bounded){0.75 * sign, 0.1});
            for (int units = -4; units <= 4; units++)
                assert_int_equal(holds(&f, (kz_element){verified.bits + (uint64_t)units}),
                                 units >= -2 && units <= 2);
            erase(&f);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_the_judge_at_both_ends),
        cmocka_unit_test(an_8_bit_envelope_holds_only_what_passes),
        cmocka_unit_test(a_nan_admits_no_number),
        cmocka_unit_test(an_exact_element_admits_only_itself),
        cmocka_unit_test(with_properties_it_reaches_as_far_as_rounding)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* SwiGLU's generated inputs are what their axis says, and its bounds are what swiglu.h says. */
#include "unit.h"

#include "cases/case.h"

#include <float.h>
#include <kzoo/float16.h>
#include <stdio.h>
#include <stdlib.h>

static kz_case c;
static kz_layout layout;
static kz_buffers inputs = {&layout};
static const char *const operands[] = {"a", "b", "dc"};

static int release(void **state) {
    for (int i = 0; i < KZ_MAX_VIEWS; i++) {
        free(inputs.data[i]);
        inputs.data[i] = NULL;
    }
    return 0;
}

static void set(const char *name, const char *text) {
    kz_value_list list;
    int axis = kz_axis_index(c.op, name);
    assert_int_equal(kz_parse_values(kz_axis_at(c.op, axis), text, &list), KZ_OK);
    c.values[axis] = list.values[0];
}

/* Gives the number of elements. */
static int64_t generate(const char *cols, const char *dtype, const char *values) {
    release(NULL);
    assert_int_equal(kz_default_case(kz_find_op(&kz_zoo, "swiglu_bwd"), 1, &c), KZ_OK);
    set("rows", "1");
    set("cols", cols);
    set("dtype", dtype);
    set("values", values);
    assert_int_equal(kz_case_layout(&c, &layout), KZ_OK);
    for (int i = 0; i < layout.view_count; i++)
        inputs.data[i] = malloc((size_t)kz_view_bytes(&layout.views[i]));
    assert_int_equal(c.op->generate(&c, &inputs), KZ_OK);
    return kz_integer(&c, "cols");
}

/* Each run of four bits takes its 16 values equally often, in every binade that has enough draws.
 * The leading bits are left out, since they follow the bell's slope. Gives how many had enough. */
static int check_mantissas(const float *values, int64_t count) {
    enum { WINDOWS = 15, ENOUGH = 800 };
    static int seen[256][WINDOWS][16];
    int totals[256] = {0}, binades = 0;
    memset(seen, 0, sizeof seen);
    for (int64_t i = 0; i < count; i++) {
        uint32_t bits = kz_float_bits(values[i]), binade = bits >> 23 & 255;
        totals[binade]++;
        for (int w = 0; w < WINDOWS; w++)
            seen[binade][w][bits >> w & 15]++;
    }
    for (int binade = 1; binade < 255; binade++) {
        binades += totals[binade] >= ENOUGH;
        for (int w = 0; w < WINDOWS && totals[binade] >= ENOUGH; w++)
            for (int pattern = 0; pattern < 16; pattern++) {
                double mean = totals[binade] / 16.0;
                assert_near(seen[binade][w][pattern], mean, 6 * sqrt(mean) + 0.1 * mean);
            }
    }
    return binades;
}

static void typical_floats_have_whole_mantissas(void **state) {
    int64_t count = generate("400000", "f32", "typical");
    for (int i = 0; i < KZ_COUNT(operands); i++)
        assert_true(check_mantissas(kz_data(&inputs, operands[i]), count) >= 10);
}

static void hard_floats_have_whole_mantissas_beside_the_edge_values(void **state) {
    int64_t count = generate("300000", "f32", "hard");
    const uint32_t *words = kz_data(&inputs, "a");
    float *drawn = kz_data(&inputs, "da");
    /* Each edge value comes thousands of times, and so crowds its slot. */
    static int slots[1 << 16];
    int64_t kept = 0;
    for (int64_t i = 0; i < count; i++)
        slots[words[i] * 0x9E3779B1U >> 16]++;
    for (int64_t i = 0; i < count; i++)
        if (slots[words[i] * 0x9E3779B1U >> 16] < 100)
            drawn[kept++] = kz_bits_float(words[i]);
    assert_int_equal(check_mantissas(drawn, kept), 64);
}

static double input(const char *name, int64_t at) {
    double value;
    kz_widen(kz_view_of(&inputs, name)->type, kz_data(&inputs, name), at, 1, &value);
    return value;
}

static void extreme_values_reach_both_ends_with_both_signs(void **state) {
    const struct {
        const char *name;
        double least, largest;
    } types[] = {
        {"f32", 0x1p-149, FLT_MAX}, {"f16", 0x1p-24, 65504}, {"bf16", 0x1p-133, 0x1.fep127}};
    for (int t = 0; t < KZ_COUNT(types); t++) {
        int64_t count = generate("5135", types[t].name, "extreme");
        for (int i = 0; i < KZ_COUNT(operands); i++) {
            int found = 0;
            for (int64_t at = 0; at < count; at++) {
                double x = input(operands[i], at), size = fabs(x);
                int kind = (size == 0) | (size == types[t].least) << 1 |
                           (size == types[t].largest) << 2 | (isnan(x) != 0) << 3;
                found |= kind << (signbit(x) && !isnan(x) ? 4 : 0);
            }
            assert_int_equal(found, 0x7F);
        }
        inputs.supplied = ~0U;
        assert_int_equal(c.op->admit(&c, &inputs), KZ_OK);
        inputs.supplied = 0;
    }
}

enum { RANGE = 2000 };

typedef struct {
    kz_bounded da[RANGE], db[RANGE];
} gradients;

static void expect(kz_precision precision, int64_t count, gradients *want) {
    kz_expectation expected = {.want = {&layout}, .count = count, .precision = precision};
    expected.want.data[kz_view_index(&layout, "da")] = want->da;
    expected.want.data[kz_view_index(&layout, "db")] = want->db;
    assert_int_equal(c.op->reference(&c, &inputs, &expected), KZ_OK);
}

static bool is_same(kz_bounded x, kz_bounded y) {
    if (isnan(x.want))
        return isnan(y.want);
    return x.want == y.want && (isinf(x.want) || x.error == y.error) &&
           x.may_be_nan == y.may_be_nan;
}

static gradients left, right;

static void assert_both_alike(void) {
    for (int i = 0; i < RANGE; i++)
        assert_true(is_same(left.da[i], right.da[i]) && is_same(left.db[i], right.db[i]));
}

static void in_f32_the_storage_bound_is_the_float32_one(void **state) {
    generate("2000", "f32", "hard");
    expect(KZ_PRECISION_F32, RANGE, &left);
    expect(KZ_PRECISION_STORAGE, RANGE, &right);
    assert_both_alike();
}

/* An element's inputs depend on its position alone, and a large case's gates come from a table. */
static void a_large_case_has_the_bounds_of_a_small_one(void **state) {
    for (int i = 0; i < 4; i++) {
        kz_precision precision = i % 2 ? KZ_PRECISION_STORAGE : KZ_PRECISION_F32;
        generate("2000", i / 2 ? "f16" : "bf16", "hard");
        expect(precision, RANGE, &left);
        generate("70000", i / 2 ? "f16" : "bf16", "hard");
        expect(precision, RANGE, &right);
        assert_both_alike();
    }
}

static void expect_in_f16(kz_precision precision, float dc, float a, float b) {
    generate("1", "f16", "typical");
    *(uint16_t *)kz_data(&inputs, "dc") = kz_to_f16(dc);
    *(uint16_t *)kz_data(&inputs, "a") = kz_to_f16(a);
    *(uint16_t *)kz_data(&inputs, "b") = kz_to_f16(b);
    expect(precision, 1, &left);
}

static void the_bounds_have_their_stated_sizes(void **state) {
    const double u = 0x1p-11;
    /* At a = 64 the sigmoid is 1, and only the products are rounded. */
    expect_in_f16(KZ_PRECISION_F32, 2, 64, 3);
    assert_near(left.db[0].error / 128, 144 * 0x1p-24, 1e-15);
    expect_in_f16(KZ_PRECISION_STORAGE, 2, 64, 3);
    assert_near(left.db[0].error / 128, u, 0.03 * u);
    assert_near(left.da[0].error / 6, 3 * u, 0.1 * u);
    /* At a = -4 the sigmoid has nearly three roundings of its own. */
    expect_in_f16(KZ_PRECISION_STORAGE, 2, -4, 3);
    assert_near(left.db[0].error / -left.db[0].want, 4 * u, 0.05 * u);
    assert_false(left.da[0].may_be_nan || left.db[0].may_be_nan);
}

static void only_a_product_that_overflows_lets_an_infinity_pass(void **state) {
    expect_in_f16(KZ_PRECISION_STORAGE, 300, -3, 300);
    assert_true(left.da[0].may_be_infinite && left.da[0].may_be_nan);
    assert_true(left.da[0].error < 0.02 * fabs(left.da[0].want));
    assert_true(left.db[0].error < 0.1 && !left.db[0].may_be_nan && !left.db[0].may_be_infinite);
    expect_in_f16(KZ_PRECISION_STORAGE, 100, -3, 100);
    assert_true(left.da[0].error < 10 && !left.da[0].may_be_nan && !left.da[0].may_be_infinite);
    expect_in_f16(KZ_PRECISION_F32, 300, -3, 300);
    assert_true(left.da[0].error < 0.1 && !left.da[0].may_be_nan);
}

static void huge_packed_offsets_pass_limits_that_the_elements_do_not(void **state) {
    for (int i = 0; i < 2; i++) {
        const kz_op *op = kz_find_op(&kz_zoo, i ? "swiglu_bwd" : "swiglu_fwd");
        bool straddled[2] = {false, false};
        for (const char *const *line = op->suites.huge; *line; line++) {
            char rows[64], cols[64];
            if (!strstr(*line, "layout=packed"))
                continue;
            assert_int_equal(sscanf(*line, "rows=%63s cols=%63s", rows, cols), 2);
            kz_value_list list;
            assert_int_equal(
                kz_parse_values(kz_axis_at(op, kz_axis_index(op, "rows")), rows, &list), KZ_OK);
            for (int r = 0; r < list.count; r++) {
                double elements = list.values[r] * strtod(cols, NULL);
                straddled[0] |= elements < 0x1p31 && 2 * elements > 0x1.04p31;
                straddled[1] |= elements < 0x1p32 && 2 * elements > 0x1.04p32;
            }
        }
        assert_true(straddled[0] && straddled[1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(typical_floats_have_whole_mantissas),
        cmocka_unit_test(hard_floats_have_whole_mantissas_beside_the_edge_values),
        cmocka_unit_test(extreme_values_reach_both_ends_with_both_signs),
        cmocka_unit_test(in_f32_the_storage_bound_is_the_float32_one),
        cmocka_unit_test(a_large_case_has_the_bounds_of_a_small_one),
        cmocka_unit_test(the_bounds_have_their_stated_sizes),
        cmocka_unit_test(only_a_product_that_overflows_lets_an_infinity_pass),
        cmocka_unit_test(huge_packed_offsets_pass_limits_that_the_elements_do_not)};
    return cmocka_run_group_tests(tests, NULL, release);
}

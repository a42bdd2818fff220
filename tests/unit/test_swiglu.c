/* SwiGLU's reference, its tiling, and its entry points in libkzoo. */
#include "unit.h"

#include <swiglu/tiling.h>
#include <swiglu_reference.h>

static void the_reference_gives_known_values(void **state) {
    /* At a = ln 3, the sigmoid is 3/4. */
    kz_swiglu_gradient gradient = kz_swiglu_backward_reference(2, log(3), -4);
    assert_near(kz_swiglu_forward_reference(log(3), -4).value, -3 * log(3), 1e-14);
    assert_near(gradient.db.value, 1.5 * log(3), 1e-14);
    assert_near(gradient.da.value, -6 * (1 + log(3) / 4), 1e-14);
    kz_swiglu_term cancelled = kz_swiglu_backward_reference(1, -1.278464542761, 1).da;
    assert_true(fabs(cancelled.value) < 1e-12 && cancelled.magnitude > 0.43);
}

static void the_gradient_is_the_slope_of_the_forward_pass(void **state) {
    const double h = 1e-6;
    for (int trial = 0; trial < 1000; trial++) {
        double a = random_below(40000) / 1e3 - 20, b = random_below(4000) / 1e3 - 2;
        kz_swiglu_gradient gradient = kz_swiglu_backward_reference(2 * h, a, b);
        assert_near(kz_swiglu_forward_reference(a + h, b).value -
                        kz_swiglu_forward_reference(a - h, b).value,
                    gradient.da.value, 1e-7 * h);
        assert_near(kz_swiglu_forward_reference(a, b + h).value -
                        kz_swiglu_forward_reference(a, b - h).value,
                    gradient.db.value, 1e-7 * h);
    }
}

static swiglu_operands random_operands(void) {
    static _Alignas(128) char memory[1 << 16];
    swiglu_operands m = {.rows = 1 + random_below(5),
                         .cols = 1 + random_below(1500),
                         .count = random_below(2) ? SWIGLU_DC : SWIGLU_OPERANDS,
                         .type = random_below(2) ? KZ_F32 : KZ_BF16};
    int64_t shift = random_below(64), pad = random_below(3), grain = 1 << random_below(4);
    for (int i = 0; i < m.count; i++) {
        m.data[i] = memory + (shift + grain * random_below(4)) * kz_type_size(m.type);
        m.stride[i] = m.cols + pad + grain * (random_below(8) == 0);
    }
    return m;
}

static void tiles_cover_each_row_and_align_every_operand(void **state) {
    int widths_seen = 0;
    for (int trial = 0; trial < 20000; trial++) {
        swiglu_operands m = random_operands();
        int64_t elements = m.rows * m.cols, size = kz_type_size(m.type), tile = 512 / size;
        swiglu_flatten(&m);
        assert_int_equal(m.rows * m.cols, elements);
        int access = swiglu_access_bytes(&m);
        widths_seen |= access;
        for (int64_t row = 0; row < m.rows; row++) {
            int first = swiglu_first_column(m.data[SWIGLU_OUT] + row * m.stride[SWIGLU_OUT] * size,
                                            (int)size);
            assert_true(first <= 0 && first + swiglu_tiles_per_row(&m, tile) * tile >= m.cols);
            for (int i = 0; i < m.count; i++)
                assert_int_equal(
                    ((intptr_t)m.data[i] + (row * m.stride[i] + first) * size) % access, 0);
        }
    }
    assert_int_equal(widths_seen, 16 | 8 | 4 | 2);
}

static void only_one_aligned_run_of_packs_is_dense(void **state) {
    static _Alignas(128) char memory[512];
    const swiglu_operands dense = {
        {memory + 16, memory + 32, memory + 128}, {8, 8, 8}, 1, 8, SWIGLU_DC, KZ_BF16};
    swiglu_operands others[] = {dense, dense, dense, dense, dense};
    others[0].rows = 2;
    others[1].cols = 12;
    others[2].data[SWIGLU_B] += 8;
    others[3].data[SWIGLU_OUT] += 16;
    others[4].cols = INT64_C(8) << 31;
    assert_true(swiglu_is_dense(&dense));
    for (int i = 0; i < KZ_COUNT(others); i++)
        assert_false(swiglu_is_dense(&others[i]));
}

static const float a[] = {0, 100}, b[] = {1, 2};
static const kz_context cpu = {.size = sizeof(kz_context), .device = KZ_DEVICE_CPU};

static void bad_arguments_are_refused(void **state) {
    float c[2];
    const kz_swiglu_fwd_args bad[] = {{0, KZ_F32, 1, 2, a, b, c, 2, 2, 2},
                                      {sizeof *bad, KZ_I32, 1, 2, a, b, c, 2, 2, 2},
                                      {sizeof *bad, KZ_F32, -1, 2, a, b, c, 2, 2, 2},
                                      {sizeof *bad, KZ_F32, 1, 2, a, NULL, c, 2, 2, 2},
                                      {sizeof *bad, KZ_F32, 1, 2, a, b, (char *)c + 1, 2, 2, 2},
                                      {sizeof *bad, KZ_F32, 1, 2, a, b, c, 2, 1, 2},
                                      {sizeof *bad, KZ_F32, INT64_MAX, 2, a, b, c, 2, 2, 2}};
    for (int i = 0; i < KZ_COUNT(bad); i++)
        assert_int_equal(kz_swiglu_fwd(&bad[i], &cpu), KZ_BAD_INPUT);
    assert_int_equal(kz_swiglu_bwd(NULL, &cpu), KZ_BAD_INPUT);
    assert_int_equal(kz_swiglu_fwd(&(kz_swiglu_fwd_args){sizeof *bad}, NULL), KZ_BAD_INPUT);
}

static void structs_of_other_releases_are_accepted(void **state) {
    float c[2] = {0};
    struct {
        kz_swiglu_fwd_args args;
        int64_t added;
    } newer = {{sizeof newer, KZ_F32, 1, 2, a, b, c, 2, 2, 2}, 0};
    kz_context older = {.size = offsetof(kz_context, capability), .capability = -1};
    assert_int_equal(kz_swiglu_fwd(&newer.args, &older), KZ_OK);
    assert_true(c[1] == 200);
    int64_t workspace = -1;
    assert_int_equal(kz_dispatch_workspace("swiglu_fwd", &newer.args, &cpu, &workspace), KZ_OK);
    assert_int_equal(workspace, 0);
    newer.added = 1;
    assert_int_equal(kz_swiglu_fwd(&newer.args, &cpu), KZ_BAD_INPUT);
}

static void a_card_that_is_too_old_is_named(void **state) {
    kz_variant variant = {.device = KZ_DEVICE_CUDA, .min_capability = 90};
    kz_context card = {.size = sizeof card, .device = KZ_DEVICE_CUDA, .capability = 75};
    assert_int_equal(kz_variant_applies(&variant, NULL, &card), KZ_UNSUPPORTED);
    assert_string_equal(kz_message(), "needs sm_90 or newer, and this card is sm_75");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_gives_known_values),
        cmocka_unit_test(the_gradient_is_the_slope_of_the_forward_pass),
        cmocka_unit_test(tiles_cover_each_row_and_align_every_operand),
        cmocka_unit_test(only_one_aligned_run_of_packs_is_dense),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(structs_of_other_releases_are_accepted),
        cmocka_unit_test(a_card_that_is_too_old_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

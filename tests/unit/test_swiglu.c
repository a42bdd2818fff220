/* SwiGLU's reference, its tiling, and its entry points in libkzoo. */
#include "calls.h"

#include <swiglu/quant/division.h>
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
        assert_int_equal(kz_swiglu_fwd(&bad[i], &on_cpu), KZ_BAD_INPUT);
    assert_int_equal(kz_swiglu_bwd(NULL, &on_cpu), KZ_BAD_INPUT);
    assert_int_equal(kz_swiglu_fwd(&(kz_swiglu_fwd_args){sizeof *bad}, NULL), KZ_BAD_INPUT);
}

static void bad_forms_and_scalings_are_refused_by_name(void **state) {
    float scale, pairs[4] = {0};
    uint8_t codes[2];
    const kz_swiglu_quant_args good = {sizeof good, KZ_F32, 1, 2, pairs, pairs + 1,       codes,
                                       &scale,      4,      4, 2, 1,     .interleaved = 1};
    kz_swiglu_quant_args bad[12];
    const char *causes[KZ_COUNT(bad)];
    int count = 0;
#define SPOIL(field, value, cause)                                                                 \
    (bad[count] = good, bad[count].field = (value), causes[count++] = (cause))
    SPOIL(alpha, -1, "alpha");
    SPOIL(limit, NAN, "limit");
    SPOIL(plus_one, 2, "plus_one");
    SPOIL(b, pairs + 2, "one element apart");
    SPOIL(b_stride, 6, "one stride");
    SPOIL(a_stride, 3, "stride of a");
    SPOIL(group, 32, "group");
    SPOIL(scale_limit, INFINITY, "scale_limit");
    SPOIL(transposed, -1, "transposed");
    SPOIL(codes_stride, 1, "stride of codes");
    SPOIL(scales, NULL, "scales");
    SPOIL(scales_stride, 0, "stride of scales");
    assert_int_equal(kz_swiglu_quant(&good, &on_cpu), KZ_OK);
    for (int i = 0; i < count; i++)
        assert_refused(kz_swiglu_quant(&bad[i], &on_cpu), causes[i]);
}

static void a_struct_that_ends_before_the_form_gets_the_plain_one(void **state) {
    float c[2], da[2], db[2];
    kz_swiglu_fwd_args forward = {
        offsetof(kz_swiglu_fwd_args, alpha), KZ_F32, 1, 2, a, b, c, 2, 2, 2, -1, 7, 1, 1};
    kz_swiglu_bwd_args backward = {offsetof(kz_swiglu_bwd_args, alpha),
                                   KZ_F32,
                                   1,
                                   2,
                                   b,
                                   a,
                                   b,
                                   da,
                                   db,
                                   2,
                                   2,
                                   2,
                                   2,
                                   2,
                                   -1,
                                   7,
                                   1,
                                   1};
    assert_int_equal(kz_swiglu_fwd(&forward, &on_cpu), KZ_OK);
    assert_int_equal(kz_swiglu_bwd(&backward, &on_cpu), KZ_OK);
    assert_true(c[1] == 200 && da[1] == 4 && db[1] == 200);
}

/* A quotient goes wrong first just below a multiple, and at the largest numbers. */
static void a_product_and_a_shift_divide_exactly(void **state) {
    for (int trial = 0; trial < 20000; trial++) {
        uint32_t power = 1U << trial % 31;
        uint32_t value =
            power + (trial < 62 ? (uint32_t)trial / 31 : (uint32_t)random_below((int)power));
        uint32_t last = INT32_MAX / value * value,
                 numbers[] = {0, value - 1, value, last - 1, last, INT32_MAX};
        for (int i = 0; i < KZ_COUNT(numbers); i++)
            assert_int_equal(swiglu_divide(numbers[i], swiglu_divisor_of(value)),
                             numbers[i] / value);
    }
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
    assert_int_equal(kz_dispatch_workspace("swiglu_fwd", &newer.args, &on_cpu, &workspace), KZ_OK);
    assert_int_equal(workspace, 0);
    newer.added = 1;
    assert_int_equal(kz_swiglu_fwd(&newer.args, &on_cpu), KZ_BAD_INPUT);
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
        cmocka_unit_test(bad_forms_and_scalings_are_refused_by_name),
        cmocka_unit_test(a_struct_that_ends_before_the_form_gets_the_plain_one),
        cmocka_unit_test(a_product_and_a_shift_divide_exactly),
        cmocka_unit_test(structs_of_other_releases_are_accepted),
        cmocka_unit_test(a_card_that_is_too_old_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* The arithmetic of training against libm, and what the library refuses. */
#include "calls.h"

#include <tree/training.h>

#include <stdio.h>
#include <tree_training_reference.h>

static void the_logistic_gradient_is_close_to_the_true_one(void **state) {
    for (int step = -80000; step <= 80000; step += 7) {
        float score = (float)step / 1000, pair[2];
        double p = 1 / (1 + exp(-(double)score)), q = 1 / (1 + exp((double)score));
        tree_derivatives d = tree_derivatives_of(KZ_TREE_LOGISTIC, 0, 1, score);
        assert_true(fabs(d.gradient - p) <= 0x1p-22 * p);
        assert_true(fabs(d.hessian - p * q) <= 0x1p-21 * p * q);
        assert_true(kz_tree_gradient_reference(true, 0, 1, score, pair));
        assert_true(pair[0] == d.gradient && pair[1] == d.hessian);
    }
}

/* A GPU finds its bad rows by this alone. */
static void a_row_is_bad_exactly_if_its_gradient_is_not_finite(void **state) {
    const float values[] = {0, -0.0F, 0.5F, 1, 2, -1, 3e38F, -3e38F, INFINITY, -INFINITY, NAN};
    const int n = KZ_COUNT(values);
    for (int i = 0; i < 2 * n * n * n; i++) {
        float label = values[i / 2 % n], weight = values[i / 2 / n % n];
        float score = values[i / 2 / n / n], pair[2];
        tree_derivatives d = tree_derivatives_of((kz_tree_loss)(i % 2), label, weight, score);
        assert_int_equal(tree_is_finite(d.gradient),
                         kz_tree_gradient_reference(i % 2, label, weight, score, pair));
        assert_true(!tree_is_finite(d.gradient) || tree_is_finite(d.hessian));
    }
}

static void bad_arguments_are_refused_by_name(void **state) {
    float values[] = {1, -1}, scores[2] = {0};
    const kz_tree_data empty = {0, 1, 2};
    assert_args_refused(tree_bin, "bin_count is 1, and must be from 2 to 256", .bin_count = 1);
    assert_args_refused(tree_bin, "cuts[0, 1] is -1", 0, 1, 4, .cuts = values);
    assert_args_refused(tree_split, "gamma is nan", 0, 1, 2, {.gamma = NAN});
    assert_args_refused(tree_split, "min_child_weight is -1", 0, 1, 2, {.min_child_weight = -1});
    assert_args_refused(tree_grow, "depth is 17, and must be from 0 to 16", KZ_I32, empty, 17);
    assert_args_refused(tree_grow, "learning_rate is inf", KZ_I32, empty,
                        .learning_rate = INFINITY);
    assert_args_refused(tree_grow, "packed is NULL", KZ_I16, {1, 1, 2, (uint8_t *)values});
    /* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): that is the mistake */
    assert_args_refused(tree_round, "loss must be", KZ_I32, (kz_tree_loss)2);
    assert_args_refused(tree_round, "type must be", KZ_F32, KZ_TREE_SQUARED, empty);
    assert_args_refused(tree_round, "weights[1] is -1", KZ_I32, KZ_TREE_SQUARED, {2, 1, 2},
                        .labels = values, .weights = values, .scores = scores);
}

static void a_call_without_its_workspace_is_told_the_size(void **state) {
    uint32_t columns[3], masks[3 * KZ_TREE_MASK_WORDS], children[6];
    float values[3];
    double gains[3];
    int64_t sums[6], bytes = 0;
    const int32_t exponents[2] = {0};
    kz_tree_grow_args args = {sizeof args,
                              KZ_I32,
                              {0, 1, 2},
                              .depth = 1,
                              .exponents = exponents,
                              .tree = {columns, masks, children, values, gains, sums}};
    assert_int_equal(kz_dispatch_workspace("tree_grow", &args, &on_cpu, &bytes), KZ_OK);
    char wanted[100];
    snprintf(wanted, sizeof wanted, "wants a workspace of %lld bytes, and the context has 0",
             (long long)bytes);
    assert_int_equal(kz_tree_grow(&args, &on_cpu), KZ_UNSUPPORTED);
    assert_message(wanted);
}

static void a_workspace_that_is_missing_or_misaligned_is_refused(void **state) {
    static _Alignas(256) char memory[4096];
    uint32_t columns, masks[KZ_TREE_MASK_WORDS], children[2];
    const uint8_t bins[16] = {0};
    const int32_t gradients[2] = {1, 1};
    float value, label = 1, score = 0;
    double gain;
    int64_t sums[2], bad_row = 7;
    int32_t exponents[2] = {0};
    kz_tree_round_args round = {
        sizeof round,           KZ_I32,
        KZ_TREE_SQUARED,        {1, 1, 2, bins, bins},
        .learning_rate = 1,     .labels = &label,
        .scores = &score,       .tree = {&columns, masks, children, &value, &gain, sums},
        .exponents = exponents, .bad_row = &bad_row};
    kz_tree_grow_args grow = tree_grow_args_of(&round, gradients);
    kz_tree_copy_args copy = {sizeof copy, 1, &label, &value};
    kz_context context = on_cpu;
    context.workspace_bytes = sizeof memory - 8;
    for (int misaligned = 0; misaligned < 2; misaligned++) {
        context.workspace = misaligned ? memory + 8 : NULL;
        assert_int_equal(kz_tree_round(&round, &context), KZ_BAD_INPUT);
        assert_message("context->workspace is NULL, or not aligned");
        assert_int_equal(kz_tree_grow(&grow, &context), KZ_BAD_INPUT);
        assert_true(bad_row == 7 && score == 0);
        assert_int_equal(kz_tree_copy(&copy, &context), KZ_OK); /* which needs none */
    }
    context.workspace = memory;
    assert_int_equal(kz_tree_round(&round, &context), KZ_OK);
    assert_true(bad_row == -1 && score == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_logistic_gradient_is_close_to_the_true_one),
        cmocka_unit_test(a_row_is_bad_exactly_if_its_gradient_is_not_finite),
        cmocka_unit_test(bad_arguments_are_refused_by_name),
        cmocka_unit_test(a_call_without_its_workspace_is_told_the_size),
        cmocka_unit_test(a_workspace_that_is_missing_or_misaligned_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

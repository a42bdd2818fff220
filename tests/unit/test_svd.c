/* The SVD's reference, its generator, its judgement of foreign matrices, and its entry point. */
#include "unit.h"

#include "cases/case.h"

#include <stdlib.h>
#include <svd/svd.h>
#include <svd/svd/cases/margin.h>
#include <svd/svd/cases/matrices.h>
#include <svd_reference.h>

extern const kz_op kz_op_svd;

static void set(kz_case *c, const char *axis, double value) {
    c->values[kz_axis_index(c->op, axis)] = value;
}

static kz_case case_of(int m, int n, int k, const char *spectrum) {
    kz_case c = {&kz_op_svd, random_word()};
    set(&c, "m", m);
    set(&c, "n", n);
    set(&c, "k", k);
    set(&c, "scale", 1);
    set(&c, "iters", KZ_AUTO);
    set(&c, "extra", KZ_AUTO);
    for (int i = 0; kz_svd_spectra[i]; i++)
        if (strcmp(kz_svd_spectra[i], spectrum) == 0)
            set(&c, "spectrum", i);
    return c;
}

static void lapack_values(const float *a, int64_t m, int64_t n, double *sigma) {
    kz_svd_outcome outcome = kz_svd_reference_values(a, m, n, sigma);
    assert_int_equal(outcome, KZ_SVD_FOUND);
}

static void the_reference_matches_worked_examples(void **state) {
    const float a[] = {3, 0, 4, 5}, row[] = {1, 2, 2};
    double sigma[2];
    lapack_values(a, 2, 2, sigma);
    assert_near(sigma[0], sqrt(45), 1e-14);
    assert_near(sigma[1], sqrt(5), 1e-14);
    lapack_values(row, 1, 3, sigma);
    assert_near(sigma[0], 3, 1e-14);

    const float u[] = {0, 1}, s[] = {4}, v[] = {1, 0}, skewed[] = {1, 0.5F, 0, 1, 0, 0};
    assert_near(kz_svd_reference_residual(a, u, s, v, 2, 2, 1), sqrt(34), 1e-14);
    kz_svd_entry worst = kz_svd_reference_orthogonality(skewed, 3, 2);
    assert_true(worst.error == 0.5 && worst.row == 0 && worst.column == 1);

    const float both[] = {1, 0, 0, 1}, values[] = {3, 4};
    worst = kz_svd_reference_belonging(a, both, values, both, 2, 2, 2);
    assert_true(worst.error == 4 && worst.row == 1 && worst.column == 0);
}

static void the_tiled_products_match_their_formulas(void **state) {
    enum { M = 37, N = 19, K = 11 };
    float a[M][N], u[M][K], s[K], v[N][K];
    for (int i = 0; i < M * N; i++)
        a[i / N][i % N] = (float)(random_below(9) - 4);
    for (int i = 0; i < M * K; i++)
        u[i / K][i % K] = (float)(random_below(9) - 4);
    for (int i = 0; i < N * K; i++)
        v[i / K][i % K] = s[i % K] = (float)(random_below(9) - 4);
    double squares = 0, largest = 0, uav[K][K] = {{0}};
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N; j++) {
            double rest = a[i][j];
            for (int t = 0; t < K; t++)
                rest -= u[i][t] * s[t] * v[j][t];
            squares += rest * rest;
            for (int t = 0; t < K * K; t++)
                uav[t / K][t % K] += u[i][t / K] * a[i][j] * v[j][t % K];
        }
    for (int t = 0; t < K * K; t++)
        largest = fmax(largest, fabs(uav[t / K][t % K] - (t / K == t % K ? s[t % K] : 0)));
    assert_true(kz_svd_reference_residual(a[0], u[0], s, v[0], M, N, K) == sqrt(squares));
    assert_true(kz_svd_reference_belonging(a[0], u[0], s, v[0], M, N, K).error == largest);
}

/* One vector in a plane has the angle of its start, whose tangent the rounds divide by 2^3. Half of
 * all starts have a tangent below 1. */
static void the_iterations_match_a_worked_example(void **state) {
    enum { STARTS = 2000 };
    const double sigma[] = {2, 1}, median = (4 - 1) / (1 + 64.0);
    kz_svd_iteration it = {sigma, .rank = 2, .k = 1, .width = 1, .rounds = 1};
    int together = 0, singly = 0;
    for (int draw = 0; draw < STARTS; draw++) {
        together += kz_svd_reference_subspace(it, (kz_svd_start){draw}) < median;
        singly += kz_svd_reference_deflation(it, draw) < median;
    }
    assert_in_range(together, 900, 1100);
    assert_in_range(singly, 900, 1100);
    const double none = 1e-9;
    assert_near(kz_svd_reference_subspace(it, (kz_svd_start){0, &none, 0, 1}), 4 - 1, 1e-9);
}

static void the_margin_admits_every_start_and_not_a_round_less(void **state) {
    double sigma[96], allowed;
    for (int i = 0; i < 96; i++)
        sigma[i] = 1 / sqrt(i + 1);
    const kz_svd_iteration shapes[] = {
        {sigma, 96, 1, 1, 3}, {sigma, 96, 2, 5, 2}, {sigma, 96, 1, 24, 1}, {sigma, 96, 16, 24, 1}};
    for (int i = 0; i < KZ_COUNT(shapes); i++) {
        assert_int_equal(kz_svd_allowed_shortfall(shapes[i], false, &allowed), KZ_OK);
        for (int draw = 100; draw < 300; draw++) {
            assert_true(kz_svd_reference_subspace(shapes[i], (kz_svd_start){draw}) <= allowed);
            assert_true(kz_svd_reference_deflation(shapes[i], draw) <= allowed);
        }
    }
    const kz_svd_iteration hasty = {sigma, 96, 16, 24, 0};
    for (int draw = 100; draw < 150; draw++)
        assert_true(kz_svd_reference_subspace(hasty, (kz_svd_start){draw}) > allowed);
}

/* With two equal values and one vector, a start is unlucky only if it misses both. */
static void the_margin_admits_a_start_that_misses_a_tie(void **state) {
    double sigma[64], allowed;
    for (int i = 0; i < 64; i++)
        sigma[i] = i < 2 ? 1 - 1e-6 * i : 1.0 / i;
    const kz_svd_iteration it = {sigma, .rank = 64, .k = 1, .width = 1, .rounds = 4};
    assert_int_equal(kz_svd_allowed_shortfall(it, false, &allowed), KZ_OK);
    for (int draw = 100; draw < 3000; draw++)
        assert_true(kz_svd_reference_subspace(it, (kz_svd_start){draw}) <= allowed);
}

static void require_known_values(const kz_case *c) {
    int64_t m = kz_integer(c, "m"), n = kz_integer(c, "n");
    static float a[600 * 600];
    static double known[600], found[600];
    assert_int_equal(kz_svd_generate(c, a), KZ_OK);
    assert_true(kz_svd_known_values(c, known));
    lapack_values(a, m, n, found);
    for (int64_t i = 0; i < kz_min(m, n); i++)
        assert_near(found[i], known[i], 2e-7 * known[0]);
}

static void generated_matrices_have_the_values_that_they_claim(void **state) {
    const char *const spectra[] = {"slow", "fast",  "lowrank", "repeated",
                                   "zero", "close", "diagonal"};
    for (int trial = 0; trial < 70; trial++) {
        int m = 1 + random_below(70), n = 1 + random_below(70);
        kz_case c = case_of(m, n, 1 + random_below((int)kz_min(m, n)), spectra[trial % 7]);
        set(&c, "scale", trial % 3 == 0 ? 1e-12 : trial % 3 == 1 ? 1e12 : 1);
        require_known_values(&c);
    }
    /* This one is large enough for LAPACK to be given the Gram matrix. */
    kz_case c = case_of(520, 600, 8, "fast");
    require_known_values(&c);
    double sigma[520];
    kz_svd_known_values(&c, sigma);
    assert_near(sigma[519], 1e-6, 1e-15);
}

/* Runs the CPU variant on `a`, with `iters` rounds, and judges it as the case says. */
static kz_findings judge(const kz_case *c, float *a, int64_t iters) {
    static float u[800 * 8], s[8], v[800 * 8];
    kz_layout layout;
    assert_int_equal(kz_case_layout(c, &layout), KZ_OK);
    kz_buffers buffers = {&layout, {a, u, s, v}};
    kz_svd_args args;
    c->op->bind(c, &buffers, &args);
    args.iters = iters;
    kz_context context = {sizeof context, KZ_DEVICE_CPU};
    assert_int_equal(kz_svd_workspace(&args, &context, &context.workspace_bytes), KZ_OK);
    context.workspace = aligned_alloc(256, (size_t)context.workspace_bytes);
    assert_int_equal(kz_svd(&args, &context), KZ_OK);
    free(context.workspace);

    void *facts = NULL;
    kz_findings findings = {0};
    assert_int_equal(c->op->study(c, &buffers, &facts), KZ_OK);
    kz_evidence evidence = {&buffers, &buffers, facts, KZ_PRECISION_F32};
    assert_int_equal(c->op->properties(c, &evidence, &findings), KZ_OK);
    free(facts);
    return findings;
}

static void a_foreign_matrix_is_judged_by_its_own_values(void **state) {
    static float a[800][800];
    kz_case c = case_of(800, 800, 8, "slow");
    for (int i = 0; i < 800; i++)
        a[i][i] = i < 8 ? 1.3F : 1;
    kz_findings findings = judge(&c, a[0], KZ_SVD_AUTO);
    assert_true(findings.error_ratio > 1);
    assert_non_null(strstr(findings.detail, "want 1.3"));
    assert_non_null(strstr(findings.detail, "more `iters`"));
    assert_true(judge(&c, a[0], 12).error_ratio <= 1);

    a[7][200] = INFINITY;
    assert_true(judge(&c, a[0], KZ_SVD_AUTO).error_ratio == 0);
}

static void bad_arguments_are_named(void **state) {
    float a[6] = {0}, u[3], s[1], v[2];
    const kz_svd_args good = {sizeof good, 3, 2, 1, a, u, s, v, KZ_SVD_AUTO, KZ_SVD_AUTO};
    const kz_context context = {sizeof context, KZ_DEVICE_CPU};
    kz_svd_args args;
#define REFUSED(change, words)                                                                     \
    args = good;                                                                                   \
    args.change;                                                                                   \
    assert_int_equal(kz_svd(&args, &context), KZ_BAD_INPUT);                                       \
    assert_message(words)
    REFUSED(size = 8, "sizeof(kz_svd_args)");
    REFUSED(m = 0, "m and n must be from 1");
    REFUSED(n = INT64_MAX, "m and n must be from 1");
    REFUSED(m = args.n = INT32_MAX, "overflows");
    REFUSED(k = 0, "from 1 to min(m, n) = 2");
    REFUSED(k = 3, "from 1 to min(m, n) = 2");
    REFUSED(iters = -2, "iters");
    REFUSED(extra = -2, "extra");
    REFUSED(s = NULL, "s is NULL");
    int64_t bytes;
    assert_int_equal(kz_svd(NULL, &context), KZ_BAD_INPUT);
    assert_int_equal(kz_svd_workspace(&good, NULL, &bytes), KZ_BAD_INPUT);
    assert_int_equal(kz_svd(&good, &context), KZ_UNSUPPORTED); /* it has no workspace */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_matches_worked_examples),
        cmocka_unit_test(the_tiled_products_match_their_formulas),
        cmocka_unit_test(the_iterations_match_a_worked_example),
        cmocka_unit_test(the_margin_admits_every_start_and_not_a_round_less),
        cmocka_unit_test(the_margin_admits_a_start_that_misses_a_tie),
        cmocka_unit_test(generated_matrices_have_the_values_that_they_claim),
        cmocka_unit_test(a_foreign_matrix_is_judged_by_its_own_values),
        cmocka_unit_test(bad_arguments_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

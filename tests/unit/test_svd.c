/* The SVD's reference, its generator, its judgement of foreign matrices, and its entry point. */
#include "unit.h"

#include "cases/case.h"

#include <stdlib.h>
#include <svd/svd.h>
#include <svd/svd/cases/margin.h>
#include <svd/svd/cases/matrices.h>
#include <svd/svd/stopping.h>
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
    set(&c, "tolerance", KZ_SVD_TOLERANCE);
    set(&c, "batch", 1);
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

    const float u[] = {0, 1}, s[] = {4}, v[] = {1, 0}, skewed[] = {1, 0.5F, 0, 1};
    assert_near(kz_svd_reference_residual(a, u, s, v, 2, 2, 1), sqrt(34), 1e-14);

    const float both[] = {1, 0, 0, 1}, values[] = {3, 4};
    kz_svd_figures found;
    assert_true(kz_svd_reference_figures(a, skewed, values, both, 2, 2, 2, &found));
    kz_svd_entry worst = found.u_skew;
    assert_true(worst.error == 0.5 && worst.row == 0 && worst.column == 1);
    assert_true(kz_svd_reference_figures(a, both, values, both, 2, 2, 2, &found));
    worst = found.belonging;
    assert_true(worst.error == 4 && worst.row == 1 && worst.column == 0);
    assert_true(found.residual == sqrt(17) && found.v_skew.error == 0);

    /* This residual would be lost in the rounding of the norm. */
    const float close[] = {3, 0, 1e-9F, 4};
    assert_true(kz_svd_reference_figures(close, both, values, both, 2, 2, 2, &found));
    assert_near(found.residual, 1e-9, 1e-15);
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
    kz_svd_figures found;
    assert_true(kz_svd_reference_figures(a[0], u[0], s, v[0], M, N, K, &found));
    assert_true(found.belonging.error == largest && found.residual == sqrt(squares));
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
    assert_int_equal(kz_svd_generate(c, 0, a), KZ_OK);
    assert_true(kz_svd_known_values(c, 0, known));
    lapack_values(a, m, n, found);
    for (int64_t i = 0; i < kz_min(m, n); i++)
        assert_near(found[i], known[i], 2e-7 * known[0]);
}

static void generated_matrices_have_the_values_that_they_claim(void **state) {
    const char *const spectra[] = {"slow",     "fast",   "lowrank", "repeated",  "zero",  "close",
                                   "diagonal", "spiked", "hidden",  "clustered", "random"};
    for (int trial = 0; trial < 88; trial++) {
        int m = 1 + random_below(70), n = 1 + random_below(70);
        kz_case c =
            case_of(m, n, 1 + random_below((int)kz_min(m, n)), spectra[trial % KZ_COUNT(spectra)]);
        set(&c, "scale", trial % 3 == 0 ? 1e-12 : trial % 3 == 1 ? 1e12 : 1);
        require_known_values(&c);
    }
    /* This one is large enough for LAPACK to be given the Gram matrix. */
    kz_case c = case_of(520, 600, 8, "fast");
    require_known_values(&c);
    double sigma[520];
    kz_svd_known_values(&c, 0, sigma);
    assert_near(sigma[519], 1e-6, 1e-15);
}

static void run_on_cpu(const kz_svd_args *args) {
    kz_context context = {sizeof context, KZ_DEVICE_CPU};
    assert_int_equal(kz_svd_workspace(args, &context, &context.workspace_bytes), KZ_OK);
    context.workspace = aligned_alloc(256, (size_t)context.workspace_bytes);
    assert_int_equal(kz_svd(args, &context), KZ_OK);
    free(context.workspace);
}

/* Runs the CPU variant on `a`, with `iters` rounds, and judges it as the case says. */
static kz_findings judge(const kz_case *c, float *a, int64_t iters) {
    static float u[800 * 8], s[8], v[800 * 8], error;
    static int32_t rounds;
    kz_layout layout;
    assert_int_equal(kz_case_layout(c, &layout), KZ_OK);
    kz_buffers buffers = {&layout, {a, u, s, v, &rounds, &error}};
    kz_svd_args args;
    c->op->bind(c, &buffers, &args);
    args.iters = iters;
    run_on_cpu(&args);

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
    kz_findings findings = judge(&c, a[0], 4);
    assert_true(findings.error_ratio > 1);
    assert_non_null(strstr(findings.detail, "want 1.3"));
    assert_true(judge(&c, a[0], KZ_SVD_AUTO).error_ratio <= 1);

    a[7][200] = INFINITY;
    assert_true(judge(&c, a[0], KZ_SVD_AUTO).error_ratio == 0);
}

enum { SIDE = 600, WANTED = 3 };
static float diagonal[SIDE][SIDE], left[SIDE][WANTED], values[WANTED], right[SIDE][WANTED];

/* A call that leaves every field that it can at zero. */
static kz_svd_args on_diagonal(void) {
    return (kz_svd_args){sizeof(kz_svd_args), SIDE,    SIDE,   WANTED,
                         diagonal[0],         left[0], values, right[0]};
}

static void zero_means_automatic_and_none_has_a_name(void **state) {
    for (int i = 0; i < SIDE; i++)
        diagonal[i][i] = 1 / sqrtf((float)i + 1);
    kz_svd_args args = on_diagonal();
    args.size = offsetof(kz_svd_args, tolerance); /* as the first release laid it out */
    args.tolerance = NAN;
    run_on_cpu(&args);
    for (int i = 0; i < WANTED; i++)
        assert_near((double)values[i], diagonal[i][i], 0.01);

    int32_t rounds = -1;
    args = on_diagonal();
    args.iters = args.extra = KZ_SVD_NONE;
    args.rounds = &rounds;
    run_on_cpu(&args);
    assert_true(rounds == 0 && values[2] < 0.5F);
}

static void a_value_just_above_a_flat_floor_is_found(void **state) {
    int32_t rounds = 0, fewer = 0;
    float error = 0, tolerance = 1;
    for (int digit = 0; digit < 3; digit++, fewer = rounds) {
        tolerance /= 10;
        for (int i = 0; i < SIDE; i++)
            diagonal[i][i] = i < 2 ? 1 + 2 * tolerance : 1;
        kz_svd_args args = on_diagonal();
        args.tolerance = fmin(tolerance, KZ_SVD_TOLERANCE);
        args.rounds = &rounds;
        args.error = &error;
        run_on_cpu(&args);
        assert_true(diagonal[1][1] - values[1] <= error * diagonal[1][1]);
        assert_true(error <= tolerance && rounds > fewer);
        /* Plain rounds would grow as 1 / tolerance. */
        assert_true((float)rounds <= 3 / sqrtf(tolerance));
    }
}

static void the_filter_knows_its_roots_and_its_limit(void **state) {
    svd_filter filter;
    kz_svd_args args = on_diagonal();
    svd_begin(&filter, &args);
    while (filter.count == 0 || filter.ends[filter.count - 1] < KZ_SVD_MAX_ROUNDS) {
        assert_true(filter.count < SVD_MOST_STRETCHES);
        svd_extend(&filter, 1, 0.25F, SVD_F32_EPSILON);
    }
    /* The opening, and then T3(2 t / edge - 1), which is 99 at 3. */
    assert_near(svd_log_gain(&filter, 5, 0.5F), log(0.5 * pow(1.88 * 1.3 * 99, 2)), 1e-5);
    const float high[] = {1, 0.3F, 0.25F}, low[] = {1, 0.1F, 0.05F};
    svd_progress p = {&filter, 4, .squares = high, .k = 2, .energy = 2, .tolerance = 0.1F};
    assert_false(svd_has_blind_spot(&p));
    p.squares = low;
    assert_true(svd_has_blind_spot(&p));
    svd_begin_again(&filter, 4);
    assert_int_equal(svd_most_rounds(&filter, &args), KZ_SVD_MAX_ROUNDS - 4);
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
    REFUSED(iters = -3, "iters");
    REFUSED(extra = -3, "extra");
    REFUSED(tolerance = 0.2, "tolerance is 0.2");
    REFUSED(tolerance = 9e-7, "tolerance is 9e-07, and must be from 1e-6");
    REFUSED(tolerance = 1e-300, "tolerance is 1e-300");
    REFUSED(tolerance = NAN, "tolerance");
    REFUSED(batch = -1, "batch is -1");
    REFUSED(a_stride = 1, "at least n");
    REFUSED(a_stride = INT64_MAX, "overflows");
    REFUSED(type = KZ_F64, "type must be");
    REFUSED(scaling = KZ_SVD_PER_BLOCK, "scales is NULL");
    REFUSED(s = NULL, "s is NULL");
    int64_t bytes;
    assert_int_equal(kz_svd(NULL, &context), KZ_BAD_INPUT);
    assert_int_equal(kz_svd_workspace(&good, NULL, &bytes), KZ_BAD_INPUT);
    assert_int_equal(kz_svd(&good, &context), KZ_UNSUPPORTED); /* it has no workspace */

    /* As floats, both of the tolerance's limits lie just outside them. */
    args = good;
    args.tolerance = 0.1F;
    assert_int_equal(kz_svd_workspace(&args, &context, &bytes), KZ_OK);
    args.tolerance = 1e-6F;
    assert_int_equal(kz_svd_workspace(&args, &context, &bytes), KZ_OK);

    static _Alignas(256) char memory[1 << 14];
    const kz_context misaligned = {sizeof context, KZ_DEVICE_CPU, .workspace = memory + 4,
                                   .workspace_bytes = sizeof memory - 4};
    assert_int_equal(kz_svd(&good, &misaligned), KZ_BAD_INPUT);
    assert_message("not aligned");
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
        cmocka_unit_test(zero_means_automatic_and_none_has_a_name),
        cmocka_unit_test(a_value_just_above_a_flat_floor_is_found),
        cmocka_unit_test(the_filter_knows_its_roots_and_its_limit),
        cmocka_unit_test(bad_arguments_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

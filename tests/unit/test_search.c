/* The search of a variant's knobs, on times that are a formula. */
#include "unit.h"

#include "tune/search.h"

#include <math.h>

/* 0 is a setting that the variant declines. */
typedef double formula(const int64_t *knobs, int shape);

/* Tiles of a product of matrices: large ones save traffic, but spill, and leave a last wave idle.
 */
static double tiles(const int64_t *knobs, int shape) {
    double m = 16 << knobs[0], n = 16 << knobs[1], k = 16 << knobs[2], warps = 2 << knobs[3];
    double stages = (double)knobs[4], shared = 2 * stages * k * (m + n);
    if (shared > 227e3)
        return 0;
    double rows = 512 * (1 + shape % 5), columns = 768 << shape / 5, each = m * n / warps / 32;
    double resident = fmax(floor(fmin(227e3 / shared, 2048 / warps / (each + 40))), 1);
    double blocks = ceil(rows / m) * ceil(columns / n), waves = ceil(blocks / 132);
    double hidden = fmin(resident, waves) * warps * (stages - 1);
    return waves * m * n * (1 + 40 / m + 50 / n) * (1 + 8 / k) * (1 + 3 / hidden) *
           (1 + fmax(each - 200, 0) / 100) * (1 + 6 / each) * (1 + 0.01 * stages);
}

/* Three long ranges, and a valley that runs across two of them. */
static double valley(const int64_t *knobs, int shape) {
    double x = log2((double)knobs[0] / (20 + 61 * shape)), y = log2((double)knobs[1] / 96);
    double z = log2((double)knobs[2] / (3 + shape));
    return 100 + 10 * (x + y) * (x + y) + 4 * y * y + 8 * fabs(z);
}

static double powers_only(const int64_t *knobs, int shape) {
    for (int k = 0; k < 3; k++)
        if (knobs[k] & (knobs[k] - 1))
            return 0;
    return 100 + 20 * fabs(log2((double)knobs[0]) - 4 - shape % 5) +
           10 * fabs(log2((double)knobs[1] / 64)) + 10 * fabs(log2((double)knobs[2] / 128));
}

static double best_of(const kz_knob *knobs, bool exhaustive, formula *time, int shape, int *timed) {
    kz_space space;
    kz_search search = {&space, exhaustive};
    kz_batch batch;
    double best = INFINITY;
    assert_int_equal(kz_open_space(&(kz_query){0}, &(kz_variant){.knobs = knobs}, &space), KZ_OK);
    do {
        assert_int_equal(kz_propose(&search, KZ_LARGEST_BATCH, &batch), KZ_OK);
        for (int i = 0; i < batch.count; i++) {
            kz_attempt attempt = {.quickest_us = time(batch.knobs[i], shape)};
            attempt.verdict = attempt.quickest_us > 0 ? KZ_PASS : KZ_SKIP;
            memcpy(attempt.knobs, batch.knobs[i], sizeof attempt.knobs);
            for (int k = 0; k < space.knob_count; k++)
                assert_true(attempt.knobs[k] >= knobs[k].min && attempt.knobs[k] <= knobs[k].max &&
                            attempt.knobs[k] % kz_max(knobs[k].step, 1) == 0);
            assert_null(kz_find_attempt(&search.attempts, attempt.knobs));
            assert_int_equal(kz_note_attempt(&search.attempts, &attempt), KZ_OK);
            best = attempt.quickest_us > 0 ? fmin(best, attempt.quickest_us) : best;
            *timed += attempt.quickest_us > 0;
        }
    } while (batch.count > 0);
    assert_true(!exhaustive || search.attempts.count == space.size);
    free(search.attempts.items);
    kz_free_space(&space);
    return best;
}

static void tiles_mostly_come_within_2_percent_in_a_fifth_of_the_trials(void **state) {
    static const kz_knob knobs[] = {{"m", 0, 0, 4},     {"n", 0, 0, 4},      {"k", 0, 0, 2},
                                    {"warps", 0, 0, 2}, {"stages", 2, 2, 5}, {0}};
    int near = 0; /* a search may miss a lone peak that resembles nothing else that is fast */
    for (int shape = 0; shape < 10; shape++) {
        int all = 0, some = 0;
        double best = best_of(knobs, true, tiles, shape, &all);
        double found = best_of(knobs, false, tiles, shape, &some);
        assert_true(all >= 500 && 5 * some <= all);
        assert_true(found <= 1.05 * best);
        near += found <= 1.02 * best;
    }
    assert_true(near >= 9);
}

static void a_valley_among_millions_of_settings_is_found(void **state) {
    static const kz_knob knobs[] = {
        {"x", 1, 1, 4096}, {"y", 32, 32, 1024, 32}, {"z", 1, 1, 64}, {0}};
    for (int shape = 0; shape < 2; shape++) {
        int timed = 0;
        double found = best_of(knobs, false, valley, shape, &timed);
        assert_true(found <= 102);
    }
}

static void a_kernel_may_take_only_powers_of_two(void **state) {
    static const kz_knob knobs[] = {
        {"m", 16, 16, 256, 16}, {"n", 16, 16, 256, 16}, {"k", 16, 16, 256, 16}, {0}};
    for (int shape = 0; shape < 2; shape++) {
        int timed = 0;
        double found = best_of(knobs, false, powers_only, shape, &timed);
        assert_true(found == 100);
    }
}

static double never(const int64_t *knobs, int shape) {
    return 0;
}

static void a_search_ends_if_nothing_runs(void **state) {
    static const kz_knob knobs[] = {{"any", 0, INT64_MIN, INT64_MAX}, {"low", -4, -9, -3, 2}, {0}};
    int timed = 0;
    assert_true(isinf(best_of(knobs, false, never, 0, &timed)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tiles_mostly_come_within_2_percent_in_a_fifth_of_the_trials),
        cmocka_unit_test(a_valley_among_millions_of_settings_is_found),
        cmocka_unit_test(a_kernel_may_take_only_powers_of_two),
        cmocka_unit_test(a_search_ends_if_nothing_runs)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

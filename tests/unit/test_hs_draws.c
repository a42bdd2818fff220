/* The statistics of the half-select ops' random draws. Limits are 5 standard errors. */
#include "unit.h"

#include <hs_draws.h>
#include <hs_reference.h>

enum { DRAWS = 1 << 20 };

typedef struct {
    int seed, sample, row, column, ordinal;
} position;

/* A million positions as a run would use them: small numbers, close together. */
static double noise_at(int i, position shift) {
    int seed = 1 + shift.seed, sample = (i >> 16) + shift.sample;
    return kz_hs_noise_reference((uint64_t)seed, (uint64_t)sample, (i >> 9 & 127) + shift.row,
                                 (i >> 2 & 127) + shift.column, (i & 3) + shift.ordinal);
}

static double upper_tail(double z) {
    return erfc(z / sqrt(2)) / 2;
}

static void the_polynomial_is_the_normal_quantile(void **state) {
    for (int hundredths = 0; hundredths <= 529; hundredths++) {
        double z = hundredths / 100.0, u = 1 - 2 * upper_tail(z);
        assert_near(kz_hs_normal_reference(u, log2(1 - u * u)), z, z <= 4 ? 0.002 : 0.008);
    }
    assert_true(kz_hs_uniform(0x7FFFFFFF) == 1 - 0x1p-23F);
    assert_true(kz_hs_uniform(0x80000000) == 0x1p-23F - 1);
}

static void the_noise_has_normal_moments_and_tails(void **state) {
    enum { COUNT = 4 * DRAWS };
    static const double moments[] = {0, 1, 0, 3}, variances[] = {1, 2, 15, 96};
    double sums[4] = {0}, above[5] = {0}, below[5] = {0};
    for (int i = 0; i < COUNT; i++) {
        double xi = noise_at(i, (position){0}), power = 1;
        for (int k = 0; k < 4; k++)
            sums[k] += power *= xi;
        for (int z = 0; z < 5; z++) {
            above[z] += xi > z;
            below[z] += xi < -z;
        }
    }
    for (int k = 0; k < 4; k++)
        assert_near(sums[k] / COUNT, moments[k], 5 * sqrt(variances[k] / COUNT));
    for (int z = 0; z < 5; z++) {
        double expected = COUNT * upper_tail(z);
        assert_near(above[z], expected, 5 * sqrt(expected));
        assert_near(below[z], expected, 5 * sqrt(expected));
    }
}

/* Products show linear dependence; a table of the two draws' sixteenths shows other kinds. */
static void the_noise_is_independent_between_positions(void **state) {
    static const position shifts[] = {{.seed = 1},
                                      {.sample = 1},
                                      {.row = 1},
                                      {.row = 512},
                                      {.column = 1},
                                      {.column = 32},
                                      {.ordinal = 1},
                                      {.ordinal = 2},
                                      {.row = 1, .column = 1},
                                      {.column = 4096},
                                      {.seed = 1, .sample = 1},
                                      {.column = 1, .ordinal = 1}};
    enum { COUNT = DRAWS / 4, BINS = 16 };
    for (size_t s = 0; s < sizeof shifts / sizeof shifts[0]; s++) {
        double products = 0, squares = 0, table[BINS * BINS] = {0}, chi_squared = 0;
        for (int i = 0; i < COUNT; i++) {
            double a = noise_at(i, (position){0}), b = noise_at(i, shifts[s]);
            products += a * b;
            squares += (a * a - 1) * (b * b - 1) / 2;
            table[(int)(upper_tail(a) * BINS) * BINS + (int)(upper_tail(b) * BINS)]++;
        }
        double expected = (double)COUNT / (BINS * BINS);
        for (int i = 0; i < BINS * BINS; i++)
            chi_squared += pow(table[i] - expected, 2) / expected;
        assert_near(products, 0, 5 * sqrt(COUNT));
        assert_near(squares, 0, 5 * sqrt(COUNT));
        assert_near(chi_squared, 255, 5 * sqrt(2 * 255));
    }
}

/* A bias that stays with one cell, or one sample, would spread these sums more widely. */
static void no_cell_or_sample_has_a_bias(void **state) {
    enum { SIDE = 1024 };
    double of_cell[SIDE] = {0}, of_sample[SIDE] = {0}, cells = 0, samples = 0;
    for (int sample = 0; sample < SIDE; sample++)
        for (int cell = 0; cell < SIDE; cell++) {
            double xi = kz_hs_noise_reference(0, (uint64_t)sample, cell / 32, cell % 32, 1);
            of_cell[cell] += xi;
            of_sample[sample] += xi;
        }
    for (int i = 0; i < SIDE; i++) {
        cells += of_cell[i] * of_cell[i] / SIDE;
        samples += of_sample[i] * of_sample[i] / SIDE;
    }
    assert_near(cells, SIDE, 5 * sqrt(2 * SIDE));
    assert_near(samples, SIDE, 5 * sqrt(2 * SIDE));
}

enum { SAMPLES = 20000, LENGTH = 16 };

static uint32_t x_pulses[SAMPLES], d_pulses[SAMPLES][2];

/* With g = 1, an x line that fires with probability 0.3, and d lines with 0.55 and 1/16. */
static void fire(bool stream) {
    static float x[SAMPLES], d[SAMPLES][2];
    for (int i = 0; i < SAMPLES; i++) {
        x[i] = 0.3F;
        d[i][0] = 0.55F;
        d[i][1] = 1.0F / LENGTH;
    }
    kz_hs_pulse_rules rules = {1, 2, SAMPLES, LENGTH, .lr = LENGTH, .dw_min = 1, .stream = stream};
    kz_hs_pulses_reference(&rules, x, (float *)d, x_pulses, (uint32_t *)d_pulses);
}

static void assert_frequency(int count, double p) {
    assert_near(count, SAMPLES * p, 5 * sqrt(SAMPLES * p * (1 - p)));
}

static void stochastic_slots_fire_independently(void **state) {
    fire(false);
    for (int slot = 1; slot <= LENGTH; slot++) {
        int alone = 0, with_next = 0, with_d = 0, with_last_sample = 0;
        for (int i = 0; i < SAMPLES; i++) {
            bool fired = x_pulses[i] >> slot & 1;
            alone += fired;
            with_next += fired && x_pulses[i] >> (slot % LENGTH + 1) & 1;
            with_d += fired && d_pulses[i][0] >> slot & 1;
            with_last_sample += fired && x_pulses[(i + 1) % SAMPLES] >> slot & 1;
        }
        assert_frequency(alone, 0.3);
        assert_frequency(with_next, 0.3 * 0.3);
        assert_frequency(with_d, 0.3 * 0.55);
        assert_frequency(with_last_sample, 0.3 * 0.3);
    }
}

static void streams_are_runs_from_a_shared_uniform_start(void **state) {
    fire(true);
    int starts[LENGTH] = {0}, longer_x = 0, longer_d = 0;
    for (int i = 0; i < SAMPLES; i++) {
        /* 4.8 slots, 8.8 slots, and exactly one, which shows the start. */
        assert_true(x_pulses[i] == 0x1E || x_pulses[i] == 0x3E);
        assert_int_equal(__builtin_popcount(d_pulses[i][1]), 1);
        int start = __builtin_ctz(d_pulses[i][1]) - 1;
        uint32_t twice = (d_pulses[i][0] >> 1) * 0x10001, run = twice >> start & 0xFFFF;
        assert_true(run == 0xFF || run == 0x1FF);
        starts[start]++;
        longer_x += x_pulses[i] == 0x3E;
        longer_d += run == 0x1FF;
    }
    assert_frequency(longer_x, 0.8);
    assert_frequency(longer_d, 0.8);
    for (int start = 0; start < LENGTH; start++)
        assert_frequency(starts[start], 1.0 / LENGTH);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_polynomial_is_the_normal_quantile),
        cmocka_unit_test(the_noise_has_normal_moments_and_tails),
        cmocka_unit_test(the_noise_is_independent_between_positions),
        cmocka_unit_test(no_cell_or_sample_has_a_bias),
        cmocka_unit_test(stochastic_slots_fire_independently),
        cmocka_unit_test(streams_are_runs_from_a_shared_uniform_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Random inputs, and the 16-bit formats. */
#include "unit.h"

#include "cases/case.h"

#include <kzoo/float16.h>
#include <stdlib.h>

/* The known answers that Philox's authors publish with Random123. */
static void philox_gives_its_published_vectors(void **state) {
    const uint32_t zeros[] = {0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8};
    const uint32_t ones[] = {0x408F276D, 0x41C83B0E, 0xA20BC7C6, 0x6D5451FD};
    const uint32_t pi[] = {0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1};
    kz_philox_block got[] = {
        kz_philox(0, 0, 0, 0, 0), kz_philox(UINT64_MAX, ~0U, ~0U, ~0U, ~0U),
        kz_philox(0x299F31D0A4093822, 0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344)};
    assert_memory_equal(got[0].word, zeros, sizeof zeros);
    assert_memory_equal(got[1].word, ones, sizeof ones);
    assert_memory_equal(got[2].word, pi, sizeof pi);
}

/* If this fails, the inputs of every case have changed: raise KZ_GENERATOR_VERSION. */
static void a_stream_is_philox_at_its_names_hash(void **state) {
    const uint64_t hash_of_a = 0xAF63DC4C8601EC8C;
    for (int trial = 0; trial < 50; trial++) {
        uint32_t words[3000];
        int64_t first = (int64_t)random_word() * random_below(1000), count = random_below(3000);
        kz_random_words(7, "a", first, count, words);
        for (int64_t i = 0; i < count; i++) {
            uint64_t block = (uint64_t)(first + i) / 4;
            kz_philox_block want = kz_philox(7, (uint32_t)block, (uint32_t)(block >> 32),
                                             (uint32_t)hash_of_a, hash_of_a >> 32);
            assert_int_equal(words[i], want.word[(first + i) % 4]);
        }
    }
}

static void the_bell_has_mean_0_and_variance_1(void **state) {
    enum { COUNT = 200000 };
    double sum = 0, squares = 0;
    for (int i = 0; i < COUNT; i++) {
        double draw = kz_bell(random_word());
        sum += draw;
        squares += draw * draw;
    }
    assert_near(sum / COUNT, 0, 0.01);
    assert_near(squares / COUNT, 1, 0.01);
}

static int by_value(const void *left, const void *right) {
    return (*(const float *)left > *(const float *)right) -
           (*(const float *)left < *(const float *)right);
}

/* Floats near 1 are 2^-23 apart, so by chance alone some 0.3% of these draws meet another. */
static void the_bell_seldom_repeats_itself(void **state) {
    enum { COUNT = 200000 };
    static float draws[COUNT];
    for (int i = 0; i < COUNT; i++)
        draws[i] = kz_bell(random_word());
    qsort(draws, COUNT, sizeof *draws, by_value);
    int repeats = 0;
    for (int i = 1; i < COUNT; i++)
        repeats += draws[i] == draws[i - 1];
    assert_true(repeats < COUNT / 100 && draws[0] >= -3 && draws[COUNT - 1] <= 3);
}

static float too_large(uint32_t bits) {
    return bits & 1 ? -1e9F : INFINITY;
}

static void a_finite_draw_stays_finite_in_f16(void **state) {
    kz_layout layout = {0};
    uint16_t data[64];
    uint32_t words[64];
    kz_add_view(&layout, (kz_view){"x", KZ_F16, KZ_SHAPE(64), KZ_IN});
    kz_fill(&(kz_buffers){&layout, {data}}, "x", 1, too_large);
    kz_random_words(1, "x", 0, 64, words);
    for (int i = 0; i < 64; i++)
        assert_int_equal(data[i], words[i] & 1 ? 0xFBFF : 0x7C00);
}

static float widened(kz_type type, int bits) {
    uint16_t stored = (uint16_t)bits;
    double value;
    kz_widen(type, &stored, 0, 1, &value);
    return (float)value;
}

/* Every value, and the three floats around every halfway point. */
static void check_format(kz_type type, float (*from)(uint16_t), uint16_t (*to)(float),
                         int infinity) {
    for (int bits = 0; bits < 1 << 16; bits++) {
        float value = widened(type, bits);
        if ((bits & 0x7FFF) > infinity) {
            assert_true(isnan(value) && isnan(from((uint16_t)bits)) && isnan(from(to(value))));
            continue;
        }
        assert_int_equal(kz_float_bits(from((uint16_t)bits)), kz_float_bits(value));
        assert_int_equal(to(value), bits);
        if ((bits & 0x7FFF) == infinity)
            continue;
        double step = (bits & 0x7FFF) + 1 == infinity ? (double)value - widened(type, bits - 1)
                                                      : (double)widened(type, bits + 1) - value;
        float halfway = (float)(value + step / 2);
        assert_int_equal(to(nextafterf(halfway, 0)), bits);
        assert_int_equal(to(halfway), bits + bits % 2);
        assert_int_equal(to(nextafterf(halfway, copysignf(INFINITY, halfway))), bits + 1);
    }
}

static void both_formats_round_to_nearest_even(void **state) {
    assert_true(widened(KZ_F16, 0x7BFF) == 65504 && widened(KZ_F16, 1) == 0x1p-24F);
    assert_true(widened(KZ_BF16, 0xC040) == -3);
    check_format(KZ_F16, kz_from_f16, kz_to_f16, 0x7C00);
    check_format(KZ_BF16, kz_from_bf16, kz_to_bf16, 0x7F80);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(philox_gives_its_published_vectors),
                                       cmocka_unit_test(a_stream_is_philox_at_its_names_hash),
                                       cmocka_unit_test(the_bell_has_mean_0_and_variance_1),
                                       cmocka_unit_test(the_bell_seldom_repeats_itself),
                                       cmocka_unit_test(a_finite_draw_stays_finite_in_f16),
                                       cmocka_unit_test(both_formats_round_to_nearest_even)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

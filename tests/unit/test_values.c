/* Values as they are typed, and text for people. */
#include "unit.h"

#include "model/values.h"
#include "support/speller.h"
#include "support/utf8.h"

static const kz_axis size = {"n", .max = KZ_MAX_SIZE, .may_be_auto = true};
static const kz_axis real = {"x", .kind = KZ_REAL, .min = -1e300, .max = 1e300};
static kz_value_list list;

static void expect(const kz_axis *axis, const char *text, const char *want) {
    char got[256] = "";
    assert_int_equal(kz_parse_values(axis, text, &list), KZ_OK);
    for (int i = 0; i < list.count; i++)
        kz_append(got, sizeof got, "%s%s", i ? " " : "", kz_value_text(axis, list.values[i]).text);
    assert_string_equal(got, want);
}

static void numbers_lists_and_ranges_parse(void **state) {
    expect(&size, "4096,4k,1e6,1.5K,2m,1g,-0,auto", "4096 1000000 1536 2097152 1073741824 0 auto");
    expect(&size, "1k..8k*2,3..5,0..10+4", "1024 2048 4096 8192 3 4 5 0 8");
    expect(&size, "1e+1..3e+1+1e+1", "10 20 30");
    expect(&real, "0.1..0.5+0.1", "0.1 0.2 0.3 0.4 0.5");
    expect(&real, "1e-12..1e12*1e12,100", "1e-12 1 1e+12 100");
}

static void malformed_values_are_refused(void **state) {
    static const char *const bad[] = {
        "",       ",",      "1,",     "k",     "4kb",      "0x10",       "nan",    "inf", "1e999",
        "1e",     "1 2",    "-1",     "1e16",  "0.5",      "..",         "1..",    "..4", "4..1",
        "1..4*1", "0..4*2", "1..4+0", "1..4+", "1..4*1.5", "1..4+1e999", "1..auto"};
    for (int i = 0; i < KZ_COUNT(bad); i++) {
        assert_int_equal(kz_parse_values(&size, bad[i], &list), KZ_BAD_INPUT);
        assert_message("n: ");
    }
}

static void any_text_is_refused_or_gives_values_in_range(void **state) {
    static const char alphabet[] = "0123456789....,,*+-ekm a";
    int accepted = 0;
    for (int trial = 0; trial < 20000; trial++) {
        char text[12] = "";
        for (int i = random_below(sizeof text - 1); i >= 0; i--)
            text[i] = alphabet[random_below(sizeof alphabet - 1)];
        const kz_axis small = {"n", .min = 1, .max = 99};
        if (kz_parse_values(&small, text, &list) != KZ_OK)
            continue;
        accepted++;
        assert_true(list.count > 0);
        for (int i = 0; i < list.count; i++)
            assert_true(list.values[i] >= 1 && list.values[i] <= 99 && !fmod(list.values[i], 1));
    }
    assert_true(accepted > 500);
}

static void a_real_is_written_so_that_it_parses_back(void **state) {
    for (int trial = 0; trial < 2000; trial++) {
        double value = ldexp((int32_t)random_word() / 3.0, random_below(200) - 100), parsed;
        assert_int_equal(kz_parse_number(&real, kz_value_text(&real, value).text, &parsed), KZ_OK);
        assert_true(parsed == value);
    }
}

static void the_nearest_names_come_first(void **state) {
    static const char *const names[] = {"zzzzzzzz", "pad", "rows", "cols", "cols", "a", "layout"};
    kz_speller speller = {.typed = "COL"};
    for (int i = 0; i < KZ_COUNT(names); i++)
        kz_speller_offer(&speller, names[i]);
    assert_int_equal(kz_speller_fail(&speller, "axis"), KZ_BAD_INPUT);
    assert_string_equal(kz_message(), "unknown axis 'COL'; nearest: cols, pad, rows, a, layout");
}

static void plain_text_is_utf8_without_controls(void **state) {
    assert_true(kz_is_plain_text("a \xC3\xA9 \xE2\x82\xAC \xF0\x9F\x98\x80"));
    static const char *const bad[] = {
        "\t", "\x7F", "\x80", "\xC3", "\xC0\xAF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xC2\x9B"};
    for (int i = 0; i < KZ_COUNT(bad); i++)
        assert_false(kz_is_plain_text(bad[i]));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_lists_and_ranges_parse),
        cmocka_unit_test(malformed_values_are_refused),
        cmocka_unit_test(any_text_is_refused_or_gives_values_in_range),
        cmocka_unit_test(a_real_is_written_so_that_it_parses_back),
        cmocka_unit_test(the_nearest_names_come_first),
        cmocka_unit_test(plain_text_is_utf8_without_controls)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Parting a variable such as KZOO_CFLAGS into words. */
#include "support/command.h"
#include "unit.h"

#include <stdlib.h>

static void require_words(const char *text, const char *const *want, int count) {
    kz_words words = {0};
    setenv("KZOO_TEST_FLAGS", text, 1);
    kz_add_variable(&words, "KZOO_TEST_FLAGS", "fallback");
    assert_int_equal(words.count, count);
    for (int i = 0; i < count; i++)
        assert_string_equal(words.words[i], want[i]);
    kz_free_words(&words);
}

static void quotes_and_backslashes_keep_a_word_whole(void **state) {
    const char *const want[] = {"-DA=a b", "-Ic d", "-DE=\"e\"", "-DF='\\n'", "g h"};
    require_words(" '-DA=a b'\t-I\"c d\"\n'-DE=\"e\"' \"-DF='\\n'\" g\\ h ", want, KZ_COUNT(want));
}

static void nothing_is_expanded(void **state) {
    const char *const want[] = {"-Wl,-rpath,$ORIGIN", "-DF(x)=(x|1);", "`id`", "~", "*"};
    require_words("-Wl,-rpath,$ORIGIN -DF(x)=(x|1); `id` ~ *", want, KZ_COUNT(want));
}

static void a_blank_variable_gives_the_fallback(void **state) {
    require_words(" \t", (const char *const[]){"fallback"}, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(quotes_and_backslashes_keep_a_word_whole),
                                       cmocka_unit_test(nothing_is_expanded),
                                       cmocka_unit_test(a_blank_variable_gives_the_fallback)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

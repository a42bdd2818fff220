/* cmocka, and a seeded source of numbers for the property tests. */
#ifndef KZOO_TEST_UNIT_H
#define KZOO_TEST_UNIT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <math.h>
#include <philox.h>
#include <string.h>

static inline uint32_t random_word(void) {
    static uint32_t position;
    return kz_philox(2026, position++, 0, 0, 0).word[0];
}

static inline int random_below(int limit) {
    return (int)(random_word() % (uint32_t)limit);
}

#define assert_near(got, want, tolerance) assert_true(fabs((got) - (want)) <= (tolerance))
#define assert_message(part) assert_non_null(strstr(kz_message(), part))

#endif

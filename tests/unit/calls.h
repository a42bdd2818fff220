/* Calls libkzoo's entry points on the CPU, and expects refusals. */
#ifndef KZOO_TEST_CALLS_H
#define KZOO_TEST_CALLS_H

#include "unit.h"

#include <kzoo/variant.h>

static const kz_context on_cpu = {.size = sizeof on_cpu, .device = KZ_DEVICE_CPU};

#define assert_refused(call, part)                                                                 \
    do {                                                                                           \
        assert_int_equal(call, KZ_BAD_INPUT);                                                      \
        assert_message(part);                                                                      \
    } while (0)

/* What follows `part` initialises the op's arguments, after their size. */
#define assert_args_refused(op, part, ...)                                                         \
    assert_refused(kz_##op(&(kz_##op##_args){sizeof(kz_##op##_args), __VA_ARGS__}, &on_cpu), part)

#endif

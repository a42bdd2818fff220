/* JUnit XML, with a suite for each device and a test for each variant. */
#ifndef KZOO_JUNIT_H
#define KZOO_JUNIT_H

#include <kzoo/base.h>
#include <stdio.h>

typedef enum { KZ_JUNIT_PASSED, KZ_JUNIT_FAILURE, KZ_JUNIT_ERROR, KZ_JUNIT_SKIPPED } kz_junit_state;

typedef struct {
    const char *group, *name;
    kz_junit_state state;
    const char *message, *body; /* a test that passed has only a body */
    double seconds;
} kz_junit_test;

/* With no file, the other calls do nothing. */
typedef struct {
    const char *path;
    FILE *file;
} kz_junit;

/* Empties the file at once, so that no older verdict outlives a sweep that is killed. */
kz_status kz_open_junit(kz_junit *junit, const char *path);
kz_status kz_close_junit(kz_junit *junit);

/* The properties are names and values, and end with an empty pair. */
void kz_write_junit_suite(kz_junit *junit, const char *name, const char *const (*properties)[2],
                          const kz_junit_test *tests, int count);

#endif

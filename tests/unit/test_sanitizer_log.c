/* Reading compute-sanitizer's logs. Only a summary of no findings is clean. */
#include "unit.h"

#include "run/sanitizer_log.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BANNER "========= COMPUTE-SANITIZER\n"

static kz_sanitizer_log read_text(const char *text) {
    char path[] = "/tmp/kzoo-log-XXXXXX";
    int file = mkstemp(path);
    assert_int_equal(write(file, text, strlen(text)), strlen(text));
    close(file);
    kz_sanitizer_log log = kz_read_sanitizer_log(path);
    unlink(path);
    return log;
}

static void only_a_summary_of_nothing_is_clean(void **state) {
    static const struct {
        const char *text;
        bool concluded, clean;
    } logs[] = {
        {"", false, false},
        {BANNER, false, false},
        {BANNER "========= ERROR SUMMARY: 0 errors\n", true, true},
        {BANNER "========= ERROR SUMMARY: 10 errors\n", true, false},
        {BANNER "========= ERROR SUMMARY: ", true, false},
        {BANNER "========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n", true,
         true},
        {BANNER "========= RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)\n", true,
         false},
        {BANNER "========= Error: Device not supported\n========= ERROR SUMMARY: 0 errors\n", true,
         false},
        {BANNER
         "========= Error: Target application terminated before first instrumented API call\n",
         false, false},
        {"==71== ERROR SUMMARY: 0 errors from 0 contexts (suppressed: 0 from 0)\n", true, true}};
    for (int i = 0; i < KZ_COUNT(logs); i++) {
        kz_sanitizer_log log = read_text(logs[i].text);
        assert_int_equal(log.concluded, logs[i].concluded);
        assert_int_equal(log.clean, logs[i].clean);
    }
    assert_false(kz_read_sanitizer_log("/no/such/log").clean);
}

static void a_finding_becomes_one_line(void **state) {
    assert_string_equal(read_text(BANNER).words, "");
    assert_string_equal(
        read_text(BANNER "========= Invalid __global__ read of size 16 bytes\n"
                         "=========     at gate(float *)+0x70 in gate.cu:12\n"
                         "=========\n"
                         "=========     Saved host backtrace up to driver entry\n"
                         "=========     Host Frame: main\n")
            .words,
        "Invalid __global__ read of size 16 bytes; at gate(float *)+0x70 in gate.cu:12");
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_summary_of_nothing_is_clean),
                                       cmocka_unit_test(a_finding_becomes_one_line)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

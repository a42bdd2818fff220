#include "sweep/junit.h"

#include "support/utf8.h"

#include <errno.h>
#include <string.h>

static kz_status cannot_write(const kz_junit *junit) {
    return kz_fail(KZ_ENVIRONMENT, "cannot write %s: %s", junit->path, strerror(errno));
}

kz_status kz_open_junit(kz_junit *junit, const char *path) {
    *junit = (kz_junit){path, path ? fopen(path, "we") : NULL};
    if (!junit->file)
        return path ? cannot_write(junit) : KZ_OK;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kzoo sweep\">\n",
          junit->file);
    return fflush(junit->file) == 0 ? KZ_OK : cannot_write(junit);
}

kz_status kz_close_junit(kz_junit *junit) {
    if (!junit->file)
        return KZ_OK;
    fputs("</testsuites>\n", junit->file);
    bool failed = ferror(junit->file);
    failed |= fclose(junit->file) != 0;
    junit->file = NULL;
    return failed ? cannot_write(junit) : KZ_OK;
}

/* XML has no way to write most control characters, or broken UTF-8. */
static void print_text(FILE *out, const char *text) {
    while (text && *text) {
        int size = kz_letter_size(text);
        if (strchr("<>&\"\n\t", *text))
            fprintf(out, "&#%d;", *text);
        else if (size)
            fwrite(text, 1, (size_t)size, out);
        else
            fputc('?', out);
        text += size ? size : 1;
    }
}

static void print_attribute(FILE *out, const char *name, const char *value) {
    fprintf(out, " %s=\"", name);
    print_text(out, value);
    fputc('"', out);
}

static void print_test(FILE *out, const kz_junit_test *test) {
    static const char *const tags[] = {"system-out", "failure", "error", "skipped"};
    fputs("    <testcase", out);
    print_attribute(out, "classname", test->group);
    print_attribute(out, "name", test->name);
    fprintf(out, " time=\"%.3f\">\n      <%s", test->seconds, tags[test->state]);
    if (test->state != KZ_JUNIT_PASSED)
        print_attribute(out, "message", test->message);
    fputc('>', out);
    print_text(out, test->body);
    fprintf(out, "</%s>\n    </testcase>\n", tags[test->state]);
}

void kz_write_junit_suite(kz_junit *junit, const char *name, const char *const (*properties)[2],
                          const kz_junit_test *tests, int count) {
    FILE *out = junit->file;
    if (!out)
        return;
    int states[KZ_JUNIT_SKIPPED + 1] = {0};
    double seconds = 0;
    for (int i = 0; i < count; i++) {
        states[tests[i].state]++;
        seconds += tests[i].seconds;
    }
    fputs("  <testsuite", out);
    print_attribute(out, "name", name);
    fprintf(out, " tests=\"%d\" failures=\"%d\" errors=\"%d\" skipped=\"%d\" time=\"%.3f\">\n",
            count, states[KZ_JUNIT_FAILURE], states[KZ_JUNIT_ERROR], states[KZ_JUNIT_SKIPPED],
            seconds);
    fputs("    <properties>\n", out);
    for (; (*properties)[0]; properties++) {
        fputs("      <property", out);
        print_attribute(out, "name", (*properties)[0]);
        print_attribute(out, "value", (*properties)[1]);
        fputs("/>\n", out);
    }
    fputs("    </properties>\n", out);
    for (int i = 0; i < count; i++)
        print_test(out, &tests[i]);
    fputs("  </testsuite>\n", out);
}

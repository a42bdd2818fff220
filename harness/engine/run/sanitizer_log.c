#include "run/sanitizer_log.h"

#include "support/text.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

/* Lines start with "========= ", or with Valgrind's "==PID== ". */
static char *message_of(char *line) {
    line += strspn(line, "=");
    size_t digits = strspn(line, "0123456789");
    if (line[digits] == '=')
        line += digits + strspn(line + digits, "=");
    line[strcspn(line, "\r\n")] = '\0';
    for (char *at = line; *at; at++)
        if (!isprint((unsigned char)*at))
            *at = ' ';
    return line + strspn(line, " ");
}

/* What follows the title, if this line sums up. */
static const char *summary_of(const char *message) {
    static const char *const titles[] = {"ERROR SUMMARY: ", "RACECHECK SUMMARY: "};
    for (int i = 0; i < KZ_COUNT(titles); i++)
        if (kz_starts_with(message, titles[i]))
            return message + strlen(titles[i]);
    return NULL;
}

kz_sanitizer_log kz_read_sanitizer_log(const char *path) {
    enum { MOST_LINES = 4 };
    kz_sanitizer_log log = {0};
    FILE *file = fopen(path, "re");
    if (!file)
        return log;
    bool troubled = false;
    char line[1024];
    for (int lines = 0; fgets(line, sizeof line, file);) {
        const char *message = message_of(line), *summary = summary_of(message);
        if (summary) {
            log.concluded = true;
            troubled |= !kz_starts_with(summary, "0 ");
        } else if (*message && strcmp(message, "COMPUTE-SANITIZER") != 0) {
            troubled |= kz_starts_with(message, "Error") || kz_starts_with(message, "Internal");
            if (kz_starts_with(message, "Saved host backtrace"))
                lines = MOST_LINES;
            if (lines < MOST_LINES)
                kz_append(log.words, sizeof log.words, "%s%s", lines++ ? "; " : "", message);
        }
    }
    fclose(file);
    log.clean = log.concluded && !troubled;
    return log;
}

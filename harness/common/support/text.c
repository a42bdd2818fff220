#include "support/text.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>

/* A program that drives the harness may have a locale with a decimal comma. glibc makes this one
 * without allocating. */
static locale_t plain_locale(void) {
    return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static void format_plainly(char *buffer, size_t size, const char *format, va_list arguments) {
    locale_t before = uselocale(plain_locale());
    vsnprintf(buffer, size, format, arguments);
    uselocale(before);
}

double kz_read_number(const char *text, char **end) {
    return strtod_l(text, end, plain_locale());
}

void kz_append(char *buffer, size_t size, const char *format, ...) {
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    format_plainly(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

kz_word kz_format(const char *format, ...) {
    kz_word word;
    va_list arguments;
    va_start(arguments, format);
    format_plainly(word.text, sizeof word.text, format, arguments);
    va_end(arguments);
    return word;
}

bool kz_ends_with(const char *text, const char *end) {
    size_t length = strlen(text);
    return length >= strlen(end) && strcmp(text + length - strlen(end), end) == 0;
}

kz_word kz_bytes_text(double bytes) {
    static const char *const units[] = {"B", "kB", "MB", "GB", "TB", "PB", "EB"};
    int unit = 0;
    for (; bytes >= 999.5 && unit + 1 < KZ_COUNT(units); unit++)
        bytes /= 1000;
    return kz_format("%.3g %s", bytes, units[unit]);
}

kz_word kz_uuid_text(const void *bytes) {
    kz_word word = {""};
    for (int i = 0; i < 16; i++)
        kz_append(word.text, sizeof word.text, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "",
                  ((const unsigned char *)bytes)[i]);
    return word;
}

void kz_append_shell_word(char *buffer, size_t size, const char *word) {
    static const char safe[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:@";
    const char *quote = !*word || word[strspn(word, safe)] ? "'" : "";
    kz_append(buffer, size, "%s", quote);
    for (; *word; word++)
        kz_append(buffer, size, "%s", *word == '\'' ? "'\\''" : kz_format("%c", *word).text);
    kz_append(buffer, size, "%s", quote);
}

kz_word kz_date_text(int64_t milliseconds) {
    time_t seconds = (time_t)(milliseconds / 1000);
    struct tm utc = {0};
    char text[32];
    gmtime_r(&seconds, &utc);
    strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", &utc);
    return kz_format("%s.%03dZ", text, (int)(milliseconds % 1000));
}

bool kz_is_among(const char *word, const char *list) {
    size_t length = strlen(word);
    for (size_t span; *list; list += span + (list[span] == ' ')) {
        span = strcspn(list, " ");
        if (span == length && strncasecmp(list, word, length) == 0)
            return true;
    }
    return false;
}

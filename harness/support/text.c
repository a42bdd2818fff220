#include "support/text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void kz_append(char *buffer, size_t size, const char *format, ...) {
    size_t used = strlen(buffer);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer + used, size - used, format, arguments);
    va_end(arguments);
}

kz_word kz_format(const char *format, ...) {
    kz_word word;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(word.text, sizeof word.text, format, arguments);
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

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The letters to add, drop, change or swap, ignoring case and all past the first LONGEST. */
static int edit_distance(const char *from, const char *to) {
    enum { LONGEST = 96 };
    int height = (int)strnlen(from, LONGEST), width = (int)strnlen(to, LONGEST);
    int cost[LONGEST + 1][LONGEST + 1] = {{0}};
    for (int i = 0; i <= height; i++)
        for (int j = 0; j <= width; j++) {
            int64_t best = i + j;
            if (i > 0 && j > 0)
                best = kz_min(cost[i - 1][j - 1] + !same_letter(from[i - 1], to[j - 1]),
                              kz_min(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(from[i - 1], to[j - 2]) &&
                same_letter(from[i - 2], to[j - 1]))
                best = kz_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (int)best;
        }
    return cost[height][width];
}

void kz_speller_offer(kz_speller *speller, const char *name) {
    int distance = edit_distance(speller->typed, name), place = 0;
    for (int i = 0; i < speller->count; i++) {
        if (strcmp(speller->nearest[i].name, name) == 0)
            return;
        place += speller->nearest[i].distance <= distance;
    }
    if (place == KZ_COUNT(speller->nearest))
        return;
    speller->count += speller->count < KZ_COUNT(speller->nearest);
    for (int i = speller->count - 1; i > place; i--)
        speller->nearest[i] = speller->nearest[i - 1];
    snprintf(speller->nearest[place].name, sizeof speller->nearest[place].name, "%s", name);
    speller->nearest[place].distance = distance;
}

kz_status kz_speller_fail(const kz_speller *speller, const char *what) {
    char names[sizeof speller->nearest] = "";
    for (int i = 0; i < speller->count; i++)
        kz_append(names, sizeof names, "%s%s", i ? ", " : "; nearest: ", speller->nearest[i].name);
    return kz_fail(KZ_BAD_INPUT, "unknown %s '%.100s'%s", what, speller->typed, names);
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

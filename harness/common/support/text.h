/* Building short strings for people. */
#ifndef KZOO_TEXT_H
#define KZOO_TEXT_H

#include <kzoo/result.h>
#include <string.h>

/* Appends to the string in a buffer of `size` bytes. What does not fit is dropped. */
void kz_append(char *buffer, size_t size, const char *format, ...) KZ_PRINTF(3, 4);

/* strtod. Like the formatting here, it has a decimal point in any locale. */
double kz_read_number(const char *text, char **end);

/* Appends a word, quoted if a shell would need that. */
void kz_append_shell_word(char *buffer, size_t size, const char *word);

static inline bool kz_starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

bool kz_ends_with(const char *text, const char *end);

/* Whether the word, in either case, is among those that single spaces separate. */
bool kz_is_among(const char *word, const char *list);

/* To use as an argument: printf("%s", kz_format("%d", n).text). */
kz_word kz_format(const char *format, ...) KZ_PRINTF(1, 2);

/* What --device takes for it. */
static inline kz_word kz_device_word(const kz_device_info *info) {
    return info->index == KZ_CPU_INDEX ? kz_format("cpu") : kz_format("%d", info->index);
}

static inline const char *kz_plural(int64_t count) {
    return count == 1 ? "" : "s";
}

/* "705 MB": three figures, in powers of 1000, as bandwidths are. */
kz_word kz_bytes_text(double bytes);

/* A time since 1970 in the store's form, 2025-01-31T03:00:00.000Z. */
kz_word kz_date_text(int64_t milliseconds);

/* Sixteen bytes in the usual five groups. */
kz_word kz_uuid_text(const void *bytes);

#endif

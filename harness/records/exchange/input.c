#include "exchange/input.h"

#include "exchange/export.h"
#include "support/text.h"
#include "support/utf8.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <unistr.h>

static kz_status too_large(void) {
    return kz_fail(KZ_BAD_INPUT, "the file is too large: the limit is %d MiB",
                   KZ_LARGEST_FILE >> 20);
}

static kz_status read_bytes(FILE *in, int64_t expected, char **bytes, size_t *size) {
    if (expected > KZ_LARGEST_FILE)
        return too_large();
    for (size_t room = (size_t)expected + 4096;;
         room = (size_t)kz_min(2 * (int64_t)room, KZ_LARGEST_FILE + 1)) {
        char *grown = realloc(*bytes, room + 1);
        if (!grown)
            return kz_out_of_memory();
        *bytes = grown;
        *size += fread(grown + *size, 1, room - *size, in);
        grown[*size] = '\0';
        if (ferror(in))
            return kz_fail(KZ_BAD_INPUT, "%s", strerror(errno));
        if (*size > KZ_LARGEST_FILE)
            return too_large();
        if (feof(in))
            return KZ_OK;
    }
}

int64_t kz_line_at(const char *text, size_t offset) {
    int64_t line = 1;
    for (size_t i = 0; i < offset; i++)
        line += text[i] == '\n' || (text[i] == '\r' && text[i + 1] != '\n');
    return line;
}

typedef struct {
    const char *start;
    size_t length;
    const char *meaning;
} signature;

static const char *recognise(const signature *table, const char *bytes, size_t size) {
    for (; table->start; table++)
        if (size >= table->length && memcmp(bytes, table->start, table->length) == 0)
            return table->meaning;
    return NULL;
}

/* Each encoding that the docs name is told by a rule, and nothing is guessed from the letters'
 * frequencies. On files that are nearly all ASCII, uchardet and ICU's detector take one UTF-8 file
 * in five for another encoding, and so would change names without a word.
 *
 * NULL for UTF-8, and for text that only begins as UTF-8. */
static const char *find_encoding(const char *bytes, size_t size) {
    static const signature marks[] = {{"\xFF\xFE\0\0", 4, "UTF-32LE"},
                                      {"\0\0\xFE\xFF", 4, "UTF-32BE"},
                                      {"\xFF\xFE", 2, "UTF-16LE"},
                                      {"\xFE\xFF", 2, "UTF-16BE"},
                                      {0}};
    const char *marked = recognise(marks, bytes, size);
    if (marked)
        return marked;
    if (size >= 4 && !bytes[0] != !bytes[1] && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3])
        return bytes[0] ? "UTF-16LE" : "UTF-16BE";
    while ((signed char)*bytes > 0)
        bytes++;
    return kz_character_length(bytes) ? NULL : "CP1252";
}

static kz_status convert(const char *encoding, char **text, size_t *size, int64_t *line) {
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1)
        return kz_fail(KZ_ENVIRONMENT, "this host's iconv lacks %s", encoding);
    size_t room = 3 * *size;
    char *converted = malloc(room + 1), *from = *text, *to = converted;
    bool whole = converted && iconv(converter, &from, size, &to, &room) != (size_t)-1;
    iconv_close(converter);
    if (!converted)
        return kz_out_of_memory();
    free(*text);
    *text = converted;
    *to = '\0';
    *size = (size_t)(to - converted);
    if (whole)
        return KZ_OK;
    *line = kz_line_at(converted, *size);
    return kz_fail(KZ_BAD_INPUT, "the text is truncated, or is neither UTF-8 nor %s", encoding);
}

kz_status kz_read_text(FILE *in, int64_t expected, char **text, int64_t *line) {
    static const signature others[] = {
        {"SQLite format 3", 16, "this is a database; use kzoo merge"},
        {"PK\3\4", 4, "this is a workbook or a zip file; save it as CSV"},
        {"\xD0\xCF\x11\xE0", 4, "this is a workbook; save it as CSV"},
        {"\x1F\x8B", 2, "this is compressed; use zcat FILE | kzoo import -"},
        {0}};
    size_t size = 0;
    KZ_TRY(read_bytes(in, expected, text, &size));
    const char *other = recognise(others, *text, size), *encoding = find_encoding(*text, size);
    if (other)
        return kz_fail(KZ_BAD_INPUT, "%s", other);
    /* An export holds whatever bytes its database held, and must give them back. */
    bool is_export = kz_starts_with(*text, "{\"record\":\"" KZ_EXPORT_RECORD "\"");
    if (encoding && !is_export)
        KZ_TRY(convert(encoding, text, &size, line));
    char *bytes = *text;
    const char *fault =
        is_export ? NULL : (const char *)u8_check((const uint8_t *)bytes, strlen(bytes));
    if (fault || strlen(bytes) < size) {
        *line = kz_line_at(bytes, fault ? (size_t)(fault - bytes) : strlen(bytes));
        return kz_fail(KZ_BAD_INPUT, "%s",
                       fault ? "the text is truncated, or mixes UTF-8 with another encoding"
                             : "a NUL byte: the file is damaged, or is not text");
    }
    /* Files that were joined have a byte-order mark at the start of each. DOS ends one with ^Z. */
    size -= size > 0 && bytes[size - 1] == '\x1A';
    size_t kept = memchr(bytes, '\xEF', size) ? 0 : size;
    for (size_t at = kept; at < size; at++)
        if ((kept == 0 || bytes[kept - 1] == '\n') && strncmp(bytes + at, "\uFEFF", 3) == 0)
            at += 2;
        else
            bytes[kept++] = bytes[at];
    bytes[kept] = '\0';
    return KZ_OK;
}

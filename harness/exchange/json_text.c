#include "exchange/json_text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define SPACES " \t\r\n"

enum { DEEPEST = 100 };

static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n');
}

bool kz_skip_json_spaces(kz_json_cursor *cursor) {
    for (; *cursor->at && strchr(SPACES, *cursor->at); cursor->at++)
        cursor->line += ends_line(cursor->at);
    return *cursor->at != '\0';
}

/* The length of a string with its quotes, of a word or number, or else 1. */
static size_t token_length(const char *at) {
    size_t length = *at == '"';
    if (length) {
        while (at[length] && at[length] != '"' && at[length] != '\n')
            length += at[length] == '\\' && at[length + 1] ? 2 : 1;
        return length + (at[length] == '"');
    }
    while (isalnum((unsigned char)at[length]) || at[length] == '-')
        length++;
    return length ? length : 1;
}

static bool is_not_finite(const char *at, size_t length) {
    static const char *const words[] = {"nan", "inf", "infinity"};
    size_t sign = *at == '-';
    for (int i = 0; i < KZ_COUNT(words); i++)
        if (length - sign == strlen(words[i]) && !strncasecmp(at + sign, words[i], length - sign))
            return true;
    return false;
}

/* SQLite would end the string there. */
static bool has_nul_escape(const char *at, size_t length) {
    for (size_t i = 0; i < length; i += at[i] == '\\' ? 2 : 1)
        if (at[i] == '\\' && strncmp(at + i, "\\u0000", 6) == 0)
            return true;
    return false;
}

/* Copies as far as the bracket that closes the first, or else to the end. Lines stay as they are.
 */
static kz_status copy_value(kz_json_cursor *cursor, bool with_lines, sqlite3_str *json) {
    int depth = 0;
    do {
        const char *at = cursor->at;
        size_t length = token_length(at);
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (depth > DEEPEST)
            return kz_fail(KZ_BAD_INPUT, "the JSON is nested more than %d deep", DEEPEST);
        if (*at == '"' && has_nul_escape(at, length))
            return kz_fail(KZ_BAD_INPUT, "a string holds a NUL character");
        if (is_not_finite(at, length))
            sqlite3_str_appendall(json, "null");
        else
            sqlite3_str_append(json, at, (int)length);
        if (*at == '{' && with_lines && at[1 + strspn(at + 1, SPACES)] == '"')
            sqlite3_str_appendf(json, "\"" KZ_LINE_KEY "\":%lld,", (long long)cursor->line);
        cursor->line += ends_line(at);
        cursor->at += length;
    } while (depth > 0 && *cursor->at);
    return sqlite3_str_errcode(json) == SQLITE_OK ? KZ_OK : kz_out_of_memory();
}

/* Cuts the text at the last comma or bracket before `limit`, closes what is open there, and asks
 * SQLite whether that is JSON. */
static bool is_good_up_to(const kz_database *db, const char *json, size_t limit, size_t *cut) {
    char closers[DEEPEST + 1];
    int depth = 0;
    *cut = 0;
    for (size_t at = 0; at < limit; at += token_length(json + at)) {
        if (json[at] == '{' || json[at] == '[')
            closers[depth < DEEPEST ? depth++ : depth] = json[at] == '{' ? '}' : ']';
        else if (json[at] == '}' || json[at] == ']')
            depth -= depth > 0;
        if (strchr("{}[],", json[at]))
            *cut = at + (json[at] != ',');
    }
    sqlite3_str *start = sqlite3_str_new(NULL);
    sqlite3_str_append(start, json, (int)*cut);
    while (depth > 0)
        sqlite3_str_appendchar(start, 1, closers[--depth]);
    kz_field field = kz_text_field("", sqlite3_str_value(start));
    int64_t valid = false;
    kz_query_often(db, "SELECT json_valid(?1)", &field, 1, kz_keep_integer, &valid);
    sqlite3_free(sqlite3_str_finish(start));
    return valid;
}

/* Bisects for the longest start that is good. */
static kz_status find_fault(const kz_database *db, const char *json, bool ends_file,
                            int64_t *line) {
    size_t size = strlen(json), good = 1, cut;
    for (size_t bad = size + 1; good + 1 < bad;) {
        size_t middle = (good + bad) / 2;
        if (is_good_up_to(db, json, middle, &cut))
            good = middle;
        else
            bad = middle;
    }
    is_good_up_to(db, json, good, &cut);
    const char *fault = json + cut + strspn(json + cut, "," SPACES);
    bool truncated = good == size && ends_file;
    for (const char *at = json; at < fault && at[1]; at++)
        *line += ends_line(at);
    if (truncated)
        return kz_fail(KZ_BAD_INPUT, "the JSON stops in the middle: the file is truncated");
    return kz_fail(KZ_BAD_INPUT, "malformed JSON near '%.*s'",
                   (int)kz_min((int64_t)strcspn(fault, "\r\n"), 40), fault);
}

kz_status kz_read_json_object(const kz_database *db, kz_json_cursor *cursor, bool with_lines,
                              kz_members *members) {
    if (*cursor->at != '{')
        return kz_fail(KZ_BAD_INPUT, "expected a JSON object, not '%.*s'",
                       (int)kz_min((int64_t)strcspn(cursor->at, "\r\n"), 40), cursor->at);
    int64_t first_line = cursor->line;
    sqlite3_str *text = sqlite3_str_new(NULL);
    kz_status status = copy_value(cursor, with_lines, text);
    char *json = sqlite3_str_finish(text);
    if (status == KZ_OK) {
        status = kz_read_members(db, json, KZ_JSON_OBJECT, members);
        if (status == KZ_BAD_INPUT) {
            cursor->line = first_line;
            status = find_fault(db, json, !*cursor->at, &cursor->line);
        }
    }
    sqlite3_free(json);
    return status;
}

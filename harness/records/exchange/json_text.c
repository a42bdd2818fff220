#include "exchange/json_text.h"

#include "exchange/input.h"
#include "support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEEPEST = 100 };

static const char *past_spaces(const char *at) {
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    return at;
}

bool kz_skip_json_spaces(const char **at) {
    *at = past_spaces(*at);
    return **at != '\0';
}

bool kz_take_json_mark(const char **at, char mark) {
    bool found = kz_skip_json_spaces(at) && **at == mark;
    *at += found;
    return found;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Each past_ function gives NULL if its kind of token does not start there. */
static const char *past_digits(const char *at) {
    if (!is_digit(*at))
        return NULL;
    while (is_digit(*at))
        at++;
    return at;
}

static const char *past_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : past_digits(at);
    if (at && *at == '.')
        at = past_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = past_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *past_not_finite(const char *at) {
    at += *at == '-';
    if (strncasecmp(at, "infinity", 8) == 0)
        return at + 8;
    return strncasecmp(at, "inf", 3) == 0 || strncasecmp(at, "nan", 3) == 0 ? at + 3 : NULL;
}

static const char *past_word(const char *at) {
    if (strncmp(at, "true", 4) == 0 || strncmp(at, "null", 4) == 0)
        return at + 4;
    return strncmp(at, "false", 5) == 0 ? at + 5 : past_not_finite(at);
}

static const char *past_escape(const char *at) {
    if (at[1] != 'u')
        return at[1] && strchr("\"\\/bfnrt", at[1]) ? at + 2 : NULL;
    for (int i = 2; i < 6; i++)
        if (!isxdigit((unsigned char)at[i]))
            return NULL;
    /* It would end the text there. */
    return strncmp(at, "\\u0000", 6) == 0 ? NULL : at + 6;
}

typedef struct {
    const char *at;   /* as far as the text is good */
    const char *item; /* the member or element that this is in */
    bool is_too_deep;
} checker;

static bool check_string(checker *c) {
    const char *at = c->at + 1;
    while ((unsigned char)*at >= ' ' && *at != '"') {
        const char *next = *at == '\\' ? past_escape(at) : at + 1;
        if (!next)
            break;
        at = next;
    }
    c->at = at + (*at == '"');
    return *at == '"';
}

static bool check_key(checker *c) {
    if (*c->at != '"' || !check_string(c) || !kz_take_json_mark(&c->at, ':'))
        return false;
    c->at = past_spaces(c->at);
    return true;
}

static bool check_scalar(checker *c) {
    if (*c->at == '"')
        return check_string(c);
    const char *end = past_number(c->at);
    end = end ? end : past_word(c->at);
    c->at = end ? end : c->at;
    return end != NULL;
}

static bool check_value(checker *c) {
    char closers[DEEPEST];
    for (int depth = 0;;) {
        c->item = c->at = past_spaces(c->at);
        if (depth > 0 && closers[depth - 1] == '}' && !check_key(c))
            return false;
        if (*c->at == '{' || *c->at == '[') {
            c->is_too_deep = depth == DEEPEST;
            if (c->is_too_deep)
                return false;
            closers[depth++] = *c->at == '{' ? '}' : ']';
            c->at = past_spaces(c->at + 1);
            if (*c->at != closers[depth - 1])
                continue;
        } else if (!check_scalar(c)) {
            return false;
        }
        while (depth > 0 && kz_take_json_mark(&c->at, closers[depth - 1])) {
            c->item = c->at;
            depth--;
        }
        if (depth == 0 || *c->at != ',')
            return depth == 0;
        c->at++;
    }
}

kz_status kz_check_json(const char **at) {
    checker c = {*at};
    bool is_good = check_value(&c);
    *at = c.at;
    if (is_good)
        return KZ_OK;
    if (c.is_too_deep)
        return kz_fail(KZ_BAD_INPUT, "the JSON is nested more than %d deep", DEEPEST);
    if (strncmp(c.at, "\\u0000", 6) == 0)
        return kz_fail(KZ_BAD_INPUT, "a string holds a NUL character");
    *at -= !**at; /* the end of the text is on its last line, and not after it */
    if (!*past_spaces(c.at + strspn(c.at, "\\-+.0123456789abcdefilnrstuyEIN")))
        return kz_fail(KZ_BAD_INPUT, "the JSON stops in the middle: the file is truncated");
    *at = past_spaces(c.item);
    return kz_fail(KZ_BAD_INPUT, "malformed JSON near '%.*s'",
                   (int)kz_min((int64_t)strcspn(*at, "\r\n"), 40), *at);
}

static const char *past_string(const char *at) {
    for (at++; *(at += strcspn(at, "\"\\")) != '"';)
        at += 2;
    return at + 1;
}

void kz_skip_json(const char **start) {
    static const bool is_mark[256] = {
        ['{'] = true, ['['] = true, ['}'] = true, [']'] = true, ['"'] = true};
    const char *at = *start;
    if (!is_mark[(unsigned char)*at]) {
        const char *number = past_number(at);
        *start = number ? number : past_word(at);
        return;
    }
    int depth = 0;
    do {
        while (!is_mark[(unsigned char)*at])
            at++;
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        at = *at == '"' ? past_string(at) : at + 1;
    } while (depth > 0);
    *start = at;
}

static kz_status keep_decoded(void *text, sqlite3_stmt *row) {
    /* No escape is shorter than its character, so this fits. */
    memcpy(text, kz_column_text(row, 0), strlen(kz_column_text(row, 0)) + 1);
    return KZ_OK;
}

/* A scalar's text, in `room`, which has space for the token and a NUL. */
static kz_status decode(const kz_database *db, const char *token, size_t length, char *room) {
    size_t quote = *token == '"' && !memchr(token, '\\', length);
    memcpy(room, token + quote, length - 2 * quote);
    room[length - 2 * quote] = '\0';
    if (*token != '"' || quote)
        return KZ_OK;
    kz_field json = kz_text_field("", room);
    return kz_query_often(db, "SELECT json_extract(?1, '$')", &json, 1, keep_decoded, room);
}

static kz_status add_value(kz_members *members, const char *key, const char *value,
                           const char *text) {
    bool is_nested = *value == '{' || *value == '[', is_boolean = *value == 't' || *value == 'f';
    kz_json_kind kind = *value == '{'                      ? KZ_JSON_OBJECT
                        : *value == '['                    ? KZ_JSON_ARRAY
                        : *value == '"'                    ? KZ_JSON_TEXT
                        : is_boolean || past_number(value) ? KZ_JSON_NUMBER
                                                           : KZ_JSON_NULL;
    KZ_TRY(kz_add_member(members, kind, key, !is_boolean ? text : *value == 't' ? "1" : "0"));
    members->at[members->count - 1].is_boolean = is_boolean;
    members->at[members->count - 1].source = is_nested ? value : NULL;
    return KZ_OK;
}

static kz_status too_large(const char *what) {
    return kz_fail(KZ_BAD_INPUT, "%s is too large for a file of results: the limit is %d bytes",
                   what, KZ_LONGEST_LINE);
}

/* `used` counts the bytes of the object's keys and scalars. */
static kz_status read_member(const kz_database *db, const char **at, size_t *used,
                             kz_members *members) {
    const char *key = past_spaces(*at), *key_end = past_string(key);
    const char *value = *at = past_spaces(past_spaces(key_end) + 1);
    kz_skip_json(at);
    size_t key_length = (size_t)(key_end - key);
    size_t length = *value == '{' || *value == '[' ? 0 : (size_t)(*at - value);
    *used += key_length + length + 2;
    if (*used > KZ_LONGEST_LINE)
        return too_large(length > KZ_LONGEST_LINE ? "a JSON value" : "a JSON object");
    char *room = malloc(key_length + length + 2);
    if (!room)
        return kz_out_of_memory();
    kz_status status = decode(db, key, key_length, room);
    if (status == KZ_OK)
        status = decode(db, value, length, room + key_length + 1);
    if (status == KZ_OK)
        status = add_value(members, room, value, room + key_length + 1);
    free(room);
    return status;
}

kz_status kz_read_json_object(const kz_database *db, const char **at, kz_members *members) {
    if (!kz_take_json_mark(at, '{'))
        return kz_fail(KZ_BAD_INPUT, "expected a JSON object, not '%.*s'",
                       (int)kz_min((int64_t)strcspn(*at, "\r\n"), 40), *at);
    for (size_t used = 0; !kz_take_json_mark(at, '}'); kz_take_json_mark(at, ','))
        KZ_TRY(read_member(db, at, &used, members));
    return KZ_OK;
}

kz_status kz_add_json_string(const kz_database *db, const char *at, const char *key,
                             kz_members *members) {
    size_t length = (size_t)(past_string(at) - at);
    if (length > KZ_LONGEST_LINE)
        return too_large("a JSON value");
    char *text = malloc(length + 1);
    kz_status status = text ? decode(db, at, length, text) : kz_out_of_memory();
    if (status == KZ_OK)
        status = kz_add_member(members, KZ_JSON_TEXT, key, text);
    free(text);
    return status;
}

kz_status kz_add_whole_member(kz_members *members, const kz_json_member *member) {
    const char *end = member->source;
    if (!end)
        return kz_add_member(members, member->kind, member->key, member->text ? member->text : "");
    kz_skip_json(&end);
    if (end - member->source > KZ_LONGEST_LINE)
        return too_large(kz_format("member '%.40s'", member->key).text);
    sqlite3_str *json = sqlite3_str_new(NULL);
    for (const char *at = member->source, *next; (at = past_spaces(at)) < end; at = next) {
        next = past_not_finite(at);
        if (next) {
            sqlite3_str_appendall(json, "null");
        } else {
            next = *at == '"' ? past_string(at) : at + 1;
            sqlite3_str_append(json, at, (int)(next - at));
        }
    }
    char *text = sqlite3_str_finish(json);
    kz_status status =
        text ? kz_add_member(members, member->kind, member->key, text) : kz_out_of_memory();
    sqlite3_free(text);
    return status;
}

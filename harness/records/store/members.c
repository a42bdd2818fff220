#include "store/members.h"

#include "model/values.h"
#include "support/arrays.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static kz_status add(kz_members *members, kz_json_kind kind, const char *key, const char *text,
                     size_t length) {
    KZ_TRY(kz_grow(&members->at, members->count, sizeof *members->at));
    size_t key_size = strlen(key) + 1;
    char *both = malloc(key_size + length + 1);
    if (!both)
        return kz_out_of_memory();
    memcpy(both, key, key_size);
    memcpy(both + key_size, text, length);
    both[key_size + length] = '\0';
    members->at[members->count++] =
        (kz_json_member){kind, both, kind == KZ_JSON_NULL ? NULL : both + key_size};
    return KZ_OK;
}

kz_status kz_add_member(kz_members *members, kz_json_kind kind, const char *key, const char *text) {
    return add(members, kind, key, text, strlen(text));
}

typedef struct {
    kz_members *members;
    const char *at; /* in the outermost level, past the numbers read so far */
} reading;

/* SQLite's own conversion of a real can be off in the last bit, so its digits are fetched. */
static const char *next_number(const char *at) {
    for (int depth = 0; *at && (depth > 0 || (*at != '-' && !isdigit((unsigned char)*at))); at++) {
        depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
        if (*at == '"')
            for (at++; *at != '"'; at++)
                at += *at == '\\';
    }
    return at;
}

static kz_status keep_member(void *closure, sqlite3_stmt *row) {
    static const struct {
        const char *name;
        kz_json_kind kind;
    } kinds[] = {{"text", KZ_JSON_TEXT},   {"array", KZ_JSON_ARRAY},  {"object", KZ_JSON_OBJECT},
                 {"true", KZ_JSON_NUMBER}, {"false", KZ_JSON_NUMBER}, {"null", KZ_JSON_NULL}};
    reading *r = closure;
    const char *key = kz_column_text(row, 0), *type = kz_column_text(row, 1);
    for (int i = 0; i < KZ_COUNT(kinds); i++)
        if (strcmp(type, kinds[i].name) == 0) {
            KZ_TRY(kz_add_member(r->members, kinds[i].kind, key, kz_column_text(row, 2)));
            r->members->at[r->members->count - 1].is_boolean = kinds[i].kind == KZ_JSON_NUMBER;
            return KZ_OK;
        }
    const char *number = next_number(r->at);
    r->at = number + strspn(number, "0123456789.eE+-");
    return add(r->members, KZ_JSON_NUMBER, key, number, (size_t)(r->at - number));
}

kz_status kz_read_members(const kz_database *db, const char *json, kz_json_kind kind,
                          kz_members *members) {
    bool is_object = kind == KZ_JSON_OBJECT;
    const char *start = json + strspn(json, " \t\r\n");
    kz_field field = kz_text_field("", start);
    int64_t valid = false;
    if (*start == (is_object ? '{' : '['))
        KZ_TRY(kz_query_often(db, "SELECT json_valid(?1)", &field, 1, kz_keep_integer, &valid));
    if (!valid)
        return kz_fail(KZ_BAD_INPUT, "'%.60s' is not a JSON %s", json,
                       is_object ? "object" : "array");
    reading r = {members, start + 1};
    return kz_query_often(db, "SELECT key, type, value FROM json_each(?1)", &field, 1, keep_member,
                          &r);
}

void kz_free_members(kz_members *members) {
    for (int i = 0; i < members->count; i++)
        free(members->at[i].key);
    free(members->at);
    *members = (kz_members){0};
}

const kz_json_member *kz_find_member(const kz_members *members, const char *key) {
    for (int i = 0; i < members->count; i++)
        if (strcmp(members->at[i].key, key) == 0)
            return &members->at[i];
    return NULL;
}

const char *kz_member_text(const kz_members *members, const char *key) {
    const kz_json_member *member = kz_find_member(members, key);
    return member ? member->text : NULL;
}

void kz_append_json_text(sqlite3_str *json, const char *text) {
    sqlite3_str_appendchar(json, 1, '"');
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            sqlite3_str_appendf(json, "\\u%04x", *text);
        else if (*text == '"' || *text == '\\')
            sqlite3_str_appendf(json, "\\%c", *text);
        else
            sqlite3_str_append(json, text, 1);
    sqlite3_str_appendchar(json, 1, '"');
}

static void append_value(sqlite3_str *json, const kz_json_member *member) {
    static const kz_axis real = {.kind = KZ_REAL};
    if (member->kind == KZ_JSON_TEXT)
        kz_append_json_text(json, member->text);
    else if (member->is_boolean)
        sqlite3_str_appendall(json, member->text[0] == '1' ? "true" : "false");
    else if (member->kind == KZ_JSON_NUMBER && strpbrk(member->text, ".eE") &&
             isfinite(strtod(member->text, NULL)))
        sqlite3_str_appendall(json, kz_value_json(&real, strtod(member->text, NULL)).text);
    else
        sqlite3_str_appendall(json, member->text ? member->text : "null");
}

static int by_key(const void *a, const void *b) {
    return strcmp(((const kz_json_member *)a)->key, ((const kz_json_member *)b)->key);
}

kz_status kz_sorted_object(kz_members *members, char **json) {
    if (members->count > 1)
        qsort(members->at, (size_t)members->count, sizeof *members->at, by_key);
    for (int i = 1; i < members->count; i++)
        if (by_key(&members->at[i - 1], &members->at[i]) == 0)
            return kz_fail(KZ_BAD_INPUT, "'%.60s' is given twice", members->at[i].key);
    sqlite3_str *text = sqlite3_str_new(NULL);
    sqlite3_str_appendall(text, "{");
    for (int i = 0; i < members->count; i++) {
        sqlite3_str_appendall(text, i ? "," : "");
        kz_append_json_text(text, members->at[i].key);
        sqlite3_str_appendall(text, ":");
        append_value(text, &members->at[i]);
    }
    sqlite3_str_appendall(text, "}");
    *json = sqlite3_str_finish(text);
    return *json ? KZ_OK : kz_out_of_memory();
}

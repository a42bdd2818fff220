#include "store/members.h"

#include "model/values.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static kz_status keep_member(void *members, const kz_json_member *member) {
    return kz_add_whole_member(members, member);
}

kz_status kz_read_members(const char *json, kz_members *members) {
    kz_json whole = kz_json_in(kz_skip_json_spaces(json)), object = whole;
    if (*whole.at == '{') {
        kz_status status = kz_visit_json(&object, keep_member, members);
        if (status == KZ_OK && !*kz_skip_json_spaces(object.end))
            return KZ_OK;
        /* If the text is well formed, the message is about one of its members. */
        if (status != KZ_OK && kz_visit_json(&whole, NULL, NULL) == KZ_OK)
            return status == KZ_BAD_INPUT ? KZ_UNSUPPORTED : status;
    }
    return kz_fail(KZ_BAD_INPUT, "'%.60s' is not a JSON object", json);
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

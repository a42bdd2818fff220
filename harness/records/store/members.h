/* One level of a JSON object or array, as SQLite parses it, with each number as it was written. */
#ifndef KZOO_MEMBERS_H
#define KZOO_MEMBERS_H

#include "store/database.h"

#include <kzoo/harness.h>

typedef enum {
    KZ_JSON_NULL,
    KZ_JSON_NUMBER, /* true and false are 1 and 0 */
    KZ_JSON_TEXT,
    KZ_JSON_ARRAY,
    KZ_JSON_OBJECT
} kz_json_kind;

typedef struct {
    kz_json_kind kind;
    char *key;
    const char *text; /* a string's characters, or any other value's JSON; NULL for null */
    bool is_boolean;
    const char *source; /* of an array or object that exchange/json_text.h has left unread */
} kz_json_member;

typedef struct {
    kz_json_member *at;
    int count;
} kz_members;

/* KZ_BAD_INPUT unless `json` is well formed and of that kind. The members start as zeros; free
 * them whatever this returns. */
kz_status kz_read_members(const kz_database *db, const char *json, kz_json_kind kind,
                          kz_members *members);
void kz_free_members(kz_members *members);

/* Copies the key and the text. */
kz_status kz_add_member(kz_members *members, kz_json_kind kind, const char *key, const char *text);

/* NULL if there is no such member. */
const kz_json_member *kz_find_member(const kz_members *members, const char *key);

/* NULL if there is no such member, or it is null. */
const char *kz_member_text(const kz_members *members, const char *key);

void kz_append_json_text(sqlite3_str *json, const char *text);

/* The members as an object in the store's spelling, so that equal cases have equal text: keys are
 * sorted, and reals are shortest. Release it with sqlite3_free. */
kz_status kz_sorted_object(kz_members *members, char **json);

/* A case's params with the defaults of the axes that they lack; NULL if they lack none, or the op
 * is not known. Release it with sqlite3_free. */
kz_status kz_complete_params(const kz_database *db, const kz_registry *registry, const char *op,
                             const char *params, char **completed);

#endif

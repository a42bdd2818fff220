/* JSON: reading it a level at a time where it lies, and writing its strings.
 *
 * The parser is YAJL, which builds no tree. A large file of the wrong shape is therefore refused in
 * little more memory than its text, and each number keeps the digits that it was written with. */
#ifndef KZOO_JSON_H
#define KZOO_JSON_H

#include <kzoo/base.h>

#include <stdio.h>

enum { KZ_DEEPEST_JSON = 100, KZ_LARGEST_JSON_OBJECT = 1 << 20 /* without its nested values */ };

typedef enum {
    KZ_JSON_NULL,
    KZ_JSON_NUMBER, /* true and false are 1 and 0 */
    KZ_JSON_TEXT,
    KZ_JSON_ARRAY,
    KZ_JSON_OBJECT
} kz_json_kind;

/* Where a value lies in a string. A function that takes one by pointer reads the value that starts
 * it, and narrows it to that value. If the text is at fault, it moves `at` to the fault. */
typedef struct {
    const char *at, *end;
} kz_json;

/* A member of an object, or an element of an array. */
typedef struct {
    kz_json_kind kind;
    char *key;        /* empty in an array */
    const char *text; /* a string's characters or a number's digits; NULL for null, else empty */
    bool is_boolean;
    kz_json source;
} kz_json_member;

typedef struct {
    kz_json_member *at;
    int count;
} kz_members;

/* The whole of a string. */
kz_json kz_json_in(const char *text);

/* Past white space. */
const char *kz_skip_json_spaces(const char *at);

/* KZ_BAD_INPUT unless the value is well formed, and no deeper than KZ_DEEPEST_JSON. */
kz_status kz_check_json(kz_json *value);

/* Calls `visit` with each member of an object or an array. Its key and text last for that call. */
typedef kz_status (*kz_json_visitor)(void *closure, const kz_json_member *member);
kz_status kz_visit_json(kz_json *value, kz_json_visitor visit, void *closure);

/* Adds them to `members`, which start as zeros. Free those whatever this returns. */
kz_status kz_read_json(kz_json *value, kz_members *members);
void kz_free_members(kz_members *members);

/* Each copies the key and the text. */
kz_status kz_add_member(kz_members *members, kz_json_kind kind, const char *key, const char *text);
/* An array or an object gets its JSON as its text, with no spaces. */
kz_status kz_add_whole_member(kz_members *members, const kz_json_member *member);

/* NULL if there is no such member. */
const kz_json_member *kz_find_member(const kz_members *members, const char *key);

/* NULL if there is no such member, or it is null. */
const char *kz_member_text(const kz_members *members, const char *key);

/* A string, or null if there is no text. */
void kz_print_json_text(FILE *out, const char *text);

/* Opens an object with these keys and texts, and leaves it open. */
void kz_print_json_texts(FILE *out, const char *const (*pairs)[2], int count);

#endif

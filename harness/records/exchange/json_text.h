/* JSON, read a level at a time where it lies in a file's text. SQLite's parser would take tens of
 * times the text's size before its shape could be seen, does not say where a fault is, and refuses
 * the NaN and Infinity that Google Benchmark and Python write. It still decodes escapes. */
#ifndef KZOO_JSON_TEXT_H
#define KZOO_JSON_TEXT_H

#include "store/members.h"

/* False at the end of the text. */
bool kz_skip_json_spaces(const char **at);

/* Moves past spaces, and past the mark if it is next. */
bool kz_take_json_mark(const char **at, char mark);

/* Moves past a well-formed value; or fails, and stops at the fault. */
kz_status kz_check_json(const char **at);

/* The rest take only text that has passed kz_check_json. */

/* Moves past the value. */
void kz_skip_json(const char **start);

/* Reads an object and moves past it. Numbers that are not finite become null. A member that is an
 * array or an object is not read: its text is empty, and its `source` is set. */
kz_status kz_read_json_object(const kz_database *db, const char **at, kz_members *members);

/* Adds the string that starts at `at` as a member. */
kz_status kz_add_json_string(const kz_database *db, const char *at, const char *key,
                             kz_members *members);

/* Adds a copy of a member, whose text is its JSON if it is an array or an object. */
kz_status kz_add_whole_member(kz_members *members, const kz_json_member *member);

#endif

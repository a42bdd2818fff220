/* What SQLite's JSON parser leaves undone: where a value ends, on which line a fault or an object
 * is, and the NaN and Infinity that Google Benchmark and Python write. */
#ifndef KZOO_JSON_TEXT_H
#define KZOO_JSON_TEXT_H

#include "store/members.h"

/* The member that holds an object's line. */
#define KZ_LINE_KEY "@line"

typedef struct {
    const char *at;
    int64_t line;
} kz_json_cursor;

/* False at the end of the text. */
bool kz_skip_json_spaces(kz_json_cursor *cursor);

/* Reads the object at the cursor, and moves past it; or fails, with the cursor's line at the fault.
 * Numbers that are not finite become null. `with_lines` gives every object within a KZ_LINE_KEY. */
kz_status kz_read_json_object(const kz_database *db, kz_json_cursor *cursor, bool with_lines,
                              kz_members *members);

#endif

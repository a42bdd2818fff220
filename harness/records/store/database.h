/* Running statements on a kzoo database. Values reach SQL only as parameters. */
#ifndef KZOO_DATABASE_H
#define KZOO_DATABASE_H

#include "store/open.h"

#include <sqlite3.h>

/* SQLite's last error, as a status with the file's name and the cause. */
kz_status kz_database_error(const kz_database *db);

/* A named value. It is NULL unless `present`. */
typedef struct {
    const char *name;
    bool present;
    int type; /* SQLITE_INTEGER, SQLITE_FLOAT or SQLITE_TEXT */
    int64_t integer;
    double real;
    const char *text;
} kz_field;

kz_field kz_integer_field(const char *name, bool present, int64_t value);
kz_field kz_real_field(const char *name, bool present, double value);
kz_field kz_text_field(const char *name, const char *text); /* NULL if empty */

/* For a statement's parameters, which need no name. */
#define kz_integer_value(value) kz_integer_field("", true, value)
#define kz_text_value(text) kz_text_field("", text)

/* Two arguments: an array of these fields, and their number. */
#define KZ_FIELDS(...) (const kz_field[]){__VA_ARGS__}, KZ_COUNT(((const kz_field[]){__VA_ARGS__}))

/* Runs statements that have no parameters. */
kz_status kz_execute(const kz_database *db, const char *script);

/* Called for each row of a query. */
typedef kz_status (*kz_row_visitor)(void *closure, sqlite3_stmt *row);

/* Compiles a statement and binds the fields, for a caller that steps and finalizes it itself. */
kz_status kz_prepare(const kz_database *db, const char *sql, const kz_field *fields, int count,
                     sqlite3_stmt **statement);

/* Runs one statement, with the fields as ?1, ?2 and so on. The visitor is optional. The statement
 * stays compiled until the database closes. */
kz_status kz_query_rows(const kz_database *db, const char *sql, const kz_field *fields, int count,
                        kz_row_visitor visit, void *closure);

/* The first column of the last row; `value` is left alone if there is no row. */
kz_status kz_query_integer(const kz_database *db, const char *sql, const kz_field *fields,
                           int count, int64_t *value);

/* A column as text, which is empty for NULL. */
const char *kz_column_text(sqlite3_stmt *row, int column);

/* A column exactly as it is stored. Its name and text last as long as the row. */
kz_field kz_column_field(sqlite3_stmt *row, int column);

/* The table's and the fields' names are the program's own. `id` is optional. */
kz_status kz_insert(const kz_database *db, const char *table, const kz_field *fields, int count,
                    int64_t *id);

/* Runs `work` in a write transaction: all of it lands, or none. */
kz_status kz_transact(const kz_database *db, kz_status (*work)(const kz_database *, void *),
                      void *closure);

#endif

/* Opening a kzoo database, and running statements on it. Values reach SQL only as parameters. */
#ifndef KZOO_DATABASE_H
#define KZOO_DATABASE_H

#include <kzoo/base.h>
#include <sqlite3.h>

typedef struct {
    sqlite3 *sql;
    const char *path;
} kz_database;

/* With `create`, a missing or empty file becomes a database, and it must be writable. Without
 * it the database is only to be read, since one of an older format is migrated in a copy. A path of
 * NULL gives one in memory. A file that is not kzoo's, or is a newer kzoo's, is refused untouched.
 * Close the database whatever this returns. */
kz_status kz_open_database(kz_database *db, const char *path, bool create);
void kz_close_database(kz_database *db);

/* Opens a file to change what it holds: it must be a database already, and writable. */
kz_status kz_open_to_amend(kz_database *db, const char *path);

/* Opens a file to read, and leaves even its log as it is. Any failure to open it is bad input. */
kz_status kz_open_source(kz_database *db, const char *path);

/* Refuses an output file, which may be NULL, if it is a database: `option` for --db is an easy
 * slip. */
kz_status kz_spare_database(const char *path, const char *option);

/* The format that this kzoo writes. */
int kz_current_format(void);

/* An empty database of that format, which spills to a temporary file. `name` is for messages. */
kz_status kz_open_scratch(kz_database *db, const char *name, int format);

/* Brings a scratch database to the current format. */
kz_status kz_migrate(const kz_database *db);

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

/* Called for each row of a query. */
typedef kz_status (*kz_row_visitor)(void *closure, sqlite3_stmt *row);

/* Runs one statement, with the fields as ?1, ?2 and so on. The visitor is optional. */
kz_status kz_query_rows(const kz_database *db, const char *sql, const kz_field *fields, int count,
                        kz_row_visitor visit, void *closure);

/* The same for a statement that runs many times: it stays compiled until the database closes. */
kz_status kz_query_often(const kz_database *db, const char *sql, const kz_field *fields, int count,
                         kz_row_visitor visit, void *closure);

/* A visitor that keeps the first column in an int64_t. */
kz_status kz_keep_integer(void *value, sqlite3_stmt *row);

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

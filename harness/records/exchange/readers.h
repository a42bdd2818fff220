/* The reader of each format, and what they share. A reader's message gives only the cause. */
#ifndef KZOO_READERS_H
#define KZOO_READERS_H

#include "exchange/digest.h"
#include "exchange/former_names.h"
#include "exchange/import.h"
#include "store/members.h"
#include "support/listener.h"

enum { KZ_MAX_COLUMNS = 128 };

/* A table's or a view's columns, as fields that are not present. Not to be copied. */
typedef struct {
    kz_word names[KZ_MAX_COLUMNS];
    kz_field fields[KZ_MAX_COLUMNS];
    int count;
} kz_columns;

/* Leaves out `id`. */
kz_status kz_read_columns(const kz_database *db, const char *table, kz_columns *columns);

/* NULL if there is none. */
kz_field *kz_find_column(kz_columns *columns, const char *name);

typedef struct {
    const char *name;
    const kz_import_settings *settings;
    kz_database *db;
    int64_t line;                   /* of what is being read, or 0 */
    const char *place;              /* the same in JSON, whose line is counted only on failure */
    int date_orders, decimal_marks; /* those that fit the whole file; no mark, if none does */
    int usual_mark;                 /* for its delimiter */
    kz_word modified;               /* when the file was */
    bool is_undated;                /* its rows take that date, and are known by their content */
    kz_digest content;
    kz_digest own_op;             /* of the rows whose op the setting replaces, or 0 */
    kz_columns view, run, result; /* they hold the row that is being stored */
    kz_word started_at, accepted_at;
} kz_importer;

/* The columns that a row must have, unless a setting stands in. */
extern const char *const kz_required_columns[5];

/* The setting that replaces a column, or NULL. */
const char *kz_setting_for(const kz_importer *importer, const char *column);

/* Stores a row with the `results` view's column names. It never becomes a `pass`. */
kz_status kz_import_row(kz_importer *importer, const kz_members *row);

/* The same from pairs of a column and its text, which may be NULL. A reader of benchmarks gives
 * `former`, and has applied the settings `op` and `device` itself. */
kz_status kz_import_pairs(kz_importer *importer, const char *const (*pairs)[2], int count,
                          const char *times_us, const kz_former_name *former);

/* Whether a cell of numbers says that it has none, as "n/a" does. */
bool kz_is_missing(const char *text);

/* Whether a cell belongs to another tool's column that only shares a name with one of ours, as a
 * `precision` of "fp16" or an `entropy` of 0.544 does. Such a cell is left out. */
bool kz_is_foreign_value(const char *column, const char *text);

/* The members of an object in a document. The place moves to it, or to its fault. */
kz_status kz_read_object(kz_importer *importer, kz_json object, kz_members *members);

/* The same for a member, which has none if it is null or absent. */
kz_status kz_descend(kz_importer *importer, const kz_json_member *value, kz_members *members);

/* Whether a member is null, or an array with nothing in it. */
bool kz_is_empty_array(const kz_json_member *value);

/* Calls `visit` with each object of an array in a document. */
kz_status kz_visit_objects(kz_importer *importer, const kz_json_member *array,
                           kz_status (*visit)(void *closure, const kz_members *object),
                           void *closure);

kz_status kz_read_csv(kz_importer *importer, const char *text);
kz_status kz_read_nvbench(kz_importer *importer, const kz_members *document);
kz_status kz_read_google_benchmark(kz_importer *importer, const kz_members *document);

/* Reads what `kzoo export` wrote, and opens the importer's database itself. */
kz_status kz_restore(kz_importer *importer, FILE *in);

#endif

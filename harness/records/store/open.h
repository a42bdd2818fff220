/* Opening a kzoo database. This header needs none of SQLite's; database.h runs statements. */
#ifndef KZOO_STORE_OPEN_H
#define KZOO_STORE_OPEN_H

#include <kzoo/base.h>

typedef struct {
    struct sqlite3 *sql;
    const char *path;
} kz_database;

typedef enum {
    KZ_TO_READ,   /* only that, since one of an older format is migrated in a copy */
    KZ_TO_CREATE, /* a missing or empty file becomes a database; it must be writable */
    KZ_TO_AMEND,  /* it must be a database already, and writable */
    KZ_TO_COPY    /* to read, leaving even its log as it is; a failure to open it is bad input */
} kz_database_use;

/* A path of NULL gives one in memory. A file that is not kzoo's, or is a newer kzoo's, is refused
 * untouched. Close the database whatever this returns. */
kz_status kz_open_database(kz_database *db, const char *path, kz_database_use to);
void kz_close_database(kz_database *db);

/* Refuses an output file, which may be NULL, if it is a database: `option` for --db is an easy
 * slip. */
kz_status kz_spare_database(const char *path, const char *option);

/* The format that this kzoo writes. */
int kz_current_format(void);

/* An empty database of that format, which spills to a temporary file. `name` is for messages. */
kz_status kz_open_scratch(kz_database *db, const char *name, int format);

/* Brings a scratch database to the current format. */
kz_status kz_migrate(const kz_database *db);

#endif

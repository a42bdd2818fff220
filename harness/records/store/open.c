/* Recognising, creating and migrating a database file. */
#include "store/database.h"

#include "support/built.h"
#include "support/files.h"
#include "support/host.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define OLDEST_SQLITE 3026000
#if SQLITE_VERSION_NUMBER < OLDEST_SQLITE
#error "kzoo needs SQLite 3.26 or newer; give the folder of one with make SQLITE_PREFIX=DIR"
#endif

enum {
    APPLICATION_ID = 0x6B7A6F6F /* "kzoo" */,
    BUSY_MS = 60000,
    INTERRUPTED_MS = 1000,
    RETRY_MS = 5
};

/* Waits for another writer. After Ctrl-C it waits only as long as another kzoo could take. */
static int wait_for_lock(void *unused, int attempts) {
    sqlite3_sleep(RETRY_MS);
    return attempts * RETRY_MS < (kz_interrupted ? INTERRUPTED_MS : BUSY_MS);
}

int kz_current_format(void) {
    int count = 0;
    while (kz_migrations[count].name)
        count++;
    return count;
}

typedef struct {
    int64_t application, format, objects;
} identity;

static kz_status keep_identity(void *closure, sqlite3_stmt *row) {
    *(identity *)closure = (identity){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                      sqlite3_column_int64(row, 2)};
    return KZ_OK;
}

/* Gives 0 for a file with nothing in it. One statement, so another process's creation of the
 * database is seen whole or not at all. */
static kz_status read_format(const kz_database *db, int *format) {
    identity file = {0};
    KZ_TRY(kz_query_rows(db,
                         "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                         " FROM pragma_application_id, pragma_user_version",
                         NULL, 0, keep_identity, &file));
    bool is_blank = file.application == 0 && file.format == 0 && file.objects == 0;
    if (!is_blank && (file.application != APPLICATION_ID || file.format < 1))
        return kz_fail(KZ_BAD_INPUT, "%s is not a kzoo database", db->path);
    if (file.format > kz_current_format())
        return kz_fail(KZ_BAD_INPUT,
                       "%s is from a newer kzoo: its format version is %" PRId64
                       ", and this one reads up to %d",
                       db->path, file.format, kz_current_format());
    *format = (int)file.format;
    return KZ_OK;
}

/* The format is read again under the lock, since another process may have got here first. */
static kz_status migrate(const kz_database *db, void *wanted) {
    int format;
    KZ_TRY(read_format(db, &format));
    for (; format < *(int *)wanted; format++)
        KZ_TRY(kz_execute(db, kz_migrations[format].text));
    KZ_TRY(kz_execute(db, kz_format("PRAGMA application_id = %d", APPLICATION_ID).text));
    return kz_execute(db, kz_format("PRAGMA user_version = %d", format).text);
}

kz_status kz_migrate(const kz_database *db) {
    int format = kz_current_format();
    return kz_transact(db, migrate, &format);
}

/* WAL needs shared memory between writers, which hosts that share a file system do not have. */
static bool is_on_network(const char *path) {
    static const uint32_t kinds[] = {
        0x6969,     /* NFS */
        0x517B,     /* SMB */
        0xFE534D42, /* SMB2 */
        0xFF534D42, /* CIFS */
        0x0BD00BD0, /* Lustre */
        0x47504653, /* GPFS */
        0x19830326, /* BeeGFS */
        0x00C36400, /* Ceph */
        0x5346414F, /* AFS */
        0x6B414653, /* kAFS */
        0x01021997, /* 9P */
        0x01161970, /* GFS2 */
        0x7461636F, /* OCFS2 */
        0xAAD7AAEA, /* PanFS */
        0x18031977, /* WekaFS */
        0x65735546, /* FUSE: sshfs, GlusterFS, object stores */
    };
    struct statfs system;
    if (statfs(path, &system) != 0)
        return true;
    for (int i = 0; i < KZ_COUNT(kinds); i++)
        if ((uint32_t)system.f_type == kinds[i])
            return true;
    return false;
}

/* SQLite does not wait for the lock that a change of journal needs. */
static kz_status choose_journal(const kz_database *db) {
    const char *pragmas = is_on_network(db->path)
                              ? "PRAGMA journal_mode = DELETE"
                              : "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL";
    double deadline = kz_seconds() + BUSY_MS / 1e3;
    int code;
    do
        code = sqlite3_exec(db->sql, pragmas, NULL, NULL, NULL);
    while (code == SQLITE_BUSY && kz_seconds() < deadline && !kz_interrupted &&
           wait_for_lock(NULL, 0));
    return code == SQLITE_OK ? KZ_OK : kz_database_error(db);
}

static bool has_companion(const char *path, const char *suffix) {
    char name[PATH_MAX + 16] = "";
    if (!realpath(path, name))
        return false;
    kz_append(name, sizeof name, "%s", suffix);
    return access(name, F_OK) == 0;
}

/* The log lies beside the file itself, and not beside a link to it. */
static kz_status require_writable(const char *path) {
    char target[PATH_MAX];
    bool exists = realpath(path, target);
    kz_path folder = kz_folder_of(exists ? target : path);
    if (exists && access(target, W_OK) != 0)
        return kz_fail(KZ_ENVIRONMENT, "%s is not writable: %s", path, strerror(errno));
    if (access(folder.text[0] ? folder.text : ".", W_OK) != 0)
        return kz_fail(KZ_ENVIRONMENT, "%s: cannot write in its folder: %s", path, strerror(errno));
    return KZ_OK;
}

/* Reading a WAL file means making its log, which only one who may write there can clear away.
 * Where there is no log, no one is writing, and the file can be read as it stands. */
static bool is_frozen(const char *path) {
    return !has_companion(path, "-wal") && !has_companion(path, "-journal") &&
           require_writable(path) != KZ_OK;
}

/* A shared library may be older than the header was, and JSON was optional before 3.38. */
static kz_status connect_to(kz_database *db, const char *name, int flags) {
    if (sqlite3_libversion_number() < OLDEST_SQLITE)
        return kz_fail(KZ_ENVIRONMENT, "kzoo needs SQLite 3.26 or newer, and this is %s",
                       sqlite3_libversion());
    if (sqlite3_libversion_number() < 3038000 && !sqlite3_compileoption_used("ENABLE_JSON1"))
        return kz_fail(KZ_ENVIRONMENT, "kzoo needs SQLite's JSON1 extension, which this %s lacks",
                       sqlite3_libversion());
    return sqlite3_open_v2(name, &db->sql, SQLITE_OPEN_READWRITE | flags, NULL) == SQLITE_OK
               ? KZ_OK
               : kz_database_error(db);
}

static bool writes(kz_database_use to) {
    return to == KZ_TO_CREATE || to == KZ_TO_AMEND;
}

static kz_status open_file(kz_database *db, const char *path, kz_database_use to) {
    struct stat file;
    bool exists = stat(path, &file) == 0;
    if (!exists && to != KZ_TO_CREATE)
        return kz_fail(KZ_BAD_INPUT, "%s: %s", path, strerror(errno));
    if (exists && !S_ISREG(file.st_mode))
        return kz_fail(KZ_ENVIRONMENT, "%s cannot hold a database: it is not a regular file", path);
    /* SQLite takes a file of one byte for an empty one, and would overwrite it. */
    if (exists && file.st_size == 1)
        return kz_fail(KZ_BAD_INPUT, "%s is not a kzoo database", path);
    if (writes(to))
        KZ_TRY(require_writable(path));
    /* Escaped, and with a folder in front, ":memory:" is a file name like any other. */
    char uri[3 * PATH_MAX + 32] = "";
    kz_append(uri, sizeof uri, "file:%s", path[0] == '/' ? "" : "./");
    for (const char *at = path; *at; at++)
        kz_append(uri, sizeof uri, "%%%02X", (unsigned char)*at);
    kz_append(uri, sizeof uri, "%s", !writes(to) && is_frozen(path) ? "?immutable=1" : "");
    return connect_to(db, uri, SQLITE_OPEN_URI | (to == KZ_TO_CREATE ? SQLITE_OPEN_CREATE : 0));
}

kz_status kz_open_scratch(kz_database *db, const char *name, int format) {
    *db = (kz_database){NULL, name};
    KZ_TRY(connect_to(db, "", SQLITE_OPEN_CREATE));
    return format ? kz_transact(db, migrate, &format) : KZ_OK;
}

static kz_status migrate_a_copy(kz_database *db) {
    kz_database file = *db;
    kz_status status = kz_open_scratch(db, file.path, 0);
    if (status == KZ_OK) {
        sqlite3_backup *backup = sqlite3_backup_init(db->sql, "main", file.sql, "main");
        int code = backup ? sqlite3_backup_step(backup, -1) : SQLITE_NOMEM;
        sqlite3_backup_finish(backup);
        status = code == SQLITE_DONE ? kz_migrate(db) : kz_database_error(db);
    }
    kz_close_database(&file);
    return status;
}

kz_status kz_open_database(kz_database *db, const char *path, kz_database_use to) {
    *db = (kz_database){NULL, path ? path : "the database in memory"};
    bool has_log = path && has_companion(path, "-wal");
    kz_status status =
        path ? open_file(db, path, to) : connect_to(db, ":memory:", SQLITE_OPEN_CREATE);
    if (status != KZ_OK)
        return to == KZ_TO_COPY ? KZ_BAD_INPUT : status;
    sqlite3_busy_handler(db->sql, wait_for_lock, NULL);

    /* Closing would fold a stranger's log into its file. One that reading makes is removed. */
    int format;
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, has_log, NULL);
    KZ_TRY(read_format(db, &format));
    if (format == 0 && to != KZ_TO_CREATE)
        return kz_fail(KZ_BAD_INPUT, "%s is empty", path);
    /* The file may be read-only, and an older kzoo that writes to it would refuse it afterwards. */
    if (format < kz_current_format() && !writes(to))
        return migrate_a_copy(db);
    if (to != KZ_TO_COPY)
        sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);

    if (format < kz_current_format())
        KZ_TRY(kz_migrate(db));
    return path && to == KZ_TO_CREATE ? choose_journal(db) : KZ_OK;
}

void kz_close_database(kz_database *db) {
    while (db->sql && sqlite3_next_stmt(db->sql, NULL))
        sqlite3_finalize(sqlite3_next_stmt(db->sql, NULL));
    sqlite3_close(db->sql);
    db->sql = NULL;
}

kz_status kz_spare_database(const char *path, const char *option) {
    static const char magic[] = "SQLite format 3";
    char start[sizeof magic] = "";
    struct stat file;
    FILE *in = path && stat(path, &file) == 0 && S_ISREG(file.st_mode) ? fopen(path, "rbe") : NULL;
    if (!in)
        return KZ_OK;
    size_t length = fread(start, 1, sizeof start, in);
    fclose(in);
    if (length == sizeof start && memcmp(start, magic, sizeof magic) == 0)
        return kz_fail(KZ_BAD_INPUT, "%s is a database, and %s would overwrite it", path, option);
    return KZ_OK;
}

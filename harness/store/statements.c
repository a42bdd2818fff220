/* Statements, parameters and transactions. */
#include "store/database.h"

#include "support/text.h"

#include <math.h>
#include <string.h>

kz_status kz_database_error(const kz_database *db) {
    int code = sqlite3_errcode(db->sql), system = sqlite3_system_errno(db->sql);
    if (code == SQLITE_NOTADB)
        return kz_fail(KZ_BAD_INPUT, "%s is not a kzoo database", db->path);
    if (code == SQLITE_CORRUPT)
        return kz_fail(KZ_BAD_INPUT, "%s is damaged: %s", db->path, sqlite3_errmsg(db->sql));
    if (system && (code == SQLITE_CANTOPEN || code == SQLITE_IOERR))
        return kz_fail(KZ_ENVIRONMENT, "%s: %s (%s)", db->path, sqlite3_errmsg(db->sql),
                       strerror(system));
    return kz_fail(KZ_ENVIRONMENT, "%s: %s", db->path, sqlite3_errmsg(db->sql));
}

kz_field kz_integer_field(const char *name, bool present, int64_t value) {
    return (kz_field){name, present, SQLITE_INTEGER, .integer = value};
}

kz_field kz_real_field(const char *name, bool present, double value) {
    return (kz_field){name, present && isfinite(value), SQLITE_FLOAT, .real = value};
}

kz_field kz_text_field(const char *name, const char *text) {
    return (kz_field){name, text && *text, SQLITE_TEXT, .text = text};
}

static int bind(sqlite3_stmt *statement, int position, const kz_field *field) {
    if (!field->present)
        return sqlite3_bind_null(statement, position);
    if (field->type == SQLITE_INTEGER)
        return sqlite3_bind_int64(statement, position, field->integer);
    if (field->type == SQLITE_FLOAT)
        return sqlite3_bind_double(statement, position, field->real);
    return sqlite3_bind_text(statement, position, field->text, -1, SQLITE_STATIC);
}

kz_status kz_query_rows(const kz_database *db, const char *sql, const kz_field *fields, int count,
                        kz_row_visitor visit, void *closure) {
    sqlite3_stmt *statement = NULL;
    int code = sqlite3_prepare_v2(db->sql, sql, -1, &statement, NULL);
    for (int i = 0; i < count && code == SQLITE_OK; i++)
        code = bind(statement, i + 1, &fields[i]);
    kz_status status = KZ_OK;
    if (code == SQLITE_OK)
        while (status == KZ_OK && (code = sqlite3_step(statement)) == SQLITE_ROW)
            status = visit ? visit(closure, statement) : KZ_OK;
    if (status == KZ_OK && code != SQLITE_DONE)
        status = kz_database_error(db);
    sqlite3_finalize(statement);
    return status;
}

static kz_status keep_integer(void *value, sqlite3_stmt *row) {
    *(int64_t *)value = sqlite3_column_int64(row, 0);
    return KZ_OK;
}

kz_status kz_query_integer(const kz_database *db, const char *sql, const kz_field *fields,
                           int count, int64_t *value) {
    return kz_query_rows(db, sql, fields, count, keep_integer, value);
}

const char *kz_column_text(sqlite3_stmt *row, int column) {
    const char *text = (const char *)sqlite3_column_text(row, column);
    return text ? text : "";
}

kz_status kz_insert(const kz_database *db, const char *table, const kz_field *fields, int count,
                    int64_t *id) {
    char sql[2048] = "";
    kz_append(sql, sizeof sql, "INSERT INTO %s (", table);
    for (int i = 0; i < count; i++)
        kz_append(sql, sizeof sql, "%s%s", fields[i].name, i + 1 < count ? ", " : ") VALUES (");
    for (int i = 0; i < count; i++)
        kz_append(sql, sizeof sql, "?%s", i + 1 < count ? ", " : ")");
    KZ_TRY(kz_query_rows(db, sql, fields, count, NULL, NULL));
    if (id)
        *id = sqlite3_last_insert_rowid(db->sql);
    return KZ_OK;
}

kz_status kz_transact(const kz_database *db, kz_status (*work)(const kz_database *, void *),
                      void *closure) {
    /* Taking the write lock first lets writers queue; upgrading to it later could only fail. */
    KZ_TRY(kz_query_rows(db, "BEGIN IMMEDIATE", NULL, 0, NULL, NULL));
    kz_status status = work(db, closure);
    if (status == KZ_OK)
        status = kz_query_rows(db, "COMMIT", NULL, 0, NULL, NULL);
    if (status != KZ_OK)
        sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

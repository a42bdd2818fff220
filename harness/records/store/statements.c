/* Statements, parameters and transactions. */
#include "store/database.h"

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

static kz_status bind_all(const kz_database *db, sqlite3_stmt *statement, const kz_field *fields,
                          int count) {
    for (int i = 0; i < count; i++)
        if (bind(statement, i + 1, &fields[i]) != SQLITE_OK)
            return kz_database_error(db);
    return KZ_OK;
}

kz_status kz_execute(const kz_database *db, const char *script) {
    int code = sqlite3_exec(db->sql, script, NULL, NULL, NULL);
    return code == SQLITE_OK ? KZ_OK : kz_database_error(db);
}

kz_status kz_prepare(const kz_database *db, const char *sql, const kz_field *fields, int count,
                     sqlite3_stmt **statement) {
    if (sqlite3_prepare_v2(db->sql, sql, -1, statement, NULL) != SQLITE_OK)
        return kz_database_error(db);
    return bind_all(db, *statement, fields, count);
}

static kz_status run(const kz_database *db, sqlite3_stmt *statement, kz_row_visitor visit,
                     void *closure) {
    int code;
    while ((code = sqlite3_step(statement)) == SQLITE_ROW)
        if (visit)
            KZ_TRY(visit(closure, statement));
    return code == SQLITE_DONE ? KZ_OK : kz_database_error(db);
}

/* The connection's own list of statements is the cache. */
kz_status kz_query_rows(const kz_database *db, const char *sql, const kz_field *fields, int count,
                        kz_row_visitor visit, void *closure) {
    sqlite3_stmt *statement = sqlite3_next_stmt(db->sql, NULL);
    while (statement && (sqlite3_stmt_busy(statement) || strcmp(sqlite3_sql(statement), sql) != 0))
        statement = sqlite3_next_stmt(db->sql, statement);
    if (!statement)
        KZ_TRY(kz_prepare(db, sql, NULL, 0, &statement));
    kz_status status = bind_all(db, statement, fields, count);
    if (status == KZ_OK)
        status = run(db, statement, visit, closure);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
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

kz_field kz_column_field(sqlite3_stmt *row, int column) {
    int type = sqlite3_column_type(row, column);
    kz_field field = {sqlite3_column_name(row, column), type != SQLITE_NULL, type};
    if (type == SQLITE_INTEGER) {
        field.integer = sqlite3_column_int64(row, column);
    } else if (type == SQLITE_FLOAT) {
        field.real = sqlite3_column_double(row, column);
    } else {
        field.type = SQLITE_TEXT;
        field.text = kz_column_text(row, column);
    }
    return field;
}

kz_status kz_insert(const kz_database *db, const char *table, const kz_field *fields, int count,
                    int64_t *id) {
    sqlite3_str *text = sqlite3_str_new(db->sql);
    sqlite3_str_appendf(text, "INSERT INTO %s (", table);
    for (int i = 0; i < count; i++) {
        sqlite3_str_appendall(text, fields[i].name);
        sqlite3_str_appendall(text, i + 1 < count ? ", " : ") VALUES (");
    }
    for (int i = 0; i < count; i++)
        sqlite3_str_appendall(text, i + 1 < count ? "?, " : "?)");
    char *sql = sqlite3_str_finish(text);
    kz_status status = sql ? kz_query_rows(db, sql, fields, count, NULL, NULL) : kz_out_of_memory();
    sqlite3_free(sql);
    KZ_TRY(status);
    if (id)
        *id = sqlite3_last_insert_rowid(db->sql);
    return KZ_OK;
}

kz_status kz_transact(const kz_database *db, kz_status (*work)(const kz_database *, void *),
                      void *closure) {
    /* Taking the write lock first lets writers queue; upgrading to it later could only fail. */
    KZ_TRY(kz_execute(db, "BEGIN IMMEDIATE"));
    kz_status status = work(db, closure);
    if (status == KZ_OK)
        status = kz_execute(db, "COMMIT");
    if (status != KZ_OK)
        sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

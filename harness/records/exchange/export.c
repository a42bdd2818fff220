#include "exchange/export.h"

#include "exchange/cells.h"
#include "exchange/numbers.h"
#include "store/members.h"
#include "store/winners.h"
#include "support/arrays.h"
#include "support/host.h"

#include <inttypes.h>
#include <stdlib.h>

/* The label is ?1, the date ?2, and ?3 lists the runs that were named, as ",4,7,". */
#define CHOSEN                                                                                     \
    "(?1 IS NULL OR label = ?1) AND (?2 IS NULL OR julianday(started_at) >= julianday(?2))"        \
    " AND (?3 IS NULL OR instr(?3, ',' || id || ','))"

static const char all_runs[] = "SELECT uuid AS run_id, * FROM run WHERE " CHOSEN " ORDER BY id";
static const char latest_runs[] =
    "SELECT uuid AS run_id, * FROM run WHERE id IN (SELECT id FROM ("
    "  SELECT id, max(started_at) FROM run WHERE " CHOSEN
    "  AND EXISTS (SELECT 1 FROM result WHERE result.run = run.id AND median_us NOT NULL)"
    "  GROUP BY label, device, device_uuid)) ORDER BY id";

#define RESULTS(COLUMNS)                                                                           \
    "SELECT revision, ?1 AS run_id, op, params, result.*" COLUMNS                                  \
    " FROM result JOIN point ON point.id = result.point"                                           \
    " LEFT JOIN series ON series.result = result.id"                                               \
    " WHERE run = (SELECT id FROM run WHERE uuid = ?1) ORDER BY result.id"

typedef struct {
    const kz_database *db;
    const kz_export_settings *settings;
    FILE *out;
    sqlite3_str *line;
    int64_t runs, results, winners;
    KZ_LIST(int64_t) revisions; /* the ids of those written, which the export numbers from 1 */
} exporter;

/* Text that is JSON is written as JSON, if reading it will give the same text back. */
static kz_status append_text(const exporter *e, const kz_field *field) {
    int64_t nests = false;
    if (field->text[0] == '{' || field->text[0] == '[')
        KZ_TRY(kz_query_integer(e->db, "SELECT json(CASE WHEN json_valid(?1) THEN ?1 END) = ?1",
                                field, 1, &nests));
    if (nests)
        sqlite3_str_appendall(e->line, field->text);
    else
        kz_append_json_text(e->line, field->text);
    return KZ_OK;
}

/* `revision` is its number in the export, or 0. */
static kz_status write_record(const exporter *e, const char *record, int revision,
                              sqlite3_stmt *row) {
    sqlite3_str_reset(e->line);
    sqlite3_str_appendf(e->line, "{\"record\":\"%s\"", record);
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        kz_field field = kz_column_field(row, i);
        /* The numbers that join the tables belong to one file. */
        if (!field.present || kz_is_among(field.name, "id run point revision uuid"))
            continue;
        sqlite3_str_appendf(e->line, ",\"%s\":", field.name);
        if (field.type == SQLITE_TEXT)
            KZ_TRY(append_text(e, &field));
        else if (field.type == SQLITE_INTEGER)
            sqlite3_str_appendf(e->line, "%lld", (long long)field.integer);
        else
            sqlite3_str_appendall(e->line, kz_exact_text(field.real).text);
    }
    if (revision)
        sqlite3_str_appendf(e->line, ",\"revision\":%d", revision);
    if (sqlite3_str_errcode(e->line) != SQLITE_OK)
        return kz_out_of_memory();
    if (sqlite3_str_length(e->line) >= KZ_LONGEST_LINE)
        return kz_fail(KZ_BAD_INPUT,
                       "%s holds a %s of more than %d bytes, which import would refuse",
                       e->db->path, record, KZ_LONGEST_LINE);
    fprintf(e->out, "%s}\n", sqlite3_str_value(e->line));
    return KZ_OK;
}

static void write_csv_row(const exporter *e, sqlite3_stmt *row) {
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        kz_field field = kz_column_field(row, i);
        if (i)
            fputc(',', e->out);
        if (field.type == SQLITE_TEXT)
            kz_write_csv_cell(e->out, field.text);
        else if (field.type == SQLITE_INTEGER)
            fprintf(e->out, "%" PRId64, field.integer);
        else
            fputs(kz_exact_text(field.real).text, e->out);
    }
    fputc('\n', e->out);
}

static kz_status write_revision(void *closure, sqlite3_stmt *row) {
    exporter *e = closure;
    KZ_TRY(KZ_ADD(&e->revisions, sqlite3_column_int64(row, 0)));
    return write_record(e, "revision", e->revisions.count, row);
}

/* Writes it before the first result that has it. */
static kz_status number_revision(exporter *e, kz_field id, int *number) {
    int before = e->revisions.count;
    for (*number = before; *number > 0; --*number)
        if (e->revisions.items[*number - 1] == id.integer)
            return KZ_OK;
    KZ_TRY(kz_query_rows(e->db, "SELECT * FROM revision WHERE id = ?1", &id, 1, write_revision, e));
    *number = e->revisions.count;
    return *number > before
               ? KZ_OK
               : kz_fail(KZ_BAD_INPUT, "%s is damaged: a result lacks its commit", e->db->path);
}

static kz_status write_result(void *closure, sqlite3_stmt *row) {
    exporter *e = closure;
    int revision = 0;
    e->results++;
    if (e->settings->csv) {
        write_csv_row(e, row);
        return KZ_OK;
    }
    if (sqlite3_column_type(row, 0) != SQLITE_NULL)
        KZ_TRY(number_revision(e, kz_column_field(row, 0), &revision));
    return write_record(e, "result", revision, row);
}

static kz_status write_run(void *closure, sqlite3_stmt *row) {
    const exporter *e = closure;
    kz_field uuid = kz_column_field(row, 0);
    const char *results = e->settings->csv
                              ? "SELECT * FROM results WHERE run_id = ?1 ORDER BY result_id"
                          : e->settings->without_samples ? RESULTS("")
                                                         : RESULTS(", times_us");
    if (kz_interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (ferror(e->out))
        return KZ_OK;
    if (!e->settings->csv)
        KZ_TRY(write_record(e, "run", 0, row));
    return kz_query_rows(e->db, results, &uuid, 1, write_result, closure);
}

static kz_status write_winner(void *closure, sqlite3_stmt *row) {
    ((exporter *)closure)->winners++;
    return write_record(closure, "winner", 0, row);
}

static kz_status write_heading(void *out, sqlite3_stmt *row) {
    fprintf(out, "%s%s", sqlite3_column_int(row, 0) ? "," : "", kz_column_text(row, 1));
    return KZ_OK;
}

static kz_status count_run(void *closure, sqlite3_stmt *row) {
    ((exporter *)closure)->runs++;
    return KZ_OK;
}

static kz_status list_named_runs(const exporter *e, sqlite3_str *list) {
    for (int i = 0; i < e->settings->run_count; i++) {
        kz_field start = kz_text_field("", e->settings->runs[i]);
        int64_t id = 0; /* or -1, for several */
        KZ_TRY(kz_query_integer(e->db,
                                "SELECT CASE WHEN count(*) > 1 THEN -1 ELSE min(id) END FROM run"
                                " WHERE substr(uuid, 1, length(?1)) IN (?1, lower(?1))",
                                &start, 1, &id));
        if (id <= 0)
            return kz_fail(KZ_BAD_INPUT, "%s has %s run whose id starts with '%.60s'", e->db->path,
                           id ? "more than one" : "no", start.text);
        sqlite3_str_appendf(list, ",%lld,", (long long)id);
    }
    return KZ_OK;
}

static kz_status write_all(exporter *e, sqlite3_str *named) {
    const kz_export_settings *settings = e->settings;
    const char *runs = settings->latest ? latest_runs : all_runs;
    KZ_TRY(list_named_runs(e, named));
    const kz_field filters[] = {kz_text_field("", settings->label),
                                kz_text_field("", settings->since),
                                kz_text_field("", sqlite3_str_value(named))};
    KZ_TRY(kz_query_rows(e->db, runs, filters, 3, count_run, e));
    if (e->runs == 0 && (settings->label || settings->since || settings->latest))
        return kz_fail(KZ_BAD_INPUT, "no run in %s passes the filters", e->db->path);
    if (settings->csv)
        KZ_TRY(kz_query_rows(e->db, "PRAGMA table_info(results)", NULL, 0, write_heading, e->out));
    else
        fprintf(e->out, "{\"record\":\"" KZ_EXPORT_RECORD "\",\"version\":%d}",
                kz_current_format());
    fputc('\n', e->out);
    KZ_TRY(kz_query_rows(e->db, runs, filters, 3, write_run, e));
    if (settings->csv)
        return KZ_OK;
    /* Winners belong to no run, so any choice of runs leaves them out. */
    if (!settings->label && !settings->since && !settings->latest && !settings->run_count)
        KZ_TRY(kz_query_rows(e->db, KZ_EVERY_WINNER, NULL, 0, write_winner, e));
    fprintf(e->out, "{\"record\":\"end\",\"runs\":%" PRId64 ",\"results\":%" PRId64 "%s}\n",
            e->runs, e->results,
            e->winners ? kz_format(",\"winners\":%" PRId64, e->winners).text : "");
    return KZ_OK;
}

kz_status kz_export(const kz_database *db, const kz_export_settings *settings, FILE *out) {
    /* The database is read at one moment, whoever is writing to it. */
    KZ_TRY(kz_execute(db, "BEGIN"));
    exporter e = {db, settings, out, sqlite3_str_new(NULL)};
    sqlite3_str *named = sqlite3_str_new(NULL);
    kz_status status = write_all(&e, named);
    free(e.revisions.items);
    sqlite3_free(sqlite3_str_finish(named));
    sqlite3_free(sqlite3_str_finish(e.line));
    sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
    return status;
}

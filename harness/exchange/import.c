/* Tells the formats apart, and hands each to its reader. */
#include "exchange/dates.h"
#include "exchange/export.h"
#include "exchange/input.h"
#include "exchange/json_text.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* One object: another tool's document, or a line of `kzoo bench --json`. */
static kz_status read_object(kz_importer *importer, kz_json_cursor *cursor, kz_members *members) {
    kz_json_cursor start = *cursor;
    kz_status status = kz_read_json_object(importer->db, cursor, false, members);
    bool is_document = status == KZ_OK && kz_find_member(members, "benchmarks");
    if (is_document) {
        kz_free_members(members);
        *cursor = start;
        status = kz_read_json_object(importer->db, cursor, true, members);
    }
    importer->line = status == KZ_OK ? start.line : cursor->line;
    KZ_TRY(status);
    if (is_document && kz_find_member(members, "context"))
        return kz_read_google_benchmark(importer, members);
    if (is_document && kz_find_member(members, "devices"))
        return kz_read_nvbench(importer, members);
    if (kz_find_member(members, "record"))
        return kz_fail(KZ_BAD_INPUT, "this is part of an export, whose first line is missing");
    if (!kz_find_member(members, "op"))
        return kz_fail(KZ_BAD_INPUT, "this JSON is not nvbench's, Google Benchmark's or kzoo's");
    return kz_stage_row(importer, members, NULL);
}

static bool take(kz_json_cursor *cursor, char mark) {
    bool found = kz_skip_json_spaces(cursor) && *cursor->at == mark;
    cursor->at += found;
    return found;
}

static bool starts_objects(kz_json_cursor cursor) {
    take(&cursor, '[');
    return take(&cursor, '{');
}

/* One after another, or in an array, as `jq --slurp` leaves them. */
static kz_status read_objects(kz_importer *importer, kz_json_cursor cursor) {
    bool in_array = take(&cursor, '['), more = true;
    while (more && kz_skip_json_spaces(&cursor)) {
        kz_members members = {0};
        kz_status status = read_object(importer, &cursor, &members);
        kz_free_members(&members);
        KZ_TRY(status);
        more = !in_array || take(&cursor, ',');
    }
    if (!in_array || (take(&cursor, ']') && !kz_skip_json_spaces(&cursor)))
        return KZ_OK;
    importer->line = cursor.line;
    return kz_fail(KZ_BAD_INPUT, "the JSON array is truncated or malformed");
}

/* A file's own date changes when it is copied, so an undated run is named for its content. */
static kz_status name_by_content(void *closure, sqlite3_stmt *row) {
    const kz_importer *importer = closure;
    kz_word uuid = kz_digest_uuid(kz_digest_text(importer->content, kz_column_text(row, 1)));
    const kz_field fields[] = {kz_text_field("", uuid.text), kz_column_field(row, 0)};
    return kz_query_often(importer->db, "UPDATE run SET uuid = ?1 WHERE id = ?2", fields, 2, NULL,
                          NULL);
}

static kz_status finish_foreign(kz_importer *importer) {
    int64_t results = 0;
    KZ_TRY(kz_query_integer(importer->db, "SELECT count(*) FROM result", NULL, 0, &results));
    if (results == 0)
        return kz_fail(KZ_BAD_INPUT, "the file holds no results");
    if (importer->is_undated) {
        char notice[256] = "";
        kz_append(notice, sizeof notice,
                  "nvbench writes no date, so a new run takes the file's, %s; --started-at sets it",
                  importer->modified.text);
        if (importer->settings->notice)
            importer->settings->notice(importer->name, notice);
        KZ_TRY(kz_query_rows(importer->db, "SELECT id, uuid FROM run NOT INDEXED", NULL, 0,
                             name_by_content, importer));
    }
    return kz_query_rows(importer->db, "COMMIT", NULL, 0, NULL, NULL);
}

static kz_status restore_text(kz_importer *importer, char *text) {
    FILE *in = fmemopen(text, strlen(text), "r");
    if (!in)
        return kz_out_of_memory();
    kz_status status = kz_restore(importer, in);
    fclose(in);
    return status;
}

static bool starts_export(const char *text) {
    static const char mark[] = "\"" KZ_EXPORT_RECORD "\"";
    size_t length = strcspn(text, "\n");
    return *text == '{' && length < 100 && memmem(text, length, mark, sizeof mark - 1);
}

static kz_status read_any(kz_importer *importer, char *text) {
    kz_json_cursor cursor = {text, 1};
    importer->line = 1;
    if (!kz_skip_json_spaces(&cursor))
        return kz_fail(KZ_BAD_INPUT, "the file is empty");
    if (starts_export(cursor.at))
        return restore_text(importer, text);
    KZ_TRY(kz_open_scratch(importer->db, importer->name, kz_current_format()));
    KZ_TRY(kz_read_columns(importer->db, "results", &importer->view));
    KZ_TRY(kz_read_columns(importer->db, "run", &importer->run));
    KZ_TRY(kz_read_columns(importer->db, "result", &importer->result));
    KZ_TRY(kz_query_rows(importer->db, "BEGIN", NULL, 0, NULL, NULL));
    KZ_TRY(starts_objects(cursor) ? read_objects(importer, cursor) : kz_read_csv(importer, text));
    return finish_foreign(importer);
}

/* An export in a plain file is read as it comes, so it may be of any size. */
static kz_status read_file(kz_importer *importer, FILE *in) {
    struct stat file;
    char start[128] = "", *text = NULL;
    bool is_plain = fileno(in) >= 0 && fstat(fileno(in), &file) == 0 && S_ISREG(file.st_mode);
    importer->modified = kz_date_text(1000 * kz_max(0, is_plain ? file.st_mtime : time(NULL)));
    if (is_plain && pread(fileno(in), start, sizeof start - 1, 0) > 0 && starts_export(start))
        return kz_restore(importer, in);
    kz_status status = kz_read_text(in, is_plain ? file.st_size : 0, &text, &importer->line);
    if (status == KZ_OK)
        status = read_any(importer, text);
    free(text);
    return status;
}

kz_status kz_import(FILE *in, const char *name, const kz_import_settings *settings,
                    kz_database *db) {
    *db = (kz_database){NULL, name};
    kz_importer importer = {name, settings, db, .decimal_marks = KZ_POINT,
                            .date_orders =
                                settings->date_orders ? settings->date_orders : KZ_ANY_ORDER};
    kz_status status = read_file(&importer, in);
    if (status != KZ_OK && importer.line)
        return kz_fail(status, "%s, line %" PRId64 ": %s", name, importer.line, kz_message());
    return status == KZ_OK ? KZ_OK : kz_fail(status, "%s: %s", name, kz_message());
}

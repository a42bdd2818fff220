/* Tells the formats apart, and hands each to its reader. */
#include "exchange/dates.h"
#include "exchange/export.h"
#include "exchange/input.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NOT_RESULTS "this JSON is not nvbench's, Google Benchmark's or kzoo's"

/* The next NaN or infinity outside a string, or NULL. */
static const char *find_not_finite(const char *at, char **end) {
    for (bool in_string = false; *(at += strcspn(at, in_string ? "\"\\" : "\"-nNiI")); at++)
        if (*at == '\\')
            at += at[1] != '\0';
        else if (*at == '"')
            in_string = !in_string;
        else if (!isfinite(strtod(at, end)) && isalpha((unsigned char)at[*at == '-']) &&
                 !isalpha((unsigned char)**end))
            return at;
    return NULL;
}

/* Google Benchmark and Python write NaN and Infinity, which JSON does not have. They become null.
 */
static kz_status replace_not_finite(char **text) {
    const char *from = *text;
    char *end;
    const char *found = find_not_finite(from, &end);
    if (!found)
        return KZ_OK;
    char *replaced = malloc(strlen(from) / 3 * 4 + 4), *to = replaced;
    if (!replaced)
        return kz_out_of_memory();
    for (; found; found = find_not_finite(from, &end)) {
        to = stpcpy(mempcpy(to, from, (size_t)(found - from)), "null");
        from = end;
    }
    memcpy(to, from, strlen(from) + 1);
    free(*text);
    *text = replaced;
    return KZ_OK;
}

/* One object: another tool's document, or a line of `kzoo bench --json`. */
static kz_status read_object(kz_importer *importer, kz_json *object, kz_members *members) {
    const char *start = object->at;
    kz_status status = *start == '{' || *start == '[' ? kz_check_json(object) : KZ_OK;
    importer->place = object->at;
    KZ_TRY(status);
    if (*start != '{')
        return kz_fail(KZ_BAD_INPUT, "expected a JSON object, not '%.*s'",
                       (int)kz_min((int64_t)strcspn(start, "\r\n"), 40), start);
    KZ_TRY(kz_read_object(importer, *object, members));
    const kz_json_member *benchmarks = kz_find_member(members, "benchmarks");
    bool is_google = kz_find_member(members, "context") != NULL;
    if (benchmarks && (is_google || kz_find_member(members, "devices")))
        return kz_is_empty_array(benchmarks) ? KZ_OK
               : is_google                   ? kz_read_google_benchmark(importer, members)
                                             : kz_read_nvbench(importer, members);
    const char *record = kz_member_text(members, "record");
    if (record && strcmp(record, KZ_EXPORT_RECORD) == 0)
        return kz_fail(KZ_BAD_INPUT, "an export must have one object on each line, and lines that "
                                     "end in LF or CRLF");
    if (kz_find_member(members, "record"))
        return kz_fail(KZ_BAD_INPUT, "this is part of an export, whose first line is missing");
    if (!kz_find_member(members, "op") &&
        !(importer->settings->op && kz_find_member(members, "variant")))
        return kz_fail(KZ_BAD_INPUT, NOT_RESULTS);
    return kz_import_row(importer, members);
}

/* Moves past spaces, and past the mark if it is next. */
static bool take_mark(const char **at, char mark) {
    *at = kz_skip_json_spaces(*at);
    bool found = **at == mark;
    *at = kz_skip_json_spaces(*at + found);
    return found;
}

/* One after another, or in an array, as `jq --slurp` leaves them. */
static kz_status read_objects(kz_importer *importer, const char *at) {
    const char *end = at + strlen(at);
    bool in_array = take_mark(&at, '['), more = true;
    while (more && *at) {
        kz_json object = {at, end};
        kz_members members = {0};
        kz_status status = read_object(importer, &object, &members);
        kz_free_members(&members);
        KZ_TRY(status);
        at = kz_skip_json_spaces(object.end);
        more = !in_array || take_mark(&at, ',');
    }
    if (!in_array || (take_mark(&at, ']') && !*at))
        return KZ_OK;
    importer->place = at;
    return kz_fail(KZ_BAD_INPUT, "the JSON array is truncated or malformed");
}

/* The title of a CSV file may start with a bracket or a quote too, but more follows it. */
static kz_status read_foreign(kz_importer *importer, char **text) {
    const char *at = *text;
    bool is_array = take_mark(&at, '[');
    if (*at == '{' || (is_array && *at == '[')) {
        KZ_TRY(replace_not_finite(text));
        return read_objects(importer, *text);
    }
    kz_json value = kz_json_in(*text);
    at = kz_check_json(&value) == KZ_OK ? kz_skip_json_spaces(value.end) : NULL;
    if (at && (!*at || (is_array && *at == '[')))
        return kz_fail(KZ_BAD_INPUT, NOT_RESULTS ": it is %s, where objects are expected",
                       is_array ? "an array of other values" : "a single value");
    return kz_read_csv(importer, *text);
}

/* A file's own date changes when it is copied, so an undated run is named for its content. */
static void name_by_content(sqlite3_context *context, int count, sqlite3_value **uuid) {
    const kz_importer *importer = sqlite3_user_data(context);
    kz_digest digest = kz_digest_text(importer->content, (const char *)sqlite3_value_text(*uuid));
    sqlite3_result_text(context, kz_digest_uuid(digest).text, -1, SQLITE_TRANSIENT);
}

static kz_status name_runs_by_content(kz_importer *importer) {
    if (sqlite3_create_function(importer->db->sql, "by_content", 1, SQLITE_UTF8, importer,
                                name_by_content, NULL, NULL) != SQLITE_OK)
        return kz_database_error(importer->db);
    KZ_TRY(kz_execute(importer->db, "UPDATE run SET uuid = by_content(uuid)"));
    return kz_execute(importer->db, "UPDATE former SET uuid = by_content(uuid)");
}

static kz_status finish_foreign(kz_importer *importer) {
    int64_t results = 0;
    KZ_TRY(kz_query_integer(importer->db, "SELECT count(*) FROM result", NULL, 0, &results));
    if (results == 0)
        return kz_fail(KZ_BAD_INPUT, "the file holds no results");
    if (importer->is_undated) {
        kz_tell(
            &importer->settings->listener,
            "%s: nvbench writes no date, so a new run takes the file's, %s; --started-at sets it",
            importer->name, importer->modified.text);
        KZ_TRY(name_runs_by_content(importer));
    }
    return kz_execute(importer->db, "COMMIT");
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

static kz_status read_any(kz_importer *importer, char **text) {
    const char *start = kz_skip_json_spaces(*text);
    importer->line = 1;
    if (!*start)
        return kz_fail(KZ_BAD_INPUT, "the file is empty");
    if (starts_export(start))
        return restore_text(importer, *text);
    KZ_TRY(kz_open_scratch(importer->db, importer->name, kz_current_format()));
    KZ_TRY(kz_read_columns(importer->db, "results", &importer->view));
    KZ_TRY(kz_read_columns(importer->db, "run", &importer->run));
    KZ_TRY(kz_read_columns(importer->db, "result", &importer->result));
    KZ_TRY(kz_execute(importer->db, "BEGIN"));
    KZ_TRY(kz_prepare_former_names(importer->db));
    KZ_TRY(read_foreign(importer, text));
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
        status = read_any(importer, &text);
    if (status != KZ_OK && importer->place)
        importer->line = kz_line_at(text, (size_t)(importer->place - text));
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

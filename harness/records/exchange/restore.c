/* Reading what `kzoo export` wrote, a line at a time. An export's version is the format of the
 * database that it came from, so it is loaded into that format and then migrated like any file. */
#include "exchange/dates.h"
#include "exchange/export.h"
#include "exchange/input.h"
#include "exchange/merge.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"
#include "store/references.h"
#include "support/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    kz_importer *importer;
    kz_database part; /* open from an export's first line to its last; exports may be joined */
    int64_t runs, results, winners;
    kz_columns revision; /* none in format 1 */
    kz_columns winner;   /* none in an export from before `kzoo tune` */
    kz_members members;
    char line[KZ_LONGEST_LINE + 1];
} restorer;

static kz_status read_line(restorer *r, FILE *in, bool *is_last) {
    size_t length = 0;
    int c;
    while ((c = getc_unlocked(in)) != EOF && c != '\n') {
        if (length == KZ_LONGEST_LINE)
            return kz_fail(KZ_BAD_INPUT, "the line is too long: the limit is %d bytes",
                           KZ_LONGEST_LINE);
        if (c == '\0')
            return kz_fail(KZ_BAD_INPUT, "a NUL byte: the file is damaged");
        r->line[length++] = (char)c;
    }
    r->line[length] = '\0';
    *is_last = c == EOF;
    return ferror(in) ? kz_fail(KZ_BAD_INPUT, "%s", strerror(errno)) : KZ_OK;
}

static kz_status set_field(const kz_json_member *member, kz_field *field) {
    if ((field->type == SQLITE_TEXT) == (member->kind == KZ_JSON_NUMBER))
        return kz_fail(KZ_BAD_INPUT, "%s is not %s", member->key,
                       field->type == SQLITE_TEXT ? "text" : "a number");
    field->present = true;
    field->text = member->text;
    if (field->type == SQLITE_FLOAT)
        field->real = strtod(member->text, NULL);
    if (field->type == SQLITE_INTEGER && kz_parse_decimal(member->text, KZ_POINT, field) != KZ_OK)
        return kz_fail(KZ_BAD_INPUT, "%s %s", member->key, kz_message());
    return KZ_OK;
}

/* Every member is a column of the table, or else one of `others`. */
static kz_status fill(const restorer *r, kz_columns *table, const char *const *others) {
    for (int i = 0; i < table->count; i++)
        table->fields[i].present = false;
    for (int i = 0; i < r->members.count; i++) {
        const kz_json_member *member = &r->members.at[i];
        const char *const *other = others;
        while (*other && strcmp(*other, member->key) != 0)
            other++;
        if (*other)
            continue;
        kz_field *field = kz_find_column(table, member->key);
        if (!field || field->present)
            return kz_fail(KZ_BAD_INPUT, "'%.60s' is %s", member->key,
                           field ? "given twice" : "not a column of this version");
        if (member->text)
            KZ_TRY(set_field(member, field));
    }
    return KZ_OK;
}

static kz_status insert(const restorer *r, const char *name, const kz_columns *table, int64_t *id) {
    kz_status status = kz_insert(&r->part, name, table->fields, table->count, id);
    if (status != KZ_OK && sqlite3_errcode(r->part.sql) == SQLITE_CONSTRAINT)
        return kz_fail(KZ_BAD_INPUT, "not a valid %s: %s", name, sqlite3_errmsg(r->part.sql));
    return status;
}

/* Two statements, since SQLite 3.26 evaluates a function of a parameter even in a CASE's other arm.
 */
static kz_status require(const restorer *r, const char *key, const char *type, const char *what) {
    const kz_field fields[] = {kz_text_field("", kz_member_text(&r->members, key)),
                               kz_text_field("", type)};
    int64_t passed = false;
    KZ_TRY(kz_query_integer(&r->part, "SELECT json_valid(?1)", fields, 1, &passed));
    if (passed)
        KZ_TRY(kz_query_integer(&r->part, "SELECT json_type(?1) = ?2", fields, 2, &passed));
    return passed ? KZ_OK : kz_fail(KZ_BAD_INPUT, "%s is not %s", key, what);
}

/* Rows are sorted by this text, so one that a tool has respelled is spelled back, in `date`. */
static kz_status restore_date(const restorer *r, kz_columns *table, const char *key,
                              kz_word *date) {
    const char *text = kz_member_text(&r->members, key);
    if (!text)
        return kz_fail(KZ_BAD_INPUT, "%s is missing", key);
    KZ_TRY(kz_parse_date(text, KZ_ANY_ORDER, date));
    if (strncmp(text, date->text, strlen("2025-01-31T03:00:00")) != 0)
        *kz_find_column(table, key) = kz_text_field(key, date->text);
    return KZ_OK;
}

static kz_status restore_run(restorer *r) {
    kz_columns *run = &r->importer->run;
    kz_word date;
    KZ_TRY(fill(r, run, KZ_WORDS("record", "run_id")));
    KZ_TRY(restore_date(r, run, "started_at", &date));
    *kz_find_column(run, "uuid") = kz_text_field("uuid", kz_member_text(&r->members, "run_id"));
    r->runs++;
    return insert(r, "run", run, NULL);
}

static kz_status require_revision(const restorer *r, const kz_field *number) {
    int64_t found = false;
    if (!number || !number->present)
        return KZ_OK;
    KZ_TRY(kz_query_integer(&r->part, "SELECT 1 FROM revision WHERE id = ?1", number, 1, &found));
    return found ? KZ_OK : kz_fail(KZ_BAD_INPUT, "the result's revision is missing");
}

static kz_status restore_result(restorer *r) {
    kz_columns *result = &r->importer->result;
    const kz_members *members = &r->members;
    kz_field uuid = kz_text_field("", kz_member_text(members, "run_id"));
    const char *op = kz_member_text(members, "op"), *times = kz_member_text(members, "times_us");
    int64_t run = 0, point, id;
    KZ_TRY(fill(r, result, KZ_WORDS("record", "run_id", "op", "params", "times_us")));
    KZ_TRY(kz_query_integer(&r->part, "SELECT id FROM run WHERE uuid = ?1", &uuid, 1, &run));
    if (!run || !op || !*op)
        return kz_fail(KZ_BAD_INPUT, "%s", run ? "op is missing" : "the result's run is missing");
    KZ_TRY(require(r, "params", "object", "a JSON object"));
    KZ_TRY(require(r, "knobs", "object", "a JSON object"));
    KZ_TRY(kz_store_point(&r->part, op, kz_member_text(members, "params"), &point));
    KZ_TRY(require_revision(r, kz_find_column(result, "revision")));
    *kz_find_column(result, "run") = kz_integer_field("run", true, run);
    *kz_find_column(result, "point") = kz_integer_field("point", true, point);
    KZ_TRY(insert(r, "result", result, &id));
    r->results++;
    if (!times)
        return KZ_OK;
    KZ_TRY(require(r, "times_us", "array", "an array of numbers"));
    if (times[1 + strspn(times + 1, "0123456789.eE+-, ")] != ']')
        return kz_fail(KZ_BAD_INPUT, "times_us is not an array of numbers");
    return kz_store_samples(&r->part, id, times);
}

static int64_t count_named(const restorer *r, const char *key) {
    const char *text = kz_member_text(&r->members, key);
    kz_field count = {.type = SQLITE_INTEGER};
    return text && kz_parse_decimal(text, KZ_POINT, &count) == KZ_OK ? count.integer : -1;
}

/* They are numbered from 1, as the ids of a new table are. */
static kz_status restore_revision(restorer *r) {
    int64_t id = 0;
    if (r->revision.count == 0)
        return kz_fail(KZ_BAD_INPUT, "an export of this version has no revisions");
    KZ_TRY(fill(r, &r->revision, KZ_WORDS("record", "revision")));
    KZ_TRY(insert(r, "revision", &r->revision, &id));
    if (id != count_named(r, "revision"))
        return kz_fail(KZ_BAD_INPUT, "lines were lost or added: revision %" PRId64 " is due", id);
    return KZ_OK;
}

static kz_status restore_winner(restorer *r) {
    const char *op = kz_member_text(&r->members, "op");
    int64_t point;
    kz_word date;
    if (r->winner.count == 0)
        return kz_fail(KZ_BAD_INPUT, "an export of this version has no winners");
    if (!op || !*op)
        return kz_fail(KZ_BAD_INPUT, "op is missing");
    KZ_TRY(fill(r, &r->winner, KZ_WORDS("record", "op", "params")));
    KZ_TRY(restore_date(r, &r->winner, "tuned_at", &date));
    KZ_TRY(require(r, "params", "object", "a JSON object"));
    KZ_TRY(require(r, "knobs", "object", "a JSON object"));
    KZ_TRY(kz_store_point(&r->part, op, kz_member_text(&r->members, "params"), &point));
    *kz_find_column(&r->winner, "point") = kz_integer_field("point", true, point);
    r->winners++;
    return insert(r, "winner", &r->winner, NULL);
}

static kz_status begin_part(restorer *r) {
    int64_t version = count_named(r, "version");
    if (version < 1)
        return kz_fail(KZ_BAD_INPUT, "the export has no version");
    if (version > kz_current_format())
        return kz_fail(KZ_BAD_INPUT,
                       "the export is from a newer kzoo: its version is %" PRId64
                       ", and this one reads up to %d",
                       version, kz_current_format());
    r->runs = r->results = r->winners = 0;
    KZ_TRY(kz_open_scratch(&r->part, r->importer->name, (int)version));
    KZ_TRY(kz_read_columns(&r->part, "run", &r->importer->run));
    KZ_TRY(kz_read_columns(&r->part, "result", &r->importer->result));
    KZ_TRY(kz_read_columns(&r->part, "revision", &r->revision));
    KZ_TRY(kz_read_columns(&r->part, "winner", &r->winner));
    return kz_execute(&r->part, "BEGIN");
}

static kz_status end_part(restorer *r) {
    kz_database *whole = r->importer->db;
    kz_merged merged;
    if (count_named(r, "runs") != r->runs || count_named(r, "results") != r->results)
        return kz_fail(KZ_BAD_INPUT,
                       "lines were lost or added: the export had %" PRId64 " runs and %" PRId64
                       " results, and the file has %" PRId64 " and %" PRId64,
                       count_named(r, "runs"), count_named(r, "results"), r->runs, r->results);
    if (kz_max(count_named(r, "winners"), 0) != r->winners)
        return kz_fail(KZ_BAD_INPUT, "lines were lost or added: the file has %" PRId64 " winners",
                       r->winners);
    KZ_TRY(kz_execute(&r->part, "COMMIT"));
    KZ_TRY(kz_migrate(&r->part));
    if (!whole->sql) {
        *whole = r->part;
        r->part.sql = NULL;
        return KZ_OK;
    }
    kz_status status = kz_merge(whole, &r->part, r->importer->settings->registry, &merged);
    kz_close_database(&r->part);
    return status;
}

static kz_status restore_line(restorer *r, bool is_last) {
    static const struct {
        const char *name;
        kz_status (*restore)(restorer *);
    } records[] = {{KZ_EXPORT_RECORD, begin_part}, {"run", restore_run},
                   {"revision", restore_revision}, {"result", restore_result},
                   {"winner", restore_winner},     {"end", end_part}};
    kz_free_members(&r->members);
    kz_status status = kz_read_members(r->line, &r->members);
    if (status == KZ_BAD_INPUT && is_last)
        return kz_fail(status, "the line stops in the middle: the file is truncated");
    if (status == KZ_BAD_INPUT || status == KZ_UNSUPPORTED)
        return kz_fail(KZ_BAD_INPUT, "the line is malformed: %s", kz_message());
    KZ_TRY(status);
    const char *record = kz_member_text(&r->members, "record");
    for (int i = 0; record && i < KZ_COUNT(records); i++)
        if (strcmp(record, records[i].name) == 0) {
            if ((i == 0) == !r->part.sql)
                return records[i].restore(r);
            return kz_fail(KZ_BAD_INPUT, i ? "the export's first line is missing"
                                           : "the export above this one is truncated");
        }
    return kz_fail(KZ_BAD_INPUT, "this is not a line of an export");
}

static kz_status restore_lines(restorer *r, FILE *in) {
    const kz_import_settings *settings = r->importer->settings;
    int64_t last = 0;
    if (settings->label || settings->commit_id || settings->device || settings->started_at ||
        settings->op)
        return kz_fail(KZ_BAD_INPUT, "an export is restored as it was, so it takes no --label, "
                                     "--commit, --device, --started-at or --op");
    for (bool is_last = false; !is_last;) {
        r->importer->line++;
        KZ_TRY(read_line(r, in, &is_last));
        if (r->line[strspn(r->line, " \t\r")]) {
            KZ_TRY(restore_line(r, is_last));
            last = r->importer->line;
        }
    }
    r->importer->line = last;
    if (r->part.sql || !r->importer->db->sql)
        return kz_fail(KZ_BAD_INPUT, "the export's last line is missing: the file is truncated");
    return KZ_OK;
}

kz_status kz_restore(kz_importer *importer, FILE *in) {
    restorer *r = malloc(sizeof *r);
    if (!r)
        return kz_out_of_memory();
    memset(r, 0, offsetof(restorer, line));
    r->importer = importer;
    importer->line = 0;
    kz_status status = restore_lines(r, in);
    kz_close_database(&r->part);
    kz_free_members(&r->members);
    free(r);
    return status;
}

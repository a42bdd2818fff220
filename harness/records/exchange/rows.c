/* Other people's rows, whatever format they came in: checked, spelled our way, and stored. */
#include "exchange/dates.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"
#include "store/references.h"
#include "support/utf8.h"

#include <stdlib.h>
#include <string.h>

enum { LONGEST_NAME = 1000, LONGEST_TEXT = 65536 };

const char *const kz_required_columns[5] = {"started_at", "device", "op", "variant", "median_us"};

bool kz_is_missing(const char *text) {
    return !*text || kz_is_among(text, "na n/a #n/a nan null none - \\N \u2013 \u2014");
}

bool kz_is_foreign_value(const char *column, const char *text) {
    if (strcmp(column, "entropy") == 0)
        return text[strspn(text, "0123456789")] || strtod(text, NULL) >= 0x1p53;
    if (strcmp(column, "kernels") == 0)
        return text[0] != '{';
    return strcmp(column, "precision") == 0 && strcmp(text, "f32") != 0 &&
           strcmp(text, "tf32") != 0 && strcmp(text, "storage") != 0;
}

const char *kz_setting_for(const kz_importer *importer, const char *column) {
    const kz_import_settings *settings = importer->settings;
    const char *const pairs[][2] = {{"label", settings->label},
                                    {"commit_id", settings->commit_id},
                                    {"device", settings->device},
                                    {"op", settings->op},
                                    {"started_at", settings->started_at}};
    for (int i = 0; i < KZ_COUNT(pairs); i++)
        if (pairs[i][1] && strcmp(column, pairs[i][0]) == 0)
            return pairs[i][1];
    return NULL;
}

/* A row while it is being stored: the importer's `view` holds its values. */
typedef struct {
    kz_importer *importer;
    const kz_former_name *former;
    char *objects[KZ_MAX_COLUMNS]; /* respelled JSON */
    int object_count;
    kz_word committed_at;
} pending_row;

static kz_status respell_object(pending_row *s, kz_field *field) {
    kz_members members = {0};
    char **json = &s->objects[s->object_count++];
    kz_status status = kz_read_members(field->text, &members);
    kz_json whole = kz_json_in(field->text);
    if (status == KZ_OK)
        status = kz_check_json(&whole);
    if (status == KZ_OK)
        status = kz_sorted_object(&members, json);
    kz_free_members(&members);
    field->text = *json;
    return status == KZ_UNSUPPORTED ? KZ_BAD_INPUT : status;
}

static kz_status check_name(const char *text) {
    for (int length; *text; text += length) {
        length = kz_character_length(text);
        if (!length || ((unsigned char)*text < ' ' && !strchr("\t\n", *text)))
            return kz_fail(KZ_BAD_INPUT, "has a control character, or is not UTF-8");
    }
    return KZ_OK;
}

static kz_status set_text(pending_row *s, kz_field *field, const char *text) {
    bool is_object = kz_is_among(field->name, KZ_OBJECT_COLUMNS);
    bool is_prose = kz_is_among(field->name, "detail accepted_because commit_subject");
    int longest = is_object || is_prose ? LONGEST_TEXT : LONGEST_NAME;
    if (strlen(text) > (size_t)longest)
        return kz_fail(KZ_BAD_INPUT, "is too long: the limit is %d bytes", longest);
    *field = kz_text_field(field->name, text);
    if (is_object)
        return respell_object(s, field);
    if (kz_is_among(field->name, "started_at accepted_at committed_at")) {
        kz_word *date = field->name[0] == 's'   ? &s->importer->started_at
                        : field->name[0] == 'a' ? &s->importer->accepted_at
                                                : &s->committed_at;
        field->text = date->text;
        return kz_parse_date(text, s->importer->date_orders, date);
    }
    return is_prose ? KZ_OK : check_name(text);
}

/* With nothing else to go by, semicolons mean decimal commas, and other delimiters points. That
 * is not enough to take the other mark for thousands. */
static int likely_marks(const kz_importer *importer, const char *text, int type) {
    int known = importer->decimal_marks;
    if (importer->settings->decimal_marks)
        return importer->settings->decimal_marks;
    if (known == KZ_ANY_MARK && strchr(text, importer->usual_mark == KZ_POINT ? '.' : ','))
        known = importer->usual_mark;
    return kz_decimal_marks(text, type) & known ? known : KZ_ANY_MARK;
}

static kz_status set_value(pending_row *s, kz_field *field, const char *text) {
    field->present = false;
    if (!text || !*text || kz_is_among(field->name, "run_id result_id") ||
        kz_is_foreign_value(field->name, text))
        return KZ_OK;
    if (strcmp(field->name, "committed_at") == 0 && kz_is_missing(text))
        return KZ_OK;
    if (field->type == SQLITE_TEXT)
        return set_text(s, field, text);
    if (kz_is_missing(text))
        return KZ_OK;
    if (field->type == SQLITE_INTEGER && kz_is_among(text, "true false"))
        text = kz_is_among(text, "true") ? "1" : "0";
    return kz_parse_decimal(text, likely_marks(s->importer, text, field->type), field);
}

static kz_field *column(const pending_row *s, const char *name) {
    return kz_find_column(&s->importer->view, name);
}

static void replace(const pending_row *s, const char *name, const char *text) {
    kz_field *field = column(s, name);
    *field = kz_text_field(field->name, text);
}

static void fall_back(const pending_row *s, const char *name, const char *text) {
    if (!column(s, name)->present)
        replace(s, name, text);
}

/* Replaces the text with the choice among whose spellings it is. */
static kz_status choose(kz_field *field, const char *const (*choices)[2], int count,
                        const char *expected) {
    for (int i = 0; i < count; i++)
        if (kz_is_among(field->text, choices[i][1])) {
            field->text = choices[i][0];
            return KZ_OK;
        }
    return kz_fail(KZ_BAD_INPUT, "%s '%.60s' is not %s", field->name, field->text, expected);
}

/* kzoo has not verified what it did not run, and a failure has no time. */
static kz_status settle_time(const pending_row *s) {
    static const char *const statuses[][2] = {{"unverified", "unverified pass passed ok success"},
                                              {"fail", "fail failed error"},
                                              {"crash", "crash crashed"},
                                              {"timeout", "timeout"},
                                              {"skip", "skip skipped"}};
    static const char *const modes[][2] = {{"cold", "cold"}, {"hot", "hot warm"}};
    static const char *const timing[] = {"mode", "median_us", "ci_low_us", "ci_high_us", "samples"};
    kz_field *status = column(s, "status"), *median = column(s, "median_us");
    if (!status->present && !median->present)
        return kz_fail(KZ_BAD_INPUT, "median_us is missing");
    fall_back(s, "status", "unverified");
    KZ_TRY(choose(status, statuses, KZ_COUNT(statuses),
                  "pass, unverified, fail, crash, timeout or skip"));
    if (!median->present || strcmp(status->text, "unverified") != 0) {
        for (int i = 0; i < KZ_COUNT(timing); i++)
            column(s, timing[i])->present = false;
        return KZ_OK;
    }
    if (median->real <= 0)
        return kz_fail(KZ_BAD_INPUT, "median_us is %g, and a time must be above 0", median->real);
    fall_back(s, "mode", "cold");
    return choose(column(s, "mode"), modes, KZ_COUNT(modes), "cold or hot");
}

static kz_status keep_ops_apart(kz_importer *importer, const char *op) {
    if (!importer->settings->op || !op || !*op)
        return KZ_OK;
    kz_digest digest = kz_digest_text(0, op);
    if (importer->own_op && importer->own_op != digest)
        return kz_fail(KZ_BAD_INPUT, "--op would merge '%.60s' with the op of the rows above", op);
    importer->own_op = digest;
    return KZ_OK;
}

static kz_status read_values(pending_row *s, const kz_members *row) {
    kz_importer *importer = s->importer;
    KZ_TRY(keep_ops_apart(importer, kz_member_text(row, "op")));
    for (int i = 0; i < importer->view.count; i++) {
        kz_field *field = &importer->view.fields[i];
        const char *setting = kz_setting_for(importer, field->name);
        if (s->former && strcmp(field->name, "device") == 0)
            setting = NULL;
        kz_status status =
            set_value(s, field, setting ? setting : kz_member_text(row, field->name));
        if (status != KZ_OK)
            return kz_fail(status, "%s %s", field->name, kz_message());
    }
    if (importer->is_undated)
        fall_back(s, "started_at", importer->modified.text);
    for (int i = 0; i + 1 < KZ_COUNT(kz_required_columns); i++)
        if (!column(s, kz_required_columns[i])->present)
            return kz_fail(KZ_BAD_INPUT, "%s is missing", kz_required_columns[i]);
    fall_back(s, "label", "default");
    fall_back(s, "command", "import");
    fall_back(s, "params", "{}");
    fall_back(s, "knobs", "{}");
    return settle_time(s);
}

/* Fills a table's columns from the view's of the same names. */
static void fill_from_view(const pending_row *s, kz_columns *table) {
    for (int i = 0; i < table->count; i++) {
        const kz_field *field = column(s, table->fields[i].name);
        table->fields[i] = field ? *field : kz_text_field(table->names[i].text, NULL);
    }
}

static kz_digest digest_columns(const pending_row *s, const char *names) {
    kz_digest digest = 0;
    for (size_t span; *names; names += span + strspn(names + span, ", ")) {
        span = strcspn(names, ",");
        const kz_field *field = column(s, kz_format("%.*s", (int)span, names).text);
        kz_word number = kz_format("%.12g", field->real);
        const char *text = field->type == SQLITE_TEXT ? field->text : number.text;
        bool is_known = field->present && text != s->importer->modified.text;
        digest = kz_digest_text(digest, is_known ? text : NULL);
    }
    return digest;
}

static kz_status find_run(const pending_row *s, int64_t *id) {
    kz_importer *importer = s->importer;
    kz_word uuid = kz_digest_uuid(digest_columns(s, KZ_RUN_IDENTITY));
    kz_field name = kz_text_field("uuid", uuid.text);
    KZ_TRY(kz_query_integer(importer->db, "SELECT id FROM run WHERE uuid = ?1", &name, 1, id));
    if (*id)
        return KZ_OK;
    fill_from_view(s, &importer->run);
    *kz_find_column(&importer->run, "uuid") = name;
    *kz_find_column(&importer->run, "finished_at") =
        kz_text_field("finished_at", column(s, "started_at")->text);
    return kz_insert(importer->db, "run", importer->run.fields, importer->run.count, id);
}

/* Runs keep the ids that they had, so those follow from the former names. */
static kz_status store_former_name(const pending_row *s, int64_t result) {
    const kz_former_name *former = s->former;
    replace(s, "op", former->op);
    replace(s, "variant", former->variant);
    replace(s, "params", former->params);
    if (former->device) {
        replace(s, "device", former->device);
        replace(s, "device_uuid", former->device_uuid);
    }
    if (s->importer->is_undated) /* a sum, which the order of the rows does not change */
        s->importer->content += digest_columns(s, "op, variant, params, mode, median_us");
    if (s->importer->settings->op) /* which asks for a new name */
        return KZ_OK;
    return kz_store_former_name(s->importer->db, result,
                                kz_digest_uuid(digest_columns(s, KZ_RUN_IDENTITY)).text, former);
}

/* What a file says of its commit is not true of another that --commit puts in its place. */
static kz_status find_revision(const pending_row *s, const kz_members *row, kz_field *reference) {
    const kz_field fields[] = {*column(s, "commit_id"), *column(s, "repository"),
                               *column(s, "committed_at"), *column(s, "commit_subject"),
                               *column(s, "commit_depth")};
    const char *own = kz_member_text(row, "commit_id");
    bool says_more = false;
    for (int i = 1; i < KZ_COUNT(fields); i++)
        says_more |= fields[i].present;
    if (!says_more || (own && *own && strcmp(own, fields[0].text) != 0))
        return KZ_OK;
    return kz_store_revision(s->importer->db, fields, reference);
}

static kz_status store_values(const pending_row *s, const kz_members *row, const char *times_us) {
    kz_importer *importer = s->importer;
    kz_columns *result = &importer->result;
    int64_t run = 0, point, id;
    KZ_TRY(find_run(s, &run));
    KZ_TRY(kz_store_point(importer->db, column(s, "op")->text, column(s, "params")->text, &point));
    fill_from_view(s, result);
    *kz_find_column(result, "run") = kz_integer_field("run", true, run);
    *kz_find_column(result, "point") = kz_integer_field("point", true, point);
    KZ_TRY(find_revision(s, row, kz_find_column(result, "revision")));
    KZ_TRY(kz_insert(importer->db, "result", result->fields, result->count, &id));
    if (s->former)
        KZ_TRY(store_former_name(s, id));
    return kz_store_samples(importer->db, id, times_us);
}

static kz_status import_result(kz_importer *importer, const kz_members *row, const char *times_us,
                               const kz_former_name *former) {
    pending_row s = {importer, former};
    kz_status status = read_values(&s, row);
    if (status == KZ_OK)
        status = store_values(&s, row, times_us);
    for (int i = 0; i < s.object_count; i++)
        sqlite3_free(s.objects[i]);
    return status;
}

kz_status kz_import_row(kz_importer *importer, const kz_members *row) {
    kz_members known = {0};
    kz_status status = KZ_OK;
    for (int i = 0; i < importer->view.count && status == KZ_OK; i++) {
        const kz_json_member *member = kz_find_member(row, importer->view.names[i].text);
        if (member)
            status = kz_add_whole_member(&known, member);
    }
    if (status == KZ_OK)
        status = import_result(importer, &known, NULL, NULL);
    kz_free_members(&known);
    return status;
}

kz_status kz_import_pairs(kz_importer *importer, const char *const (*pairs)[2], int count,
                          const char *times_us, const kz_former_name *former) {
    kz_json_member cells[KZ_MAX_COLUMNS];
    for (int i = 0; i < count; i++)
        cells[i] = (kz_json_member){KZ_JSON_TEXT, (char *)pairs[i][0], pairs[i][1]};
    return import_result(importer, &(kz_members){cells, count}, times_us, former);
}

#include "store/winners.h"

#include "store/members.h"
#include "store/record.h"
#include "store/references.h"

#include <kzoo/tuned.h>

#include <math.h>

/* False unless the object gives each of the variant's knobs a value that it allows. */
static bool read_knobs(const kz_variant *variant, const char *json, int64_t *knobs) {
    kz_members members = {0};
    bool fits = kz_read_members(json, &members) == KZ_OK;
    for (int k = 0; k < kz_knob_count(variant) && fits; k++) {
        const char *text = kz_member_text(&members, variant->knobs[k].name);
        char *end = NULL;
        knobs[k] = text ? strtoll(text, &end, 10) : 0;
        fits = text && end != text && !*end && kz_knob_allows(&variant->knobs[k], knobs[k]);
    }
    kz_free_members(&members);
    return fits;
}

static kz_field time_field(const char *name, double us) {
    return kz_real_field(name, us > 0, fmax(round(us * 1000), 1) / 1000);
}

static kz_status store_case(const kz_database *db, const kz_case *c, int64_t *point) {
    char params[2 * KZ_CASE_TEXT_SIZE];
    kz_case_json(c, params, sizeof params);
    return kz_store_point(db, c->op->name, params, point);
}

/* ---- Attempts ---- */

#define OF_VARIANT " device = ?3 AND variant = ?4 AND source_hash = ?5"
#define ON_OP " point IN (SELECT id FROM point WHERE op = ?1)"
#define ON_CASE " point IN (SELECT id FROM point WHERE op = ?1 AND params = ?2)"
#define IS_WRONG " status IN ('fail', 'crash')"

enum { SUBJECT_FIELDS = 6 };

/* The statement has the subject as ?1 to ?6, and then up to four more fields. */
static kz_status query_subject(const kz_database *db, const char *sql, const kz_subject *s,
                               const kz_field *more, int count, kz_row_visitor visit,
                               void *closure) {
    char params[2 * KZ_CASE_TEXT_SIZE];
    kz_case_json(s->c, params, sizeof params);
    kz_field fields[SUBJECT_FIELDS + 4] = {kz_text_value(s->c->op->name),
                                           kz_text_value(params),
                                           kz_text_value(s->device),
                                           kz_text_value(s->registered->variant->name),
                                           kz_text_value(s->registered->source_hash),
                                           kz_text_value(s->mode)};
    for (int i = 0; i < count; i++)
        fields[SUBJECT_FIELDS + i] = more[i];
    return kz_query_rows(db, sql, fields, SUBJECT_FIELDS + count, visit, closure);
}

typedef struct {
    const kz_variant *variant;
    kz_attempts *attempts;
} attempt_reader;

static kz_status take_attempt(void *closure, sqlite3_stmt *row) {
    const attempt_reader *reader = closure;
    kz_attempt attempt = {.verdict = KZ_SKIP, .quickest_us = sqlite3_column_double(row, 2)};
    for (kz_verdict verdict = KZ_PASS; verdict < KZ_VERDICTS; verdict++)
        if (strcmp(kz_verdict_name(verdict), kz_column_text(row, 1)) == 0)
            attempt.verdict = verdict;
    bool counts =
        read_knobs(reader->variant, kz_column_text(row, 0), attempt.knobs) &&
        (sqlite3_column_int(row, 3) || kz_is_out_everywhere(reader->variant, attempt.knobs));
    return counts ? kz_note_attempt(reader->attempts, &attempt) : KZ_OK;
}

/* A skip is quick to repeat, and its cause, such as a lack of memory, may have passed. Wrong
 * settings come last, so that no pass replaces them. */
static kz_status read_attempts(void *db, const kz_subject *subject, kz_attempts *attempts) {
    return query_subject(db,
                         "SELECT knobs, status, quickest_us," ON_CASE " FROM attempt"
                         " WHERE" ON_OP " AND" OF_VARIANT " AND status != 'skip'"
                         " AND (" IS_WRONG " OR" ON_CASE " AND mode = ?6)"
                         " ORDER BY" IS_WRONG ", id",
                         subject, NULL, 0, take_attempt,
                         &(attempt_reader){subject->registered->variant, attempts});
}

/* The latest winner counts, so a new one must be later than the last, whatever clock that had. */
#define JUST_AFTER " coalesce(strftime('%Y-%m-%dT%H:%M:%fZ', latest, '+0.001 seconds'), '')"

/* By later rows with no time, which a merge carries to the databases that have the winners. */
static kz_status withdraw(const kz_database *db, const kz_subject *s, const kz_attempt *wrong,
                          const char *knobs) {
    static const char sql[] =
        "INSERT INTO winner (winner_id, tuned_at, device, point, variant, source_hash, mode, knobs,"
        " default_variant, default_hash, default_us, beats_default, tried, failed)"
        " SELECT substr(?7, 1, 24) || lower(hex(randomblob(6))), max(?8," JUST_AFTER "),"
        " device, point, variant, source_hash, mode, knobs, default_variant, default_hash,"
        " default_us, 0, tried, failed + 1"
        " FROM (SELECT max(tuned_at) AS latest, * FROM winner"
        " WHERE" ON_OP " AND" OF_VARIANT " AND (?10 OR" ON_CASE ") GROUP BY point)"
        " WHERE median_us IS NOT NULL AND NOT EXISTS"
        " (SELECT key, value FROM json_each(?9) EXCEPT SELECT key, value FROM json_each(knobs))";
    kz_word id = kz_new_id(), now = kz_now_in_utc();
    int64_t everywhere = kz_is_out_everywhere(s->registered->variant, wrong->knobs);
    return query_subject(db, sql, s,
                         KZ_FIELDS(kz_text_value(id.text), kz_text_value(now.text),
                                   kz_text_value(knobs), kz_integer_value(everywhere)),
                         NULL, NULL);
}

typedef struct {
    const kz_subject *subject;
    const kz_attempt *attempt;
    const char *detail;
} attempt_insertion;

static kz_status insert_attempt(const kz_database *db, void *closure) {
    const attempt_insertion *added = closure;
    const kz_subject *s = added->subject;
    const kz_attempt *a = added->attempt;
    bool dropped = a->verdict == KZ_SKIP && a->quickest_us > 0;
    char knobs[KZ_CASE_TEXT_SIZE];
    int64_t point;
    kz_setting_json(s->registered->variant, a->knobs, knobs, sizeof knobs);
    KZ_TRY(store_case(db, s->c, &point));
    const kz_field fields[] = {
        kz_text_field("device", s->device),
        kz_integer_field("point", true, point),
        kz_text_field("variant", s->registered->variant->name),
        kz_text_field("source_hash", s->registered->source_hash),
        kz_text_field("mode", s->mode),
        kz_text_field("knobs", knobs),
        kz_text_field("status", dropped ? "dropped" : kz_verdict_name(a->verdict)),
        kz_text_field("detail", added->detail),
        time_field("quickest_us", a->quickest_us)};
    KZ_TRY(kz_insert(db, "attempt", fields, KZ_COUNT(fields), NULL));
    return kz_is_wrong(a->verdict) ? withdraw(db, s, a, knobs) : KZ_OK;
}

static kz_status add_attempt(void *db, const kz_subject *subject, const kz_attempt *attempt,
                             const char *detail) {
    return kz_transact(db, insert_attempt, &(attempt_insertion){subject, attempt, detail});
}

static kz_status start_afresh(void *db, const kz_subject *subject) {
    KZ_TRY(query_subject(
        db, "UPDATE winner SET search = NULL WHERE" ON_CASE " AND" OF_VARIANT " AND mode = ?6",
        subject, NULL, 0, NULL, NULL));
    return query_subject(
        db, "DELETE FROM attempt WHERE" ON_CASE " AND" OF_VARIANT " AND (mode = ?6 OR" IS_WRONG ")",
        subject, NULL, 0, NULL, NULL);
}

/* ---- Winners ---- */

enum {
    TUNED_AT,
    OP,
    PARAMS,
    VARIANT,
    SOURCE_HASH,
    MODE,
    KNOBS,
    MEDIAN,
    UNTUNED,
    DEFAULT_VARIANT,
    DEFAULT_HASH,
    DEFAULT_TIME,
    BEATS_DEFAULT,
    TRIED,
    FAILED,
    SEARCH
};

static const char winners_of_device[] =
    "SELECT tuned_at, op, params, variant, source_hash, mode, knobs, median_us, untuned_us,"
    " default_variant, default_hash, default_us, beats_default, tried, failed, search"
    " FROM winners WHERE device = ?1 ORDER BY op, params, tuned_at DESC, variant";

/* False if the op no longer has such a case. An axis that it has gained takes its default. */
static bool read_case(const kz_op *op, const char *params, kz_value_list *list, kz_case *c) {
    kz_members members = {0};
    bool fits = kz_default_case(op, 1, c) == KZ_OK && kz_read_members(params, &members) == KZ_OK;
    for (int i = 0; i < members.count && fits; i++) {
        const kz_json_member *member = &members.at[i];
        int axis = kz_axis_index(op, member->key);
        if (axis < 0) {
            fits = member->text && strcmp(member->key, "input_hash") == 0;
            c->input_hash = fits ? strtoull(member->text, NULL, 16) : 0;
        } else if (!member->text) {
            c->moot |= 1U << axis;
        } else {
            fits = kz_parse_values(kz_axis_at(op, axis), member->text, list) == KZ_OK;
            c->values[axis] = fits ? list->values[0] : 0;
        }
    }
    kz_free_members(&members);
    return fits;
}

static const kz_registered *find_variant(const kz_registry *registry, const char *op,
                                         const char *name) {
    for (int i = 0; i < registry->variant_count; i++) {
        const kz_variant *variant = registry->variants[i].variant;
        if (strcmp(variant->op, op) == 0 && strcmp(variant->name, name) == 0)
            return &registry->variants[i];
    }
    return NULL;
}

static bool has_hash(const kz_registered *registered, const char *hash) {
    return registered && registered->source_hash && strcmp(registered->source_hash, hash) == 0;
}

typedef struct {
    const kz_registry *registry;
    const char *device;
    kz_winners *winners;
    kz_value_list scratch;
} winner_reader;

static kz_status take_winner(void *closure, sqlite3_stmt *row) {
    winner_reader *r = closure;
    const char *name = kz_column_text(row, OP);
    const kz_op *op = kz_find_op(r->registry, name);
    kz_winner w = {kz_format("%s", r->device), kz_format("%s", kz_column_text(row, MODE)),
                   kz_format("%s", kz_column_text(row, TUNED_AT)),
                   .registered = find_variant(r->registry, name, kz_column_text(row, VARIANT))};
    if (!op || !w.registered || !read_case(op, kz_column_text(row, PARAMS), &r->scratch, &w.c))
        return KZ_OK;
    w.lapsed = !has_hash(w.registered, kz_column_text(row, SOURCE_HASH)) ||
               !read_knobs(w.registered->variant, kz_column_text(row, KNOBS), w.knobs);
    if (w.lapsed)
        return KZ_ADD(r->winners, w);
    const kz_registered *usual =
        find_variant(r->registry, name, kz_column_text(row, DEFAULT_VARIANT));
    w.default_variant = has_hash(usual, kz_column_text(row, DEFAULT_HASH)) ? usual : NULL;
    w.median_us = sqlite3_column_double(row, MEDIAN);
    w.untuned_us = sqlite3_column_double(row, UNTUNED);
    w.default_us = sqlite3_column_double(row, DEFAULT_TIME);
    w.beats_default = sqlite3_column_int(row, BEATS_DEFAULT);
    w.tried = sqlite3_column_int(row, TRIED);
    w.failed = sqlite3_column_int(row, FAILED);
    w.search = kz_format("%s", kz_column_text(row, SEARCH));
    return KZ_ADD(r->winners, w);
}

static kz_status read_winners(void *db, const kz_registry *registry, const char *device,
                              kz_winners *winners) {
    return kz_query_rows(db, winners_of_device, KZ_FIELDS(kz_text_value(device)), take_winner,
                         &(winner_reader){registry, device, winners});
}

static kz_status insert_winner(const kz_database *db, const kz_winner *w) {
    const kz_registered *usual = w->default_variant;
    char knobs[KZ_CASE_TEXT_SIZE];
    int64_t point;
    kz_word id = kz_new_id();
    kz_setting_json(w->registered->variant, w->knobs, knobs, sizeof knobs);
    KZ_TRY(store_case(db, &w->c, &point));
    const kz_field fields[] = {kz_text_field("winner_id", id.text),
                               kz_text_field("tuned_at", w->tuned_at.text),
                               kz_text_field("device", w->device.text),
                               kz_integer_field("point", true, point),
                               kz_text_field("variant", w->registered->variant->name),
                               kz_text_field("source_hash", w->registered->source_hash),
                               kz_text_field("mode", w->mode.text),
                               kz_text_field("knobs", knobs),
                               time_field("median_us", w->median_us),
                               time_field("untuned_us", w->untuned_us),
                               kz_text_field("default_variant", usual->variant->name),
                               kz_text_field("default_hash", usual->source_hash),
                               time_field("default_us", w->default_us),
                               kz_integer_field("beats_default", true, w->beats_default),
                               kz_integer_field("tried", true, w->tried),
                               kz_integer_field("failed", true, w->failed),
                               kz_text_field("search", w->search.text)};
    return kz_insert(db, "winner", fields, KZ_COUNT(fields), NULL);
}

static kz_status take_word(void *word, sqlite3_stmt *row) {
    *(kz_word *)word = kz_format("%s", kz_column_text(row, 0));
    return KZ_OK;
}

static kz_status insert_winners(const kz_database *db, void *closure) {
    const kz_winners *winners = closure;
    static const char later[] =
        "SELECT max(?3," JUST_AFTER ") FROM"
        " (SELECT max(tuned_at) AS latest FROM winner WHERE device = ?1 AND point = ?2)";
    const kz_winner *first = winners->items;
    kz_word clock = kz_now_in_utc(), now;
    int64_t point;
    KZ_TRY(store_case(db, &first->c, &point));
    KZ_TRY(kz_query_rows(db, later,
                         KZ_FIELDS(kz_text_value(first->device.text), kz_integer_value(point),
                                   kz_text_value(clock.text)),
                         take_word, &now));
    for (int i = 0; i < winners->count; i++) {
        winners->items[i].tuned_at = now;
        KZ_TRY(insert_winner(db, &winners->items[i]));
    }
    return KZ_OK;
}

static kz_status add_winners(void *db, kz_winner *winners, int count) {
    return kz_transact(db, insert_winners, &(kz_winners){winners, count});
}

kz_tuning_store kz_tuning_store_in(kz_database *db) {
    return (kz_tuning_store){read_attempts, add_attempt, start_afresh,
                             read_winners,  add_winners, db};
}

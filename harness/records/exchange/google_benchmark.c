/* Google Benchmark's JSON: an entry for each repetition of a benchmark, then one for each of their
 * aggregates. Together they become one result, whose samples are the repetitions' real times. */
#include "exchange/dates.h"
#include "exchange/google_names.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"
#include "model/statistics.h"
#include "support/arrays.h"
#include "support/command.h"

#include <stdlib.h>
#include <string.h>

/* The entries are grouped by SQL, since they need not be next to each other. A name that was
 * registered twice has two families. A place is an offset from the array of entries. */
static const char make_tables[] =
    "CREATE TEMP TABLE IF NOT EXISTS entry"
    " (name, family, place, aggregate, time_us, repetitions, problem);"
    "CREATE TEMP TABLE IF NOT EXISTS claim (series, name, is_whole, PRIMARY KEY (series, name))"
    " WITHOUT ROWID;"
    "CREATE INDEX IF NOT EXISTS temp.entry_by_name ON entry (name, family)";
static const char benchmarks[] =
    "SELECT name, family, min(place), max(problem), max(repetitions),"
    " max(CASE aggregate WHEN 'median' THEN time_us END),"
    " max(CASE aggregate WHEN 'mean' THEN time_us END), sum(aggregate IS NULL),"
    " dense_rank() OVER (PARTITION BY name ORDER BY family), count(*) OVER (PARTITION BY name)"
    " FROM entry GROUP BY name, family ORDER BY 3";
enum { NAME, FAMILY, PLACE, PROBLEM, REPETITIONS, MEDIAN, MEAN, ENTRIES, OCCURRENCE, OCCURRENCES };

typedef struct {
    kz_importer *importer;
    const char *entries;
    bool is_storing; /* a first pass only checks, so that a late fault is found soon */
    kz_members context;
    KZ_LIST(double) times; /* of one benchmark's repetitions */
} reader;

static const char *first_of(const kz_members *members, const char *const *keys) {
    const char *text = NULL;
    for (; *keys && !(text && *text); keys++)
        text = kz_member_text(members, *keys);
    return text && *text ? text : NULL;
}

static bool is_set(const kz_members *entry, const char *key) {
    const char *text = kz_member_text(entry, key);
    return text && strcmp(text, "1") == 0;
}

static kz_status read_time(const kz_members *entry, kz_field *time) {
    static const struct {
        const char *name;
        double microseconds;
    } units[] = {{"ns", 1e-3}, {"us", 1}, {"ms", 1e3}, {"s", 1e6}};
    const kz_json_member *real = kz_find_member(entry, "real_time");
    const char *unit = kz_member_text(entry, "time_unit");
    if (!real)
        return kz_fail(KZ_BAD_INPUT, "an entry lacks its real_time");
    if (!real->text)
        return KZ_OK;
    if (kz_parse_decimal(real->text, KZ_POINT, time) != KZ_OK || time->real < 0)
        return kz_fail(KZ_BAD_INPUT, "real_time '%.60s' is not a time", real->text);
    for (int i = 0; i < KZ_COUNT(units); i++)
        if (strcmp(unit ? unit : "ns", units[i].name) == 0) {
            time->real *= units[i].microseconds;
            return KZ_OK;
        }
    return kz_fail(KZ_BAD_INPUT, "time_unit '%.60s' is not ns, us, ms or s", unit);
}

/* Before version 1.5, only the end of its name marked an aggregate. */
static const char *cut_aggregate(char *name) {
    static const char *const aggregates[] = {"mean", "median", "stddev", "BigO", "RMS"};
    char *last = strrchr(name, '_');
    for (int i = 0; last && i < KZ_COUNT(aggregates); i++)
        if (strcmp(last + 1, aggregates[i]) == 0) {
            *last = '\0';
            return aggregates[i];
        }
    return NULL;
}

static kz_status insert_entry(const reader *r, const kz_members *entry, char *name) {
    const char *aggregate = kz_member_text(entry, "aggregate_name"), *problem = NULL;
    const char *type = kz_member_text(entry, "run_type"),
               *family = kz_member_text(entry, "family_index");
    if (!kz_find_member(entry, "run_name") && !(type && strcmp(type, "iteration") == 0))
        aggregate = cut_aggregate(name);
    if (aggregate && strcmp(aggregate, "median") != 0 && strcmp(aggregate, "mean") != 0)
        return KZ_OK;
    kz_field time = {.type = SQLITE_FLOAT};
    if (is_set(entry, "error_occurred") || is_set(entry, "skipped")) {
        problem = first_of(entry, KZ_WORDS("error_message", "skip_message"));
        problem = problem ? problem : "Google Benchmark gave no reason";
    } else {
        KZ_TRY(read_time(entry, &time));
    }
    if (!r->is_storing)
        return KZ_OK;
    /* Twelve figures, so that the change of unit leaves no tail of nines. */
    double time_us = strtod(kz_format("%.12g", time.real).text, NULL);
    const kz_field fields[] = {
        kz_text_field("name", name),
        kz_integer_field("family", true, family ? strtoll(family, NULL, 10) : 0),
        kz_integer_field("place", true, r->importer->place - r->entries),
        kz_text_field("aggregate", aggregate),
        kz_real_field("time_us", time_us > 0, time_us),
        kz_text_field("repetitions", kz_member_text(entry, "repetitions")),
        kz_text_field("problem", problem)};
    return kz_insert(r->importer->db, "entry", fields, KZ_COUNT(fields), NULL);
}

static kz_status keep_entry(void *closure, const kz_members *entry) {
    const char *name = first_of(entry, KZ_WORDS("run_name", "name"));
    if (!name)
        return kz_fail(KZ_BAD_INPUT, "an entry lacks its name");
    if (strlen(name) > KZ_LONGEST_GOOGLE_NAME)
        return kz_fail(KZ_BAD_INPUT, "the name is too long: the limit is %d bytes",
                       KZ_LONGEST_GOOGLE_NAME);
    char *copy = strdup(name);
    kz_status status = copy ? insert_entry(closure, entry, copy) : kz_out_of_memory();
    free(copy);
    return status;
}

typedef struct {
    kz_word median, low, high, samples;
    char *times_us;
    const char *detail;
} timing;

static kz_status keep_time(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    return KZ_ADD(&r->times, sqlite3_column_double(row, 0));
}

static void summarise(double *times, int count, timing *t) {
    if (count <= KZ_MAX_SAMPLES) {
        sqlite3_str *json = sqlite3_str_new(NULL);
        for (int i = 0; i < count; i++)
            sqlite3_str_appendf(json, "%s%s%s", i ? "," : "[", kz_exact_text(times[i]).text,
                                i + 1 < count ? "" : "]");
        t->times_us = sqlite3_str_finish(json);
    }
    qsort(times, (size_t)count, sizeof *times, kz_ascending);
    t->samples = kz_format("%d", count);
    t->median = kz_format("%.12g", times[(count - 1) / 2] / 2 + times[count / 2] / 2);
    if (count < KZ_MIN_SAMPLES || count > KZ_MAX_SAMPLES)
        return;
    t->low = kz_exact_text(times[kz_droppable(count)]);
    t->high = kz_exact_text(times[count - 1 - kz_droppable(count)]);
}

static kz_status find_timing(reader *r, sqlite3_stmt *row, timing *t) {
    const kz_field key[] = {kz_column_field(row, NAME), kz_column_field(row, FAMILY)};
    kz_field problem = kz_column_field(row, PROBLEM);
    kz_field median = kz_column_field(row, MEDIAN), mean = kz_column_field(row, MEAN);
    r->times.count = 0;
    KZ_TRY(kz_query_rows(r->importer->db,
                         "SELECT time_us FROM entry WHERE name = ?1 AND family = ?2"
                         " AND aggregate IS NULL AND time_us NOT NULL ORDER BY rowid",
                         key, 2, keep_time, r));
    if (problem.present) {
        t->detail = problem.text;
    } else if (r->times.count > 0) {
        summarise(r->times.items, r->times.count, t);
    } else if (median.present || mean.present) {
        t->median = kz_exact_text(median.present ? median.real : mean.real);
        t->samples = kz_format("%s", kz_column_text(row, REPETITIONS));
        t->detail = median.present ? NULL : "the time is a mean";
    } else {
        t->detail = "Google Benchmark gave no time";
    }
    return KZ_OK;
}

static kz_status import_result(const reader *r, const kz_google_name *name, const char *knobs,
                               const kz_former_name *former, const timing *t) {
    const kz_members *context = &r->context;
    const char *device = kz_setting_for(r->importer, "device");
    device =
        device ? device : first_of(context, KZ_WORDS("device", "gpu", "gpu_name", "host_name"));
    const char *const pairs[][2] = {
        {"started_at", kz_member_text(context, "date")},
        {"host", kz_member_text(context, "host_name")},
        {"commit_id", first_of(context, KZ_WORDS("commit_id", "commit", "git_commit", "git_sha"))},
        {"device", device ? device : "unknown"},
        {"command", "import Google Benchmark"},
        {"op", name->op},
        {"variant", name->variant},
        {"params", name->params},
        {"knobs", knobs},
        {"status", t->median.text[0] ? NULL : "skip"},
        {"detail", t->detail},
        {"mode", "hot"},
        {"median_us", t->median.text},
        {"ci_low_us", t->low.text},
        {"ci_high_us", t->high.text},
        {"samples", t->samples.text}};
    return kz_import_pairs(r->importer, pairs, KZ_COUNT(pairs), t->times_us, former);
}

static kz_status split_name(const reader *r, sqlite3_stmt *row, kz_google_name *name) {
    int64_t stated = sqlite3_column_int64(row, REPETITIONS);
    r->importer->place = r->entries + sqlite3_column_int64(row, PLACE);
    return kz_split_google_name(kz_column_text(row, NAME),
                                stated ? stated : sqlite3_column_int64(row, ENTRIES),
                                r->importer->settings->op, name);
}

/* The statement's parameters are the series, the benchmark's name, and whether that is whole. */
static kz_status query_claims(const reader *r, const char *sql, sqlite3_stmt *row,
                              const kz_google_name *name, int64_t *answer) {
    kz_digest digest = kz_digest_text(kz_digest_text(0, name->op), name->variant);
    kz_word series =
        kz_digest_uuid(kz_digest_text(kz_digest_text(digest, name->params), name->timer.text));
    const kz_field fields[] = {kz_text_value(series.text), kz_column_field(row, NAME),
                               kz_integer_value(name->is_whole ? 1 : 0)};
    return kz_query_integer(r->importer->db, sql, fields, 3, answer);
}

static kz_status claim_series(void *r, sqlite3_stmt *row) {
    kz_google_name name;
    KZ_TRY(split_name(r, row, &name));
    kz_status status =
        query_claims(r, "INSERT OR IGNORE INTO claim VALUES (?1, ?2, ?3)", row, &name, NULL);
    sqlite3_free(name.params);
    return status;
}

/* Where several names of a file would share a series, each gets its whole name as a knob, but for
 * the one that has lost no setting: it keeps its history when the others are added. */
static kz_status find_knobs(const reader *r, sqlite3_stmt *row, const kz_google_name *name,
                            kz_members *knobs) {
    int64_t is_shared = false;
    KZ_TRY(query_claims(
        r, "SELECT 1 FROM claim WHERE series = ?1 AND name != ?2 AND is_whole >= ?3 LIMIT 1", row,
        name, &is_shared));
    if (is_shared)
        KZ_TRY(kz_add_member(knobs, KZ_JSON_TEXT, "name", kz_column_text(row, NAME)));
    if (*name->timer.text)
        KZ_TRY(kz_add_member(knobs, KZ_JSON_TEXT, "timer", name->timer.text));
    if (sqlite3_column_int64(row, OCCURRENCE) > 1)
        KZ_TRY(kz_add_member(knobs, KZ_JSON_NUMBER, "occurrence", kz_column_text(row, OCCURRENCE)));
    return KZ_OK;
}

static kz_status import_benchmark(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    kz_google_name name, before;
    kz_members knobs = {0};
    char *json = NULL;
    timing t = {0};
    KZ_TRY(split_name(r, row, &name));
    kz_status status = kz_split_google_name_as_before(kz_column_text(row, NAME), &before);
    if (status == KZ_OK)
        status = find_knobs(r, row, &name, &knobs);
    if (status == KZ_OK)
        status = kz_sorted_object(&knobs, &json);
    if (status == KZ_OK)
        status = find_timing(r, row, &t);
    if (status == KZ_OK)
        status =
            import_result(r, &name, json,
                          &(kz_former_name){before.op, before.variant, before.params,
                                            .was_pooled = sqlite3_column_int(row, OCCURRENCES) > 1},
                          &t);
    sqlite3_free(name.params);
    sqlite3_free(before.params);
    sqlite3_free(json);
    sqlite3_free(t.times_us);
    kz_free_members(&knobs);
    return status;
}

static kz_status read_document(reader *r, const kz_members *document) {
    const kz_database *db = r->importer->db;
    const kz_json_member *entries = kz_find_member(document, "benchmarks");
    r->entries = entries->source.at;
    KZ_TRY(kz_descend(r->importer, kz_find_member(document, "context"), &r->context));
    if (!r->importer->settings->started_at) {
        const char *date = kz_member_text(&r->context, "date");
        kz_word unused;
        if (!date)
            return kz_fail(KZ_BAD_INPUT, "the context lacks its date; give --started-at");
        KZ_TRY(kz_parse_date(date, r->importer->date_orders, &unused));
    }
    KZ_TRY(kz_execute(db, make_tables));
    KZ_TRY(kz_visit_objects(r->importer, entries, keep_entry, r));
    r->is_storing = true;
    KZ_TRY(kz_visit_objects(r->importer, entries, keep_entry, r));
    KZ_TRY(kz_query_rows(db, benchmarks, NULL, 0, claim_series, r));
    KZ_TRY(kz_query_rows(db, benchmarks, NULL, 0, import_benchmark, r));
    return kz_execute(db, "DELETE FROM claim; DELETE FROM entry");
}

kz_status kz_read_google_benchmark(kz_importer *importer, const kz_members *document) {
    reader r = {importer};
    kz_status status = read_document(&r, document);
    kz_free_members(&r.context);
    free(r.times.items);
    return status;
}

/* Google Benchmark's JSON: an entry for each repetition of a benchmark, then one for each of their
 * aggregates. Together they become one result, whose samples are the repetitions' real times. */
#include "exchange/dates.h"
#include "exchange/numbers.h"
#include "exchange/readers.h"
#include "measure/statistics.h"

#include <stdlib.h>
#include <string.h>

/* The entries are grouped by SQL, since they need not be next to each other. */
static const char make_entries[] =
    "CREATE TEMP TABLE IF NOT EXISTS entry (name, line, aggregate, time_us, repetitions, problem)";
static const char make_index[] = "CREATE INDEX IF NOT EXISTS temp.entry_by_name ON entry (name)";
static const char benchmarks[] = "SELECT name, min(line), max(problem), max(repetitions),"
                                 " max(CASE aggregate WHEN 'median' THEN time_us END),"
                                 " max(CASE aggregate WHEN 'mean' THEN time_us END)"
                                 " FROM entry GROUP BY name ORDER BY min(rowid)";
enum { NAME, LINE, PROBLEM, REPETITIONS, MEDIAN, MEAN };

typedef struct {
    kz_importer *importer;
    kz_members context;
    kz_members times; /* of one benchmark's repetitions */
} reader;

static const char *first_of(const kz_members *members, const char *const *keys) {
    const char *text = NULL;
    for (; *keys && !(text && *text); keys++)
        text = kz_member_text(members, *keys);
    return text && *text ? text : NULL;
}

#define FIRST_OF(members, ...) first_of(members, (const char *const[]){__VA_ARGS__, NULL})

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
            /* Twelve figures, so that the change of unit leaves no tail of nines. */
            double value =
                strtod(kz_format("%.12g", time->real * units[i].microseconds).text, NULL);
            *time = kz_real_field("", value > 0, value);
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
    if (!kz_find_member(entry, "run_name"))
        aggregate = cut_aggregate(name);
    if (aggregate && strcmp(aggregate, "median") != 0 && strcmp(aggregate, "mean") != 0)
        return KZ_OK;
    kz_field time = {.type = SQLITE_FLOAT};
    if (is_set(entry, "error_occurred") || is_set(entry, "skipped")) {
        problem = FIRST_OF(entry, "error_message", "skip_message");
        problem = problem ? problem : "Google Benchmark gave no reason";
    } else {
        KZ_TRY(read_time(entry, &time));
    }
    const kz_field fields[] = {kz_text_field("name", name),
                               kz_integer_field("line", true, r->importer->line),
                               kz_text_field("aggregate", aggregate),
                               kz_real_field("time_us", time.present, time.real),
                               kz_text_field("repetitions", kz_member_text(entry, "repetitions")),
                               kz_text_field("problem", problem)};
    return kz_insert(r->importer->db, "entry", fields, KZ_COUNT(fields), NULL);
}

static kz_status keep_entry(void *closure, const kz_members *entry) {
    const char *name = FIRST_OF(entry, "run_name", "name");
    if (!name)
        return kz_fail(KZ_BAD_INPUT, "an entry lacks its name");
    char *copy = strdup(name);
    kz_status status = copy ? insert_entry(closure, entry, copy) : kz_out_of_memory();
    free(copy);
    return status;
}

/* Ends the part at the next slash that is outside brackets, and gives the rest or NULL. */
static char *split_part(char *at) {
    for (int depth = 0; *at; at++) {
        depth += (*at == '<' || *at == '(') - (depth > 0 && (*at == '>' || *at == ')'));
        if (*at == '/' && depth == 0) {
            *at = '\0';
            return at + 1;
        }
    }
    return NULL;
}

/* How a benchmark was timed is no part of its case. */
static bool is_setting(const char *key) {
    static const char *const settings[] = {"min_time",  "min_warmup_time", "iterations",  "repeats",
                                           "real_time", "manual_time",     "process_time"};
    for (int i = 0; i < KZ_COUNT(settings); i++)
        if (strcmp(key, settings[i]) == 0)
            return true;
    return false;
}

/* In BM_copy/fast/1024/rows:8, `fast` is the variant, and the params are arg0 and rows. */
static kz_status split_name(char *name, sqlite3_str *variant, kz_members *params) {
    for (char *part = split_part(name), *rest; part; part = rest) {
        rest = split_part(part);
        char *colon = strrchr(part, ':'), *value = colon ? colon + 1 : part, *end;
        kz_word number = kz_format("%lld", strtoll(value, &end, 10));
        if (is_setting(kz_format("%.*s", (int)strcspn(part, ":"), part).text))
            continue;
        if (strcmp(number.text, value) != 0) {
            sqlite3_str_appendf(variant, "%s%s", sqlite3_str_length(variant) ? "/" : "", part);
            continue;
        }
        if (colon)
            *colon = '\0';
        bool is_named = colon && *part && !kz_find_member(params, part);
        kz_word position = kz_format("arg%d", params->count);
        KZ_TRY(kz_add_member(params, KZ_JSON_NUMBER, is_named ? part : position.text, number.text));
    }
    return KZ_OK;
}

typedef struct {
    kz_word median, low, high, samples;
    char *times_us;
    const char *detail;
} timing;

static kz_status keep_time(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    return kz_add_member(&r->times, KZ_JSON_NUMBER, "",
                         kz_exact_text(sqlite3_column_double(row, 0)).text);
}

static int ascending(const void *a, const void *b) {
    double left = strtod(((const kz_json_member *)a)->text, NULL);
    double right = strtod(((const kz_json_member *)b)->text, NULL);
    return (left > right) - (left < right);
}

static void summarise(kz_members *times, timing *t) {
    int count = times->count;
    if (count <= KZ_MAX_SAMPLES) {
        sqlite3_str *json = sqlite3_str_new(NULL);
        for (int i = 0; i < count; i++)
            sqlite3_str_appendf(json, "%s%s%s", i ? "," : "[", times->at[i].text,
                                i + 1 < count ? "" : "]");
        t->times_us = sqlite3_str_finish(json);
    }
    qsort(times->at, (size_t)count, sizeof *times->at, ascending);
    t->samples = kz_format("%d", count);
    t->median = kz_format("%.12g", strtod(times->at[(count - 1) / 2].text, NULL) / 2 +
                                       strtod(times->at[count / 2].text, NULL) / 2);
    if (count < KZ_MIN_SAMPLES || count > KZ_MAX_SAMPLES)
        return;
    /* The interval of the ranks says which samples bound it, with none rounded to a float. */
    float ranks[KZ_MAX_SAMPLES];
    for (int i = 0; i < count; i++)
        ranks[i] = (float)i;
    kz_summary summary = kz_summarize(ranks, count);
    t->low = kz_format("%s", times->at[(int)summary.low].text);
    t->high = kz_format("%s", times->at[(int)summary.high].text);
}

static kz_status find_timing(reader *r, sqlite3_stmt *row, timing *t) {
    kz_field name = kz_column_field(row, NAME), problem = kz_column_field(row, PROBLEM);
    kz_field median = kz_column_field(row, MEDIAN), mean = kz_column_field(row, MEAN);
    kz_free_members(&r->times);
    KZ_TRY(kz_query_often(r->importer->db,
                          "SELECT time_us FROM entry WHERE name = ?1 AND aggregate IS NULL"
                          " AND time_us NOT NULL ORDER BY rowid",
                          &name, 1, keep_time, r));
    if (problem.present) {
        t->detail = problem.text;
    } else if (r->times.count > 0) {
        summarise(&r->times, t);
    } else if (median.present || mean.present) {
        t->median = kz_exact_text(median.present ? median.real : mean.real);
        t->samples = kz_format("%s", kz_column_text(row, REPETITIONS));
        t->detail = median.present ? NULL : "the time is a mean";
    } else {
        t->detail = "Google Benchmark gave no time";
    }
    return KZ_OK;
}

static kz_status stage(const reader *r, const char *op, const char *variant, const char *params,
                       const timing *t) {
    const kz_members *context = &r->context;
    const char *device = FIRST_OF(context, "device", "gpu", "gpu_name", "host_name");
    const char *const pairs[][2] = {
        {"started_at", kz_member_text(context, "date")},
        {"host", kz_member_text(context, "host_name")},
        {"commit_id", FIRST_OF(context, "commit_id", "commit", "git_commit", "git_sha")},
        {"device", device ? device : "unknown"},
        {"op", op},
        {"variant", variant ? variant : "default"},
        {"params", params},
        {"status", t->median.text[0] ? NULL : "skip"},
        {"detail", t->detail},
        {"mode", "hot"},
        {"median_us", t->median.text},
        {"ci_low_us", t->low.text},
        {"ci_high_us", t->high.text},
        {"samples", t->samples.text}};
    return kz_stage_pairs(r->importer, pairs, KZ_COUNT(pairs), t->times_us);
}

static kz_status stage_benchmark(void *closure, sqlite3_stmt *row) {
    reader *r = closure;
    r->importer->line = sqlite3_column_int64(row, LINE);
    if (sqlite3_column_bytes(row, NAME) > 4096)
        return kz_fail(KZ_BAD_INPUT, "the name is too long: the limit is 4096 bytes");
    char op[4097] = "", *params = NULL;
    kz_append(op, sizeof op, "%s", kz_column_text(row, NAME));
    sqlite3_str *variant = sqlite3_str_new(NULL);
    kz_members axes = {0};
    timing t = {0};
    kz_status status = split_name(op, variant, &axes);
    if (status == KZ_OK)
        status = kz_sorted_object(&axes, &params);
    if (status == KZ_OK)
        status = find_timing(r, row, &t);
    if (status == KZ_OK)
        status = stage(r, op, sqlite3_str_value(variant), params, &t);
    sqlite3_free(sqlite3_str_finish(variant));
    sqlite3_free(params);
    sqlite3_free(t.times_us);
    kz_free_members(&axes);
    return status;
}

static kz_status read_document(reader *r, const kz_members *document) {
    const kz_database *db = r->importer->db;
    KZ_TRY(
        kz_descend(r->importer, kz_find_member(document, "context"), KZ_JSON_OBJECT, &r->context));
    if (!r->importer->settings->started_at) {
        const char *date = kz_member_text(&r->context, "date");
        kz_word unused;
        if (!date)
            return kz_fail(KZ_BAD_INPUT, "the context lacks its date; give --started-at");
        KZ_TRY(kz_parse_date(date, r->importer->date_orders, &unused));
    }
    KZ_TRY(kz_query_rows(db, make_entries, NULL, 0, NULL, NULL));
    KZ_TRY(kz_query_rows(db, make_index, NULL, 0, NULL, NULL));
    KZ_TRY(kz_visit_objects(r->importer, kz_find_member(document, "benchmarks"), keep_entry, r));
    KZ_TRY(kz_query_rows(db, benchmarks, NULL, 0, stage_benchmark, r));
    return kz_query_rows(db, "DELETE FROM entry", NULL, 0, NULL, NULL);
}

kz_status kz_read_google_benchmark(kz_importer *importer, const kz_members *document) {
    reader r = {importer};
    kz_status status = read_document(&r, document);
    kz_free_members(&r.context);
    kz_free_members(&r.times);
    return status;
}

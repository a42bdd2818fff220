/* Reads the results once, in the order in which they lie in the file, and deals them out to their
 * series. Asking for one series at a time would read each page of the file many times. */
#include "history/causes.h"
#include "history/detect.h"
#include "history/keys.h"
#include "support/arrays.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

enum { OP, PARAMS, VARIANT, KNOBS, MODE, LABEL, DEVICE, CARD, KEY_COLUMNS };
enum { ROLE = KEY_COLUMNS, RESULT, RUN, MEDIAN, LOW, HIGH, VERIFIED, MARKED };

static const char results_sql[] =
    "SELECT op, params, variant, knobs, mode, label, device, device_uuid, role, result.id, run,"
    " median_us, coalesce(ci_low_us, median_us), coalesce(ci_high_us, median_us),"
    " status = 'pass', accepted_at IS NOT NULL"
    " FROM result NOT INDEXED CROSS JOIN run ON run.id = run CROSS JOIN point ON point.id = point"
    " WHERE " KZ_IS_TIMED_SQL " AND (?1 IS NULL OR label = ?1)"
    " AND (?2 OR NOT (" KZ_IS_DIRTY_SQL " OR (?1 IS NULL AND " KZ_IS_COMPARISON_SQL ")))";

static const char runs_sql[] =
    "SELECT id, started_at, commit_id, (julianday(started_at) - 2440587.5) * 86400," KZ_METHOD_SQL
    " FROM run ORDER BY id";

typedef struct {
    int64_t id;
    kz_key texts; /* started_at and commit_id */
    double seconds;
    int method;
} run;

typedef struct {
    kz_key key;
    char role[16];
    kz_observation *observations;
    int count;
} collected;

typedef struct {
    const kz_database *db;
    kz_series_visitor visit;
    void *closure;
    run *runs;
    int run_count;
    void *tree;
    kz_key key;
} scan;

static kz_status keep_run(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    KZ_TRY(kz_grow(&s->runs, s->run_count, sizeof *s->runs));
    run *r = &s->runs[s->run_count++];
    *r = (run){sqlite3_column_int64(row, 0), .seconds = sqlite3_column_double(row, 3),
               .method = sqlite3_column_int(row, 4)};
    const char *texts[] = {kz_column_text(row, 1), kz_column_text(row, 2)};
    return kz_set_key(&r->texts, texts, KZ_COUNT(texts));
}

static int by_id(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static kz_status keep_result(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    int64_t id = sqlite3_column_int64(row, RUN);
    const run *r = s->runs ? bsearch(&id, s->runs, (size_t)s->run_count, sizeof *r, by_id) : NULL;
    if (!r) /* it began after the runs were read */
        return KZ_OK;
    const char *texts[KEY_COLUMNS];
    for (int i = 0; i < KEY_COLUMNS; i++)
        texts[i] = kz_column_text(row, i);
    collected *c;
    KZ_TRY(kz_set_key(&s->key, texts, KEY_COLUMNS));
    KZ_TRY(kz_find_or_add(&s->tree, &s->key, sizeof *c, (void **)&c));
    KZ_TRY(kz_grow(&c->observations, c->count, sizeof *c->observations));
    if (!c->role[0])
        strncat(c->role, kz_column_text(row, ROLE), sizeof c->role - 1);
    c->observations[c->count++] = (kz_observation){sqlite3_column_int64(row, RESULT),
                                                   kz_key_text(&r->texts, 0),
                                                   kz_key_text(&r->texts, 1),
                                                   r->seconds,
                                                   sqlite3_column_double(row, MEDIAN),
                                                   sqlite3_column_double(row, LOW),
                                                   sqlite3_column_double(row, HIGH),
                                                   r->method,
                                                   sqlite3_column_int(row, VERIFIED) != 0,
                                                   sqlite3_column_int(row, MARKED) != 0,
                                                   "",
                                                   ""};
    return KZ_OK;
}

static int by_time(const void *a, const void *b) {
    const kz_observation *x = a, *y = b;
    if (x->seconds != y->seconds)
        return x->seconds < y->seconds ? -1 : 1;
    return by_id(&x->result, &y->result);
}

static kz_status analyse(void *closure, void *item) {
    scan *s = closure;
    collected *c = item;
    qsort(c->observations, (size_t)c->count, sizeof *c->observations, by_time);
    kz_series series = {.label = kz_key_text(&c->key, LABEL),
                        .device = kz_key_text(&c->key, DEVICE),
                        .device_uuid = kz_key_text(&c->key, CARD),
                        .op = kz_key_text(&c->key, OP),
                        .variant = kz_key_text(&c->key, VARIANT),
                        .role = c->role,
                        .params = kz_key_text(&c->key, PARAMS),
                        .knobs = kz_key_text(&c->key, KNOBS),
                        .mode = kz_key_text(&c->key, MODE),
                        .observations = c->observations,
                        .count = c->count};
    kz_step *steps;
    kz_status status = kz_find_steps(&series, &steps);
    for (int i = 0; i < series.step_count && status == KZ_OK; i++)
        if (steps[i].standing)
            status = kz_name_cause(s->db, &series, &steps[i]);
    if (status == KZ_OK)
        status = s->visit(s->closure, &series);
    free(steps);
    return status;
}

static void release(void *item) {
    free(((collected *)item)->observations);
    free(item);
}

kz_status kz_scan_history(const kz_database *db, kz_history_filter filter, kz_series_visitor visit,
                          void *closure) {
    scan s = {db, visit, closure};
    const kz_field fields[] = {kz_text_field("", filter.label),
                               kz_integer_field("", true, filter.with_dirty ? 1 : 0)};
    kz_status status = kz_query_rows(db, runs_sql, NULL, 0, keep_run, &s);
    if (status == KZ_OK)
        status = kz_query_rows(db, results_sql, fields, KZ_COUNT(fields), keep_result, &s);
    if (status == KZ_OK)
        status = kz_walk_tree(s.tree, analyse, &s);
    tdestroy(s.tree, release);
    for (int i = 0; i < s.run_count; i++)
        free(s.runs[i].texts.bytes);
    free(s.runs);
    free(s.key.bytes);
    return status;
}

/* Reads the results once, in the order in which they lie in the file, and deals them out to their
 * series. Asking for one series at a time would read each page of the file many times. */
#include "history/detect.h"
#include "store/database.h"

#include <search.h>

enum { OP, PARAMS, VARIANT, KNOBS, MODE, LABEL, DEVICE, CARD, KEY_COLUMNS };
enum { ROLE = KEY_COLUMNS, RESULT, RUN, REVISION, MEDIAN, LOW, HIGH, VERIFIED, ACCEPTED, SOURCE };

static const char results_sql[] =
    "SELECT op, params, variant, knobs, mode, label, device, device_uuid, role, result.id, run,"
    " revision, median_us, coalesce(ci_low_us, median_us), coalesce(ci_high_us, median_us),"
    " status = 'pass', accepted_at IS NOT NULL, source_hash"
    " FROM result NOT INDEXED CROSS JOIN run ON run.id = run CROSS JOIN point ON point.id = point"
    " WHERE " KZ_IS_TIMED_SQL " AND (?1 IS NULL OR label = ?1)"
    " AND (?2 OR ?1 IS NOT NULL OR NOT " KZ_IS_COMPARISON_SQL ")";

/* All the results are held at once, so this is smaller than an observation. */
typedef struct {
    int64_t result;
    const kz_commit_row *run, *commit_row;
    double median_us, low_us, high_us;
    uint32_t source;
    int era; /* 0 for the method that was used last, 1 for the one before, and so on */
    bool verified, accepted;
} timing;

typedef struct {
    kz_key key;
    char role[16];
    KZ_LIST(timing) timings;
    timing left_out; /* the latest of a changed tree, if it has a run */
} raw_series;

typedef struct {
    kz_history *history;
    kz_series_visitor visit;
    void *closure;
    kz_key key;
    int visited;
} scan;

static kz_ranked_commit *commit_of(const timing *t) {
    return t->commit_row->is_known ? t->commit_row->commit : t->run->alone;
}

static int by_time(const void *left, const void *right) {
    const timing *a = left, *b = right;
    if (a->run->seconds != b->run->seconds)
        return a->run->seconds < b->run->seconds ? -1 : 1;
    return (a->result > b->result) - (a->result < b->result);
}

static kz_status keep_result(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    const kz_commit_order *order = &s->history->order;
    const kz_commit_row *run = kz_find_row(&order->runs, sqlite3_column_int64(row, RUN)),
                        *from = run;
    if (sqlite3_column_type(row, REVISION) != SQLITE_NULL)
        from = kz_find_row(&order->revisions, sqlite3_column_int64(row, REVISION));
    if (!run || !from) /* it was added after they were read */
        return KZ_OK;
    const char *texts[KEY_COLUMNS];
    for (int i = 0; i < KEY_COLUMNS; i++)
        texts[i] = kz_column_text(row, i);
    raw_series *c;
    KZ_TRY(kz_set_key(&s->key, texts, KEY_COLUMNS));
    KZ_TRY(kz_find_or_add(&s->history->series, &s->key, sizeof *c, (void **)&c));
    if (!c->role[0])
        strncat(c->role, kz_column_text(row, ROLE), sizeof c->role - 1);
    const char *source = kz_column_text(row, SOURCE);
    timing t = {sqlite3_column_int64(row, RESULT),
                run,
                from,
                sqlite3_column_double(row, MEDIAN),
                sqlite3_column_double(row, LOW),
                sqlite3_column_double(row, HIGH),
                *source ? (uint32_t)KZ_HASH(source) : 0,
                .verified = sqlite3_column_int(row, VERIFIED),
                .accepted = sqlite3_column_int(row, ACCEPTED)};
    kz_note_timing(commit_of(&t), run);
    if (!from->is_dirty || s->history->with_dirty)
        return KZ_ADD(&c->timings, t);
    if (!c->left_out.run || by_time(&c->left_out, &t) < 0)
        c->left_out = t;
    return KZ_OK;
}

static void number_eras(timing *t, int count) {
    int same = 1;
    while (same < count && t[same].run->method == t->run->method)
        same++;
    if (same == count)
        return;
    qsort(t, (size_t)count, sizeof *t, by_time);
    for (int i = count - 1, eras = 0; i >= 0; i--) {
        int next = i + 1;
        while (next < count && t[next].run->method != t[i].run->method)
            next++;
        t[i].era = next < count ? t[next].era : eras++;
    }
}

/* Only times of one method compare, so an old commit under a new timer must not part two others. */
static int by_commit(const void *left, const void *right) {
    const timing *a = left, *b = right;
    if (a->era != b->era)
        return b->era - a->era;
    int order = commit_of(a)->rank - commit_of(b)->rank;
    return order ? order : by_time(a, b);
}

static kz_observation observation_of(const timing *t) {
    const kz_commit_row *from = t->commit_row;
    return (kz_observation){.result = t->result,
                            .started_at = t->run->started_at,
                            .commit_id = from->commit_id,
                            .seconds = t->run->seconds,
                            .median_us = t->median_us,
                            .low_us = t->low_us,
                            .high_us = t->high_us,
                            .method = t->run->method,
                            .verified = t->verified,
                            .accepted = t->accepted,
                            .repository =
                                from->repository[0] ? from->repository : commit_of(t)->repository,
                            .commit_subject = commit_of(t)->subject,
                            .rank = commit_of(t)->rank,
                            .source = t->source,
                            .environment = t->run->environment};
}

static kz_status mention_unjudged(const scan *s, const raw_series *c, kz_series series) {
    if (!s->history->visit_unjudged || !c->left_out.run)
        return KZ_OK;
    for (int i = 0; i < c->timings.count; i++)
        if (by_time(&c->timings.items[i], &c->left_out) > 0)
            return KZ_OK;
    kz_observation latest = observation_of(&c->left_out);
    series.observations = &latest;
    series.count = 1;
    return s->history->visit_unjudged(s->closure, &series);
}

static kz_status analyse(void *closure, void *item) {
    scan *s = closure;
    raw_series *c = item;
    const kz_key *key = &c->key;
    kz_series series = {kz_key_text(key, OP),
                        kz_key_text(key, VARIANT),
                        kz_key_text(key, PARAMS),
                        kz_key_text(key, KNOBS),
                        .label = kz_key_text(key, LABEL),
                        .device = kz_key_text(key, DEVICE),
                        .device_uuid = kz_key_text(key, CARD),
                        .role = c->role,
                        .mode = kz_key_text(key, MODE),
                        .count = c->timings.count,
                        .number = s->visited++};
    KZ_TRY(mention_unjudged(s, c, series));
    if (c->timings.count == 0)
        return KZ_OK;
    kz_observation *observations = malloc((size_t)c->timings.count * sizeof *observations);
    if (!observations)
        return kz_out_of_memory();
    number_eras(c->timings.items, c->timings.count);
    KZ_SORT(&c->timings, by_commit);
    for (int i = 0; i < c->timings.count; i++)
        observations[i] = observation_of(&c->timings.items[i]);
    series.observations = observations;
    kz_steps steps;
    kz_status status = kz_find_steps(&series, &steps);
    for (int i = 0; i < series.step_count && status == KZ_OK; i++)
        if (steps.items[i].persists)
            status = kz_name_cause(s->history->db, &series, &steps.items[i]);
    if (status == KZ_OK)
        status = s->visit(s->closure, &series);
    free(steps.items);
    free(observations);
    return status;
}

kz_status kz_scan_history(kz_history *h, kz_series_visitor visit, void *closure) {
    scan s = {h, visit, closure};
    KZ_TRY(kz_read_commits(&h->order, h->db));
    kz_status status =
        kz_query_rows(h->db, results_sql,
                      KZ_FIELDS(kz_text_value(h->label), kz_integer_value(h->with_dirty ? 1 : 0)),
                      keep_result, &s);
    free(s.key.bytes);
    KZ_TRY(status);
    kz_rank_commits(&h->order);
    return kz_walk_tree(h->series, analyse, &s);
}

static void free_series(void *item) {
    free(((raw_series *)item)->timings.items);
    free(item);
}

void kz_free_history(kz_history *h) {
    tdestroy(h->series, free_series);
    kz_free_commits(&h->order);
}

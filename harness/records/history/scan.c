/* Reads the results once, in the order in which they lie in the file, and deals them out to their
 * series. Asking for one series at a time would read each page of the file many times. */
#include "history/causes.h"
#include "history/detect.h"
#include "history/order.h"
#include "support/arrays.h"
#include "support/text.h"

#include <math.h>
#include <search.h>
#include <stdlib.h>

enum { OP, PARAMS, VARIANT, KNOBS, MODE, LABEL, DEVICE, CARD, KEY_COLUMNS };
enum { ROLE = KEY_COLUMNS, RESULT, RUN, REVISION, MEDIAN, LOW, HIGH, VERIFIED, MARKED, SOURCE };

static const char results_sql[] =
    "SELECT op, params, variant, knobs, mode, label, device, device_uuid, role, result.id, run,"
    " revision, median_us, coalesce(ci_low_us, median_us), coalesce(ci_high_us, median_us),"
    " status = 'pass', accepted_at IS NOT NULL, source_hash"
    " FROM result NOT INDEXED CROSS JOIN run ON run.id = run CROSS JOIN point ON point.id = point"
    " WHERE " KZ_IS_TIMED_SQL " AND (?1 IS NULL OR label = ?1)"
    " AND (?2 OR ?1 IS NOT NULL OR NOT " KZ_IS_COMPARISON_SQL ")";

#define SECONDS_SQL(column) "(julianday(" column ") - 2440587.5) * 86400"

/* Both give an id, a commit, two texts, a time and a number. */
static const char runs_sql[] =
    "SELECT id, commit_id, started_at, printf('%s %s %s', host, driver, toolkit)," SECONDS_SQL(
        "started_at") "," KZ_METHOD_SQL " FROM run ORDER BY id";
static const char revisions_sql[] = "SELECT id, commit_id, repository, commit_subject," SECONDS_SQL(
    "committed_at") ", coalesce(commit_depth, -1) FROM revision ORDER BY id";

/* A run or a revision: the row that gives a result its commit. */
typedef struct {
    int64_t id;
    kz_key texts;
    const char *commit_id, *started_at, *repository, *subject;
    kz_commit *commit; /* or NULL, if it is unknown */
    bool is_dirty;
    double seconds;   /* this and the rest are a run's */
    kz_commit *alone; /* places its results that have no commit */
    int method;
    uint32_t environment;
} origin;

typedef struct {
    origin *at;
    int count;
} origins;

/* All the results are held at once, so this is smaller than an observation. */
typedef struct {
    int64_t result;
    const origin *run, *origin;
    double median_us, low_us, high_us;
    uint32_t source;
    int era; /* 0 for the method that was used last, 1 for the one before, and so on */
    bool verified, marked;
} timing;

typedef struct {
    kz_key key;
    char role[16];
    timing *timings;
    int count;
    timing left_out; /* the latest of a changed tree, if it has a run */
} collected;

typedef struct {
    const kz_database *db;
    kz_history_filter filter;
    kz_series_visitor visit;
    void *closure;
    origins runs, revisions;
    kz_commits commits;
    void *tree;
    kz_key key;
} scan;

/* FNV-1a, but 0 for no text. */
static uint32_t hash_of(const char *text) {
    uint32_t hash = *text ? 2166136261U : 0;
    for (; *text; text++)
        hash = (hash ^ (unsigned char)*text) * 16777619U;
    return hash;
}

static kz_status add_origin(scan *s, origins *all, sqlite3_stmt *row) {
    KZ_TRY(kz_grow(&all->at, all->count, sizeof *all->at));
    origin *o = &all->at[all->count++];
    *o = (origin){sqlite3_column_int64(row, 0), .repository = "", .subject = ""};
    const char *texts[] = {kz_column_text(row, 1), kz_column_text(row, 2), kz_column_text(row, 3)};
    KZ_TRY(kz_set_key(&o->texts, texts, KZ_COUNT(texts)));
    o->commit_id = kz_key_text(&o->texts, 0);
    o->is_dirty = kz_ends_with(o->commit_id, "-dirty");
    bool is_known = o->commit_id[0] && strcmp(o->commit_id, "unknown") != 0;
    return is_known ? kz_find_commit(&s->commits, o->commit_id, &o->commit) : KZ_OK;
}

static kz_status keep_run(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    KZ_TRY(add_origin(s, &s->runs, row));
    origin *run = &s->runs.at[s->runs.count - 1];
    run->started_at = kz_key_text(&run->texts, 1);
    run->environment = hash_of(kz_key_text(&run->texts, 2));
    run->seconds = sqlite3_column_double(row, 4);
    run->method = sqlite3_column_int(row, 5);
    KZ_TRY(kz_find_commit(&s->commits, "", &run->alone));
    kz_note_timing(run->alone, run->id, run->seconds);
    if (run->commit)
        kz_note_timing(run->commit, run->id, run->seconds);
    return KZ_OK;
}

/* What one row knows of a commit holds for all its results. */
static kz_status keep_revision(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    KZ_TRY(add_origin(s, &s->revisions, row));
    origin *revision = &s->revisions.at[s->revisions.count - 1];
    kz_commit *commit = revision->commit;
    revision->repository = kz_key_text(&revision->texts, 1);
    revision->subject = kz_key_text(&revision->texts, 2);
    if (!commit)
        return KZ_OK;
    if (!commit->repository[0])
        commit->repository = revision->repository;
    if (!commit->subject[0])
        commit->subject = revision->subject;
    if (sqlite3_column_type(row, 4) != SQLITE_NULL)
        commit->date = sqlite3_column_double(row, 4);
    commit->depth = kz_max(commit->depth, sqlite3_column_int64(row, 5));
    return KZ_OK;
}

static int by_id(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static const origin *find_origin(const origins *all, int64_t id) {
    return all->at ? bsearch(&id, all->at, (size_t)all->count, sizeof *all->at, by_id) : NULL;
}

static kz_commit *commit_of(const timing *t) {
    return t->origin->commit ? t->origin->commit : t->run->alone;
}

static int by_time(const void *left, const void *right) {
    const timing *a = left, *b = right;
    if (a->run->seconds != b->run->seconds)
        return a->run->seconds < b->run->seconds ? -1 : 1;
    return by_id(&a->result, &b->result);
}

static kz_status keep_result(void *closure, sqlite3_stmt *row) {
    scan *s = closure;
    const origin *run = find_origin(&s->runs, sqlite3_column_int64(row, RUN)), *from = run;
    if (sqlite3_column_type(row, REVISION) != SQLITE_NULL)
        from = find_origin(&s->revisions, sqlite3_column_int64(row, REVISION));
    if (!run || !from) /* it was added after they were read */
        return KZ_OK;
    const char *texts[KEY_COLUMNS];
    for (int i = 0; i < KEY_COLUMNS; i++)
        texts[i] = kz_column_text(row, i);
    collected *c;
    KZ_TRY(kz_set_key(&s->key, texts, KEY_COLUMNS));
    KZ_TRY(kz_find_or_add(&s->tree, &s->key, sizeof *c, (void **)&c));
    if (!c->role[0])
        strncat(c->role, kz_column_text(row, ROLE), sizeof c->role - 1);
    timing t = {sqlite3_column_int64(row, RESULT),
                run,
                from,
                sqlite3_column_double(row, MEDIAN),
                sqlite3_column_double(row, LOW),
                sqlite3_column_double(row, HIGH),
                hash_of(kz_column_text(row, SOURCE)),
                0,
                sqlite3_column_int(row, VERIFIED) != 0,
                sqlite3_column_int(row, MARKED) != 0};
    kz_note_timing(commit_of(&t), run->id, run->seconds);
    if (!from->is_dirty || s->filter.with_dirty) {
        KZ_TRY(kz_grow(&c->timings, c->count, sizeof *c->timings));
        c->timings[c->count++] = t;
    } else if (!c->left_out.run || by_time(&c->left_out, &t) < 0) {
        c->left_out = t;
    }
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
    const origin *from = t->origin;
    return (kz_observation){.result = t->result,
                            .started_at = t->run->started_at,
                            .commit_id = from->commit_id,
                            .seconds = t->run->seconds,
                            .median_us = t->median_us,
                            .low_us = t->low_us,
                            .high_us = t->high_us,
                            .method = t->run->method,
                            .verified = t->verified,
                            .marked = t->marked,
                            .repository =
                                from->repository[0] ? from->repository : commit_of(t)->repository,
                            .commit_subject = commit_of(t)->subject,
                            .rank = commit_of(t)->rank,
                            .source = t->source,
                            .environment = t->run->environment};
}

static kz_status mention_unjudged(const scan *s, const collected *c, kz_series series) {
    if (!s->filter.visit_unjudged || !c->left_out.run)
        return KZ_OK;
    for (int i = 0; i < c->count; i++)
        if (by_time(&c->timings[i], &c->left_out) > 0)
            return KZ_OK;
    kz_observation latest = observation_of(&c->left_out);
    series.observations = &latest;
    series.count = 1;
    return s->filter.visit_unjudged(s->closure, &series);
}

static kz_status analyse(void *closure, void *item) {
    scan *s = closure;
    collected *c = item;
    kz_series series = {.label = kz_key_text(&c->key, LABEL),
                        .device = kz_key_text(&c->key, DEVICE),
                        .device_uuid = kz_key_text(&c->key, CARD),
                        .op = kz_key_text(&c->key, OP),
                        .variant = kz_key_text(&c->key, VARIANT),
                        .role = c->role,
                        .params = kz_key_text(&c->key, PARAMS),
                        .knobs = kz_key_text(&c->key, KNOBS),
                        .mode = kz_key_text(&c->key, MODE),
                        .count = c->count};
    KZ_TRY(mention_unjudged(s, c, series));
    if (c->count == 0)
        return KZ_OK;
    kz_observation *observations = malloc((size_t)c->count * sizeof *observations);
    if (!observations)
        return kz_out_of_memory();
    number_eras(c->timings, c->count);
    qsort(c->timings, (size_t)c->count, sizeof *c->timings, by_commit);
    for (int i = 0; i < c->count; i++)
        observations[i] = observation_of(&c->timings[i]);
    series.observations = observations;
    kz_step *steps;
    kz_status status = kz_find_steps(&series, &steps);
    for (int i = 0; i < series.step_count && status == KZ_OK; i++)
        if (steps[i].standing)
            status = kz_name_cause(s->db, &series, &steps[i]);
    if (status == KZ_OK)
        status = s->visit(s->closure, &series);
    free(steps);
    free(observations);
    return status;
}

static void release(void *item) {
    free(((collected *)item)->timings);
    free(item);
}

static void free_origins(origins *all) {
    for (int i = 0; i < all->count; i++)
        free(all->at[i].texts.bytes);
    free(all->at);
}

static kz_status read_and_visit(scan *s) {
    const kz_field fields[] = {kz_text_field("", s->filter.label),
                               kz_integer_field("", true, s->filter.with_dirty ? 1 : 0)};
    KZ_TRY(kz_query_rows(s->db, runs_sql, NULL, 0, keep_run, s));
    KZ_TRY(kz_query_rows(s->db, revisions_sql, NULL, 0, keep_revision, s));
    KZ_TRY(kz_query_rows(s->db, results_sql, fields, KZ_COUNT(fields), keep_result, s));
    kz_rank_commits(&s->commits);
    return kz_walk_tree(s->tree, analyse, s);
}

kz_status kz_scan_history(const kz_database *db, kz_history_filter filter, kz_series_visitor visit,
                          void *closure) {
    scan s = {db, filter, visit, closure};
    kz_status status = read_and_visit(&s);
    tdestroy(s.tree, release);
    free_origins(&s.runs);
    free_origins(&s.revisions);
    kz_free_commits(&s.commits);
    free(s.key.bytes);
    return status;
}

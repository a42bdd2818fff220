#include "report/places.h"

#include "history/order.h"
#include "history/steps.h"

#include <math.h>
#include <stdlib.h>

/* A run or a revision. */
typedef struct {
    int64_t id;
    kz_commit *commit;
    double seconds; /* this and the rest are a run's */
    int64_t method, turn;
} origin;

struct kz_places {
    kz_commits commits;
    kz_list runs, revisions;
    double *superseded; /* by rank: when a later commit of its repository was first run */
};

#define SECONDS_SQL(COLUMN) "(julianday(" COLUMN ") - 2440587.5) * 86400"

static origin *add_origin(kz_site *site, kz_list *list, sqlite3_stmt *row) {
    kz_commit *commit = NULL;
    site->status = kz_find_commit(&site->places->commits, kz_column_text(row, 1), &commit);
    origin *o = site->status == KZ_OK ? kz_push(site, list, sizeof *o) : NULL;
    if (o)
        *o = (origin){sqlite3_column_int64(row, 0), commit};
    return o;
}

static kz_status take_run(void *closure, sqlite3_stmt *row) {
    kz_site *site = closure;
    origin *run = add_origin(site, &site->places->runs, row);
    if (run) {
        run->seconds = sqlite3_column_double(row, 2);
        run->method = sqlite3_column_int64(row, 3);
        run->turn = sqlite3_column_int64(row, 4);
        kz_note_timing(run->commit, run->id, run->seconds);
    }
    return site->status;
}

static kz_status take_revision(void *closure, sqlite3_stmt *row) {
    kz_site *site = closure;
    origin *revision = add_origin(site, &site->places->revisions, row);
    if (!revision)
        return site->status;
    kz_commit *commit = revision->commit;
    if (!*commit->repository)
        commit->repository = kz_keep(site, kz_column_text(row, 2), NULL);
    if (sqlite3_column_type(row, 3) != SQLITE_NULL)
        commit->date = sqlite3_column_double(row, 3);
    commit->depth = kz_max(commit->depth, sqlite3_column_int64(row, 4));
    return site->status;
}

static int by_id(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static const origin *find(const kz_list *list, int64_t id) {
    return list->items ? bsearch(&id, list->items, (size_t)list->count, sizeof(origin), by_id)
                       : NULL;
}

static kz_status take_use(void *closure, sqlite3_stmt *row) {
    const kz_places *p = closure;
    const origin *run = find(&p->runs, sqlite3_column_int64(row, 0));
    const origin *revision = find(&p->revisions, sqlite3_column_int64(row, 1));
    if (run && revision)
        kz_note_timing(revision->commit, run->id, run->seconds);
    return KZ_OK;
}

static int by_repository(const void *left, const void *right) {
    const kz_commit *a = *(kz_commit *const *)left, *b = *(kz_commit *const *)right;
    int order = strcmp(a->repository, b->repository);
    return order ? order : b->rank - a->rank;
}

static void find_successors(kz_places *p) {
    kz_commit **all = p->commits.all;
    if (p->commits.count)
        qsort(all, (size_t)p->commits.count, sizeof(kz_commit *), by_repository);
    for (int i = 0; i < p->commits.count; i++) {
        bool follows =
            i > 0 && *all[i]->repository && strcmp(all[i]->repository, all[i - 1]->repository) == 0;
        p->superseded[all[i]->rank] =
            follows ? fmin(p->superseded[all[i - 1]->rank], all[i - 1]->first_timed) : INFINITY;
    }
}

/* The run of a function's arguments, or NULL; and the rank of the result's commit. */
static const origin *locate(sqlite3_context *context, sqlite3_value **values, int64_t *rank) {
    const kz_places *p = sqlite3_user_data(context);
    const origin *run = find(&p->runs, sqlite3_value_int64(values[0])), *revision = NULL;
    if (sqlite3_value_type(values[1]) != SQLITE_NULL)
        revision = find(&p->revisions, sqlite3_value_int64(values[1]));
    *rank = run ? (revision ? revision : run)->commit->rank : 0;
    return run;
}

static void turn_of(sqlite3_context *context, int count, sqlite3_value **values) {
    int64_t rank;
    const origin *run = locate(context, values, &rank);
    if (run)
        sqlite3_result_int64(context, (run->method & 0x3FFF) << 48 | rank << 24 | run->turn);
}

static void current_until(sqlite3_context *context, int count, sqlite3_value **values) {
    const kz_places *p = sqlite3_user_data(context);
    int64_t rank;
    const origin *run = locate(context, values, &rank);
    if (run && run->seconds != 0)
        sqlite3_result_double(context, fmin(run->seconds, p->superseded[rank]));
}

/* With no places, it takes the functions back. */
static bool define_functions(sqlite3 *sql, kz_places *p) {
    return sqlite3_create_function(sql, "turn_of", 2, SQLITE_UTF8, p, p ? turn_of : NULL, NULL,
                                   NULL) == SQLITE_OK &&
           sqlite3_create_function(sql, "current_until", 2, SQLITE_UTF8, p,
                                   p ? current_until : NULL, NULL, NULL) == SQLITE_OK;
}

static const char run_rows[] = "SELECT id, commit_id, " SECONDS_SQL(
    "started_at") ", dense_rank() OVER (ORDER BY method),"
                  " dense_rank() OVER (ORDER BY started_at)"
                  " FROM (SELECT id, commit_id, started_at, " KZ_METHOD_SQL
                  " AS method FROM run) ORDER BY id";
static const char revision_rows[] = "SELECT id, commit_id, repository, " SECONDS_SQL(
    "committed_at") ","
                    " coalesce(commit_depth, -1) FROM revision ORDER BY id";
static const char use_rows[] =
    "SELECT DISTINCT run, revision FROM result NOT INDEXED WHERE revision NOT NULL";

void kz_find_places(kz_site *site) {
    kz_places *p = site->places = calloc(1, sizeof *p);
    if (!p) {
        site->status = kz_out_of_memory();
        return;
    }
    kz_site_rows(site, run_rows, NULL, take_run, site);
    kz_site_rows(site, revision_rows, NULL, take_revision, site);
    if (p->revisions.count)
        kz_site_rows(site, use_rows, NULL, take_use, p);
    if (site->status != KZ_OK)
        return;
    kz_rank_commits(&p->commits);
    p->superseded = calloc((size_t)p->commits.count + 1, sizeof *p->superseded);
    if (p->superseded && define_functions(site->report->db->sql, p))
        find_successors(p);
    else
        site->status = kz_out_of_memory();
}

int kz_place_of(const kz_site *site, const char *commit_id) {
    kz_commit *commit = NULL;
    bool found = *commit_id && kz_find_commit(&site->places->commits, commit_id, &commit) == KZ_OK;
    return found ? commit->rank : 0;
}

void kz_forget_places(kz_site *site) {
    kz_places *p = site->places;
    if (!p)
        return;
    define_functions(site->report->db->sql, NULL);
    kz_free_commits(&p->commits);
    free(p->runs.items);
    free(p->revisions.items);
    free(p->superseded);
    free(p);
}

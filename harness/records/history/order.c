/* Comparing each pair by the best fact that both have would be no order, since it can go in a
 * circle. So each commit gets one time, which ancestry may bring forward. */
#include "history/order.h"

#include "store/database.h"
#include "support/text.h"

#include <math.h>
#include <search.h>

kz_status kz_find_commit(kz_commit_order *order, const char *id, kz_ranked_commit **commit) {
    /* An empty id has a second text in its key, which no other has. */
    kz_word number = kz_format("%d", order->commits.count);
    const char *texts[] = {id, number.text};
    kz_key key = {0};
    kz_status status = kz_set_key(&key, texts, *id ? 1 : 2);
    if (status == KZ_OK && kz_ends_with(id, "-dirty")) {
        key.size -= strlen("-dirty");
        key.bytes[key.size - 1] = '\0';
    }
    if (status == KZ_OK)
        status = kz_find_or_add(&order->by_id, &key, sizeof **commit, (void **)commit);
    free(key.bytes);
    if (status != KZ_OK || (*commit)->repository)
        return status;
    **commit =
        (kz_ranked_commit){(*commit)->id, "", "", -1, NAN, INFINITY, .rank = order->commits.count};
    return KZ_ADD(&order->commits, *commit);
}

void kz_note_timing(kz_ranked_commit *commit, const kz_commit_row *run) {
    if (run->seconds < commit->first_timed ||
        (run->seconds == commit->first_timed && run->id < commit->first_run)) {
        commit->first_timed = run->seconds;
        commit->first_run = run->id;
    }
}

/* ---- Reading ---- */

/* Both start with an id and a commit. */
static const char runs_sql[] =
    "SELECT id, commit_id, started_at, printf('%s %s %s', host, driver, toolkit),"
    " (julianday(started_at) - 2440587.5) * 86400, method, dense_rank() OVER (ORDER BY method),"
    " dense_rank() OVER (ORDER BY started_at)"
    " FROM (SELECT *, " KZ_METHOD_SQL " AS method FROM run) ORDER BY id";
static const char revisions_sql[] =
    "SELECT id, commit_id, repository, commit_subject,"
    " (julianday(committed_at) - 2440587.5) * 86400, coalesce(commit_depth, -1)"
    " FROM revision ORDER BY id";

static kz_status read_commit(kz_commit_order *order, sqlite3_stmt *row, kz_commit_row *r) {
    r->id = sqlite3_column_int64(row, 0);
    KZ_TRY(kz_intern(&order->texts, kz_column_text(row, 1), &r->commit_id));
    r->is_dirty = kz_ends_with(r->commit_id, "-dirty");
    r->is_known = r->commit_id[0] && strcmp(r->commit_id, "unknown") != 0;
    return kz_find_commit(order, r->commit_id, &r->commit);
}

static kz_status add_run(void *closure, sqlite3_stmt *row) {
    kz_commit_order *order = closure;
    kz_commit_row run = {.repository = "",
                         .environment = (uint32_t)KZ_HASH(kz_column_text(row, 3)),
                         .seconds = sqlite3_column_double(row, 4),
                         .method = sqlite3_column_int(row, 5),
                         .method_rank = sqlite3_column_int64(row, 6),
                         .start_rank = sqlite3_column_int64(row, 7)};
    KZ_TRY(read_commit(order, row, &run));
    KZ_TRY(kz_intern(&order->texts, kz_column_text(row, 2), &run.started_at));
    KZ_TRY(kz_find_commit(order, "", &run.alone));
    kz_note_timing(run.alone, &run);
    kz_note_timing(run.commit, &run);
    return KZ_ADD(&order->runs, run);
}

/* What one row knows of a commit holds for all its results. */
static kz_status add_revision(void *closure, sqlite3_stmt *row) {
    kz_commit_order *order = closure;
    kz_commit_row revision = {0};
    KZ_TRY(read_commit(order, row, &revision));
    KZ_TRY(kz_intern(&order->texts, kz_column_text(row, 2), &revision.repository));
    kz_ranked_commit *commit = revision.commit;
    if (!commit->repository[0])
        commit->repository = revision.repository;
    if (!commit->subject[0])
        KZ_TRY(kz_intern(&order->texts, kz_column_text(row, 3), &commit->subject));
    if (sqlite3_column_type(row, 4) != SQLITE_NULL)
        commit->date = sqlite3_column_double(row, 4);
    commit->depth = kz_max(commit->depth, sqlite3_column_int64(row, 5));
    return KZ_ADD(&order->revisions, revision);
}

kz_status kz_read_commits(kz_commit_order *order, const kz_database *db) {
    KZ_TRY(kz_query_rows(db, runs_sql, NULL, 0, add_run, order));
    return kz_query_rows(db, revisions_sql, NULL, 0, add_revision, order);
}

static int by_id(const void *a, const void *b) {
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

const kz_commit_row *kz_find_row(const kz_commit_rows *rows, int64_t id) {
    return rows->items ? bsearch(&id, rows->items, (size_t)rows->count, sizeof *rows->items, by_id)
                       : NULL;
}

void kz_free_commits(kz_commit_order *order) {
    free(order->runs.items);
    free(order->revisions.items);
    tdestroy(order->texts, free);
    tdestroy(order->by_id, free);
    free(order->commits.items);
}

/* ---- Ranking ---- */

/* Those without a depth come last. */
static int by_ancestry(const void *left, const void *right) {
    const kz_ranked_commit *a = *(kz_ranked_commit *const *)left,
                           *b = *(kz_ranked_commit *const *)right;
    return KZ_ORDER_BY((a->depth < 0) - (b->depth < 0),
                       a->depth < 0 ? 0 : strcmp(a->repository, b->repository),
                       by_id(&a->depth, &b->depth), kz_order_of(a->sort_time, b->sort_time),
                       kz_order_of(a->first_timed, b->first_timed),
                       by_id(&a->first_run, &b->first_run), a->rank - b->rank);
}

static int by_sort_time(const void *left, const void *right) {
    const kz_ranked_commit *a = *(kz_ranked_commit *const *)left,
                           *b = *(kz_ranked_commit *const *)right;
    return KZ_ORDER_BY(kz_order_of(a->sort_time, b->sort_time), a->rank - b->rank);
}

static void rank_by(kz_commit_order *order, int (*compare)(const void *, const void *)) {
    KZ_SORT(&order->commits, compare);
    for (int i = 0; i < order->commits.count; i++)
        order->commits.items[i]->rank = i;
}

void kz_rank_commits(kz_commit_order *order) {
    kz_ranked_commit **all = order->commits.items;
    for (int i = 0; i < order->commits.count; i++)
        all[i]->sort_time = isnan(all[i]->date) ? all[i]->first_timed : all[i]->date;
    rank_by(order, by_ancestry);
    /* A commit is no later than its descendants, whatever their authors' clocks said. */
    for (int i = order->commits.count - 1; i > 0; i--)
        if (all[i]->depth >= 0 && strcmp(all[i]->repository, all[i - 1]->repository) == 0)
            all[i - 1]->sort_time = fmin(all[i - 1]->sort_time, all[i]->sort_time);
    rank_by(order, by_sort_time);
}

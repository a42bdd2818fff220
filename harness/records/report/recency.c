/* How recent each result is, in the history's order of commits. "Latest" means last in that order,
 * so timing an old commit changes neither the current times nor which failures are settled. */
#include "report/site.h"

#include <math.h>

static int by_repository(const void *left, const void *right) {
    const kz_ranked_commit *a = *(kz_ranked_commit *const *)left,
                           *b = *(kz_ranked_commit *const *)right;
    return KZ_ORDER_BY(strcmp(a->repository, b->repository), b->rank - a->rank);
}

static void find_successors(kz_commit_order *order, double *superseded) {
    KZ_SORT(&order->commits, by_repository);
    kz_ranked_commit **all = order->commits.items;
    for (int i = 0; i < order->commits.count; i++) {
        bool follows =
            i > 0 && *all[i]->repository && strcmp(all[i]->repository, all[i - 1]->repository) == 0;
        superseded[all[i]->rank] =
            follows ? fmin(superseded[all[i - 1]->rank], all[i - 1]->first_timed) : INFINITY;
    }
}

/* The run of a function's arguments, or NULL; and the rank of the result's commit. */
static const kz_commit_row *locate(const kz_site *site, sqlite3_value **values, int64_t *rank) {
    const kz_commit_row *run = kz_find_row(&site->order.runs, sqlite3_value_int64(values[0])),
                        *revision = NULL;
    if (sqlite3_value_type(values[1]) != SQLITE_NULL)
        revision = kz_find_row(&site->order.revisions, sqlite3_value_int64(values[1]));
    *rank = run ? (revision ? revision : run)->commit->rank : 0;
    return run;
}

static void recency_of(sqlite3_context *context, int count, sqlite3_value **values) {
    int64_t rank;
    const kz_commit_row *run = locate(sqlite3_user_data(context), values, &rank);
    if (run)
        sqlite3_result_int64(context,
                             (run->method_rank & 0x3FFF) << 48 | rank << 24 | run->start_rank);
}

static void current_until(sqlite3_context *context, int count, sqlite3_value **values) {
    const kz_site *site = sqlite3_user_data(context);
    int64_t rank;
    const kz_commit_row *run = locate(site, values, &rank);
    if (run && run->seconds != 0)
        sqlite3_result_double(context, fmin(run->seconds, site->superseded[rank]));
}

void kz_define_recency(kz_site *site) {
    static const char uses[] =
        "SELECT DISTINCT run, revision FROM result NOT INDEXED WHERE revision NOT NULL";
    kz_commit_order *order = &site->order;
    if (!kz_succeeds(site, kz_read_commits(order, &site->db)))
        return;
    if (order->revisions.count > 0)
        for (sqlite3_stmt *row = kz_site_query(site, uses); kz_next_row(site, row);) {
            const kz_commit_row *run = kz_find_row(&order->runs, sqlite3_column_int64(row, 0));
            const kz_commit_row *revision =
                kz_find_row(&order->revisions, sqlite3_column_int64(row, 1));
            if (run && revision)
                kz_note_timing(revision->commit, run);
        }
    kz_rank_commits(order);
    sqlite3 *sql = site->db.sql;
    site->superseded = calloc((size_t)order->commits.count + 1, sizeof *site->superseded);
    if (site->superseded &&
        sqlite3_create_function(sql, "recency_of", 2, SQLITE_UTF8, site, recency_of, NULL, NULL) ==
            SQLITE_OK &&
        sqlite3_create_function(sql, "current_until", 2, SQLITE_UTF8, site, current_until, NULL,
                                NULL) == SQLITE_OK)
        find_successors(order, site->superseded);
    else
        kz_succeeds(site, kz_out_of_memory());
}

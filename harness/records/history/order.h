/* One order for all the commits of a database, whatever is known of each: by ancestry, else by the
 * commit's date, else by when it was first timed. */
#ifndef KZOO_ORDER_H
#define KZOO_ORDER_H

#include "history/keys.h"
#include "store/open.h"

/* In SQL over `run`: the versions of the timer and the generators as one number, which is 0 for
 * other tools' times. */
#define KZ_METHOD_SQL                                                                              \
    "((coalesce(timer_version, 0) & 32767) << 15 | (coalesce(generator_version, 0) & 32767))"

/* A changed tree counts as the commit that it was changed from. Times are seconds since 1970. */
typedef struct {
    kz_key id;
    const char *repository, *subject; /* empty if unknown */
    int64_t depth;                    /* or -1 */
    double date;                      /* or NAN */
    double first_timed;
    int64_t first_run;
    double sort_time; /* orders it among commits of which less is known */
    int rank;
} kz_ranked_commit;

/* The row that gives a result its commit: its revision, or without one its run. */
typedef struct {
    int64_t id;
    const char *commit_id, *repository;
    kz_ranked_commit *commit;
    bool is_known, is_dirty;
    /* The rest are a run's. */
    const char *started_at;
    double seconds;
    kz_ranked_commit *alone; /* stands in for an unknown commit, to keep the order of time */
    int method;
    int64_t method_rank, start_rank; /* among the runs, from 1 */
    uint32_t environment;            /* a hash of the host, the driver and the toolkit */
} kz_commit_row;

typedef KZ_LIST(kz_commit_row) kz_commit_rows;

/* Starts as zeros. */
typedef struct {
    kz_commit_rows runs, revisions;
    KZ_LIST(kz_ranked_commit *) commits;
    void *by_id, *texts; /* search trees of the commits, and of the rows' texts */
} kz_commit_order;

/* Reads the runs and the revisions. Then note when each revision was timed, and rank the commits.
 * Free the order whatever this returns. */
kz_status kz_read_commits(kz_commit_order *order, const kz_database *db);
void kz_note_timing(kz_ranked_commit *commit, const kz_commit_row *run);
void kz_rank_commits(kz_commit_order *order);
void kz_free_commits(kz_commit_order *order);

/* NULL if the row was added after they were read. */
const kz_commit_row *kz_find_row(const kz_commit_rows *rows, int64_t id);

/* The commit, which is added if it is new. Each empty id gives one of its own. */
kz_status kz_find_commit(kz_commit_order *order, const char *id, kz_ranked_commit **commit);

#endif

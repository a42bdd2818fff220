/* One order for all the commits of a database, whatever is known of each: by ancestry, else by the
 * commit's date, else by when it was first timed. */
#ifndef KZOO_ORDER_H
#define KZOO_ORDER_H

#include "history/keys.h"

/* A changed tree counts as the commit that it was changed from. Times are seconds since 1970. */
typedef struct {
    kz_key id;
    const char *repository, *subject; /* empty if unknown; the caller's own */
    int64_t depth;                    /* or -1 */
    double date;                      /* or NAN */
    double first_timed;
    int64_t first_run;
    double place; /* the time that orders it among commits of which less is known */
    int rank;
} kz_commit;

/* Starts as zeros. */
typedef struct {
    void *tree;
    kz_commit **all;
    int count;
} kz_commits;

/* The commit, which is added if it is new. Each empty id gives one of its own, so that runs without
 * a commit keep the order of time. */
kz_status kz_find_commit(kz_commits *commits, const char *id, kz_commit **commit);

void kz_note_timing(kz_commit *commit, int64_t run, double seconds);

/* Sets each commit's rank. */
void kz_rank_commits(kz_commits *commits);

void kz_free_commits(kz_commits *commits);

#endif

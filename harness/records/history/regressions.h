/* The slowdowns that still stand, and their grouping into entries. */
#ifndef KZOO_REGRESSIONS_H
#define KZOO_REGRESSIONS_H

#include "history/steps.h"

/* A standing step of one series. It owns its texts. */
typedef struct {
    const char *label, *device, *device_uuid, *op, *variant, *params, *knobs, *mode;
    const char *commit_id, *started_at; /* of the first bad run */
    const char *good_commit_id, *good_started_at;
    const char *earliest_commit_id, *latest_commit_id; /* the first bad one may be any of these */
    const char *repository, *commit_subject;           /* of the first bad run */
    const char *last_commit_id, *last_started_at, *last_commit_subject; /* of `step.last` */
    kz_step step;
    int series; /* counts the series that were added */
    int runs;   /* from the first bad one on */
    int64_t first_result, last_result;
    int64_t result_to_mark, marked_result; /* where an acceptance would be stored, and is */
    double seconds, good_seconds;          /* of the first bad run, and the last good one */
    double from_seconds, to_seconds;       /* the change surely came between these */
    int votes;                             /* the variant's slowdowns that start at the same run */
    int entry;
    char *texts;
} kz_slowdown;

/* The cases of a variant that moved together, under one label, on the cards of one model. */
typedef struct {
    const kz_slowdown *lead; /* its kind, commits and cause stand for them all */
    const kz_slowdown *cases;
    int count, cards;
    double least_ratio, most_ratio;
    bool confirmed; /* in any case */
    bool accepted;  /* in every case */
} kz_regression;

/* Starts as zeros. */
typedef struct {
    kz_slowdown *slowdowns;
    kz_regression *entries;
    int slowdown_count, entry_count, series_count;
} kz_regressions;

/* A kz_series_visitor, whose closure is the kz_regressions. It takes the standing steps, accepted
 * ones too. */
kz_status kz_add_slowdowns(void *regressions, const kz_series *series);

/* After the scan. The entries come worst first: confirmed, unconfirmed, and then accepted. */
kz_status kz_group_slowdowns(kz_regressions *regressions);

void kz_free_regressions(kz_regressions *regressions);

/* What makes a night red. */
static inline bool kz_is_red(const kz_regression *entry) {
    return entry->confirmed && !entry->accepted;
}

#endif

/* The slowdowns of all series, and their grouping into regressions. */
#ifndef KZOO_REGRESSIONS_H
#define KZOO_REGRESSIONS_H

#include "history/series.h"

/* One step of one series. Its texts are the history's. */
typedef struct {
    kz_series series; /* without its observations and steps */
    kz_step step;
    kz_observation first, last, earliest, latest; /* the runs that the step calls so */
    kz_observation good, newest; /* the run before `first`, and the series' last one */
    int runs;                    /* from the first bad one on */
    int64_t accepted_result;     /* where its acceptance is stored; or 0 */
    double good_seconds;         /* when the last good run before `first` was timed */
    double from_seconds;         /* the change surely came between this and `latest` */
    int votes;                   /* the variant's slowdowns that start at the same run */
    int group;                   /* equal in the slowdowns of one regression */
} kz_slowdown;

/* In the order in which they are listed. */
typedef enum {
    KZ_REGRESSION_CONFIRMED, /* in any of its cases */
    KZ_REGRESSION_UNCONFIRMED,
    KZ_REGRESSION_ACCEPTED, /* in all of them */
    KZ_REGRESSION_STATES
} kz_regression_state;

/* The cases of a variant that moved together, under one label, on the cards of one model. */
typedef struct {
    const kz_slowdown *cases; /* the first one's kind, commits and cause stand for them all */
    int count, cards;
    double least_ratio, most_ratio;
    kz_regression_state state;
} kz_regression;

/* Starts as zeros. */
typedef struct {
    KZ_LIST(kz_slowdown) slowdowns;
    kz_regression *items;
    int count;
} kz_regressions;

/* Adds the series' step with that index. */
kz_status kz_add_slowdown(kz_regressions *regressions, const kz_series *series, int index);

/* Makes the regressions from the slowdowns. They come by state, and then the worst first. */
kz_status kz_group_slowdowns(kz_regressions *regressions);

void kz_free_regressions(kz_regressions *regressions);

#endif

/* The timed history as series, and the steps in each. */
#ifndef KZOO_SERIES_H
#define KZOO_SERIES_H

#include "history/order.h"
#include "history/selection.h"

/* In SQL over `run` or `results`: a run of `compare --base`, and a run of a changed tree. */
#define KZ_IS_COMPARISON_SQL "(label GLOB 'compare:*')"
#define KZ_IS_DIRTY_SQL "(coalesce(commit_id, '') GLOB '*-dirty')"

/* In SQL over `result`: a time that can be analysed. */
#define KZ_IS_TIMED_SQL "(median_us > 1e-9 AND median_us < 1e100)"

/* In SQL over `result JOIN run`: the result's own commit. */
#define KZ_COMMIT_SQL                                                                              \
    "coalesce((SELECT commit_id FROM revision WHERE revision.id = revision), run.commit_id)"

/* One timed result. Here and below, text that was not stored is empty. Without an interval, both
 * ends are the median. */
typedef struct {
    int64_t result;
    const char *started_at, *commit_id;
    double seconds; /* of started_at, since 1970 */
    double median_us, low_us, high_us;
    int method;    /* differs where the timer's or the generators' version does */
    bool verified; /* kzoo timed it, and not another tool */
    bool accepted; /* `regressions --accept` stored an acceptance with it */
    const char *repository, *commit_subject; /* of commit_id */
    int rank;                                /* of its commit, in the order of all commits */
    uint32_t source, environment; /* differ where source_hash, or the host, driver or toolkit, do */
} kz_observation;

enum { KZ_CAUSE_SIZE = 256 };

typedef enum {
    KZ_STEP,   /* from one level to another, between two runs */
    KZ_DRIFT,  /* little by little, from `first` to `last`; the ratio is the total */
    KZ_ERRATIC /* from `first` on, only some runs are slow; the ratio is theirs */
} kz_step_kind;

static inline const char *kz_step_kind_name(kz_step_kind kind) {
    return kind == KZ_DRIFT ? "drift" : kind == KZ_ERRATIC ? "erratic" : "step";
}

/* A speed-up is a step too, with a ratio below 1. A change of method is none. */
typedef struct {
    int first;    /* the first observation at the new level; never 0 */
    double ratio; /* the new time over the old; of one that persists, what is left of it */
    bool confirmed;
    bool persists; /* it is a slowdown, and has not been undone since */
    bool accepted;
    char cause[KZ_CAUSE_SIZE]; /* of one that persists */
    int earliest, latest;      /* where noise allows `first` to lie */
    double old_us;             /* the level before it */
    kz_step_kind kind;
    int last;     /* where a drift reaches its total; of the other kinds, `first` */
    double share; /* of an erratic one: the fraction of the runs since `first` that are slow */
} kz_step;

static inline bool kz_is_regression(const kz_step *step) {
    return step->confirmed && step->persists && !step->accepted;
}

/* One trial in one mode, on one card, under one label. The observations are in the order of their
 * commits, and within a commit in that of time, so `seconds` may go back. */
typedef struct {
    const char *op, *variant, *params, *knobs;
    const char *label, *device, *device_uuid, *role, *mode;
    const kz_observation *observations;
    const kz_step *steps;
    int count, step_count;
    int number;   /* its position among the history's series */
    double noise; /* of late, from run to run: the standard deviation of the log of the time */
} kz_series;

static inline kz_stored_trial kz_series_trial(const kz_series *s) {
    return (kz_stored_trial){s->op, s->variant, s->params, s->knobs};
}

/* The two arrays last only as long as the call. All texts last as long as the history. */
typedef kz_status (*kz_series_visitor)(void *closure, const kz_series *series);

/* Set the first four fields, and zero the rest. */
typedef struct {
    const kz_database *db;
    const char *label; /* or NULL, for any */
    bool with_dirty;   /* takes in changed trees and the runs of `compare --base` */
    /* Optional. It gets each series whose latest run is of a changed tree and is left out, with
     * that run as its only observation. */
    kz_series_visitor visit_unjudged;

    kz_commit_order order;
    void *series; /* a search tree */
} kz_history;

/* Visits every series, in the order of op, params, variant, knobs, mode, label and card. Free the
 * history whatever this returns. */
kz_status kz_scan_history(kz_history *history, kz_series_visitor visit, void *closure);
void kz_free_history(kz_history *history);

#endif

/* The timed history as series, and the steps in each. */
#ifndef KZOO_STEPS_H
#define KZOO_STEPS_H

#include "store/database.h"

/* In SQL over `run` or `results`: a run of `compare --base`, and a run of a changed tree. */
#define KZ_IS_COMPARISON_SQL "(label GLOB 'compare:*')"
#define KZ_IS_DIRTY_SQL "(coalesce(commit_id, '') GLOB '*-dirty')"

/* A time that can be analysed; and the versions of the timer and the generators as one number,
 * which is 0 for other tools' times. */
#define KZ_IS_TIMED_SQL "(median_us > 1e-9 AND median_us < 1e100)"
#define KZ_METHOD_SQL                                                                              \
    "((coalesce(timer_version, 0) & 32767) << 15 | (coalesce(generator_version, 0) & 32767))"

/* Here and below, text that was not stored is empty. Without an interval, both ends are the
 * median. */
typedef struct {
    int64_t result;
    const char *started_at, *commit_id;
    double seconds; /* of started_at, since 1970 */
    double median_us, low_us, high_us;
    int method;    /* differs where the timer's or the generators' version does */
    bool verified; /* kzoo timed it, and not another tool */
    bool marked;   /* `regressions --accept` marked it */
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

/* "step", "drift" or "erratic". */
static inline const char *kz_step_kind_name(kz_step_kind kind) {
    return kind == KZ_DRIFT ? "drift" : kind == KZ_ERRATIC ? "erratic" : "step";
}

/* A speed-up is a step too, with a ratio below 1. A change of method is none. */
typedef struct {
    int first;    /* the first observation at the new level; never 0 */
    double ratio; /* the new time over the old; of a standing one, what is left of it */
    bool confirmed;
    bool standing; /* a slowdown that has not been undone since */
    bool accepted;
    char cause[KZ_CAUSE_SIZE]; /* of a standing one */
    int earliest, latest;      /* where noise allows `first` to lie */
    double old_us;             /* the level before it */
    kz_step_kind kind;
    int last;     /* where a drift reaches its total; of the other kinds, `first` */
    double share; /* of an erratic one: the fraction of the runs since `first` that are slow */
} kz_step;

/* One variant on one case, in one mode, on one card, under one label. The observations are in
 * the order of their commits, and within a commit in that of time, so `seconds` may go back. */
typedef struct {
    const char *label, *device, *device_uuid, *op, *variant, *role, *params, *knobs, *mode;
    const kz_observation *observations;
    const kz_step *steps;
    int count, step_count;
    double noise; /* of late, from run to run: the standard deviation of the log of the time */
} kz_series;

/* The series lives only as long as the call. */
typedef kz_status (*kz_series_visitor)(void *closure, const kz_series *series);

typedef struct {
    const char *label; /* or NULL, for any */
    bool with_dirty;   /* takes in dirty trees and the runs of `compare --base` */
    /* Optional. It gets each series whose latest run is of a dirty tree and is left out, with that
     * run as its only observation. */
    kz_series_visitor visit_unjudged;
} kz_history_filter;

/* Visits every series, in the order of op, params, variant, knobs, mode, label and card. */
kz_status kz_scan_history(const kz_database *db, kz_history_filter filter, kz_series_visitor visit,
                          void *closure);

#endif

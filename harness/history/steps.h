/* The timed history as series, and the steps in each. */
#ifndef KZOO_STEPS_H
#define KZOO_STEPS_H

#include "store/database.h"

typedef struct {
    const char *label; /* or NULL, for any */
    bool with_dirty;   /* takes in dirty trees and the runs of `make compare` */
} kz_history_filter;

typedef struct {
    int64_t result;
    const char *started_at, *commit_id;
    double seconds; /* of started_at, since 1970 */
    double median_us, low_us, high_us;
} kz_observation;

typedef struct {
    int first;    /* the first observation at the new level */
    double ratio; /* the new time over the old */
    bool confirmed;
    bool standing; /* a slowdown that has not been undone since */
    bool accepted;
    char cause[256]; /* of a standing one */
} kz_step;

/* One variant on one case, in one mode, on one card, under one label. Oldest first. */
typedef struct {
    const char *label, *device, *device_uuid, *op, *variant, *role, *params, *knobs, *mode;
    const kz_observation *observations;
    const kz_step *steps;
    int count, step_count;
} kz_series;

/* The series lives only as long as the call. */
typedef kz_status (*kz_series_visitor)(void *closure, const kz_series *series);

/* Visits every series, in the order of op, params, variant, knobs, mode, label and card. */
kz_status kz_scan_history(const kz_database *db, kz_history_filter filter, kz_series_visitor visit,
                          void *closure);

#endif

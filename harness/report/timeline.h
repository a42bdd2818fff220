/* The chart of a history: one variant on one case, with a line for each card of a model. */
#ifndef KZOO_TIMELINE_H
#define KZOO_TIMELINE_H

#include "history/keys.h"
#include "report/site.h"

typedef struct {
    double seconds, median_us, low_us, high_us;
    double step; /* the ratio of the step that starts here, or 0 */
    bool verified, confirmed, accepted;
    bool new_method; /* the timer's or the generators' version differs from the last run's */
    int rank;        /* in time, among all the chart's runs; the chart sets it */
    char date[20], commit[sizeof(kz_word)];
} kz_moment;

/* A series that has outlived its visit. */
typedef struct {
    const char *label, *device, *card;
    kz_key names; /* which holds those */
    kz_list moments;
    bool regressed;
} kz_track;

typedef struct {
    const kz_timed_op *op;
    const char *params, *variant, *knobs, *mode;
} kz_timeline_subject;

void kz_draw_timeline(kz_site *site, const kz_timeline_subject *subject, kz_track *tracks,
                      int count, sqlite3_str *part);

#endif

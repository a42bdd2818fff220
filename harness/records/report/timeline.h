/* The charts of the history. A timeline is one case on one model, with a line for each series. */
#ifndef KZOO_TIMELINE_H
#define KZOO_TIMELINE_H

#include "report/chart.h"

/* ---- drawn_series.c ---- */

typedef struct {
    double seconds, median_us, low_us, high_us;
    double level_us; /* the median of its neighbours, so that a lone outlier sets no scale */
    const kz_shown_commit *commit;
    const kz_step *step; /* the one that starts here, or NULL */
    int column;          /* the chart sets it */
    bool verified;
    bool new_method; /* the timer's or the generators' version differs from the last run's */
    char date[20];
} kz_drawn_run;

/* A series as the charts and the sparklines need it, after its visit. */
typedef struct {
    kz_series series; /* without its observations and steps */
    kz_drawn_run *runs;
    kz_step *steps; /* the confirmed ones, and the jumps that may yet be */
    int count, step_count;
    kz_limits span; /* of its levels and their intervals */
    double slower;  /* the product of the regressions; 1 with none */
    double faster;  /* and of the speed-ups that last */
} kz_drawn_series;

/* Free its runs and steps whatever the site's status. */
kz_drawn_series kz_copy_series(kz_site *site, const kz_series *series);

static inline bool kz_share_a_card(const kz_series *a, const kz_series *b) {
    return strcmp(a->device_uuid, b->device_uuid) == 0 && strcmp(a->device, b->device) == 0;
}

/* A confirmed speed-up, of which later slowdowns have not taken half back. */
bool kz_is_lasting_speedup(const kz_series *series, int step);

/* "+20%", "drift +19%" or "erratic ×2.00", with "?" if it is unconfirmed. */
kz_word kz_step_label(const kz_step *step);

static inline bool kz_starts_a_level(const kz_drawn_run *m) {
    return m->step || m->new_method;
}

/* ---- timeline.c ---- */

typedef struct {
    const kz_timed_op *op;
    const char *params;
    kz_drawn_series *drawn; /* of one mode and model, in the order of variant */
    int count;
} kz_timeline;

void kz_draw_timeline(kz_site *site, const kz_timeline *timeline, sqlite3_str *part);

/* ---- timeline_axes.c ---- */

/* Gives each run its column, and returns the axis. Its label is kept in `label`. */
kz_scale kz_assign_columns(kz_site *site, const kz_timeline *timeline, kz_word *label);

enum { KZ_MAX_SEGMENTS = 8 };

typedef struct {
    kz_limits us;
    double bottom, top; /* in pixels above the frame's foot, which are the axis's unit */
} kz_segment;

typedef struct {
    kz_segment segments[KZ_MAX_SEGMENTS]; /* the fastest first */
    int count;
    kz_scale scale;
} kz_time_axis;

kz_time_axis kz_make_time_axis(kz_site *site, const kz_drawn_series *drawn, int count);

const kz_segment *kz_segment_of(const kz_time_axis *axis, const kz_drawn_series *drawn);

/* A time outside the segment is put at its edge. */
double kz_height_in(const kz_segment *segment, double us);

/* ---- timeline_changes.c ---- */

/* A line of more runs is too dense for labels to avoid each one, and is drawn thin. */
enum { KZ_DENSE_RUNS = 150 };

typedef struct {
    const kz_drawn_series *drawn;
    const kz_segment *segment;
    kz_look look;
    kz_phrase detail; /* what tells it from its variant's other lines */
} kz_line;

typedef struct {
    kz_chart chart;
    kz_time_axis axis;
    KZ_LIST(kz_line) lines;
} kz_drawing;

/* Draws the steps and drifts over the lines, ends the chart, and lists them below it. */
void kz_finish_timeline(kz_drawing *drawing, sqlite3_str *part);

/* ---- sparklines.c ---- */

/* Offers the series of one case. The ops must come in their order. */
void kz_offer_sparklines(kz_site *site, const kz_timed_op *op, const kz_drawn_series *drawn,
                         int count);

void kz_write_sparklines(kz_site *site, sqlite3_str *page);

#endif

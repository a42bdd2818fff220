/* The chart of a history: one case on one model, with a line for each variant on each card. */
#ifndef KZOO_TIMELINE_H
#define KZOO_TIMELINE_H

#include "report/chart.h"
#include "report/lanes.h"

typedef struct {
    const kz_timed_op *op;
    const char *params;
    kz_track *tracks; /* of one mode and model, in the order of variant */
    int count;
} kz_timeline;

void kz_draw_timeline(kz_site *site, const kz_timeline *timeline, sqlite3_str *part);

/* ---- columns.c ---- */

/* Gives each moment its column, and returns the axis. Its label is kept in `label`. */
kz_scale kz_assign_columns(kz_site *site, const kz_timeline *timeline, kz_word *label);

/* ---- marks.c ---- */

/* A line of more runs is too dense for labels to avoid each one, and is drawn thin. */
enum { KZ_DENSE_RUNS = 150 };

typedef struct {
    const kz_track *track;
    const kz_lane *lane;
    kz_look look;
    kz_phrase detail; /* what tells it from its variant's other lines */
} kz_line;

typedef struct {
    kz_chart chart;
    kz_lanes lanes;
    kz_line *lines;
    int count;
} kz_drawing;

/* Draw the lines first. Returns what it drew, for kz_list_changes; free its items. */
kz_list kz_draw_changes(kz_drawing *drawing);
void kz_list_changes(kz_site *site, sqlite3_str *part, const kz_list *drawn);

#endif

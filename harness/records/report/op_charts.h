/* The charts of an op's current times. Each function appends its figures to a part of the page, and
 * appends nothing if there is nothing to show. */
#ifndef KZOO_OP_CHARTS_H
#define KZOO_OP_CHARTS_H

#include "report/chart.h"

/* An op's cases in one mode, and a model of device to draw them for. */
typedef struct {
    kz_site *site;
    const kz_timed_op *op;
    const kz_timed_case *cases;
    int count, device;
} kz_slice;

/* For each case, every variant's time on every device. */
void kz_draw_cases(kz_site *site, const kz_timed_op *op, sqlite3_str *part);

void kz_draw_ceiling(const kz_slice *slice, sqlite3_str *part);
void kz_draw_bandwidth(const kz_slice *slice, sqlite3_str *part);
void kz_draw_growth(const kz_slice *slice, sqlite3_str *part); /* of times with no `bytes` */
void kz_draw_residuals(const kz_slice *slice, sqlite3_str *part);

/* A plan with a name and a heading, to which the caller adds the scales. */
typedef struct {
    kz_chart_plan plan;
    kz_phrase title;
} kz_slice_plan;

void kz_plan_slice(const kz_slice *slice, const char *kind, kz_slice_plan *p);

/* A time's mark, key and hover. `more` is the hover's last line. */
void kz_plot_time(kz_chart *chart, const kz_time *time, double x, double y, const char *more);

#endif

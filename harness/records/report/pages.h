/* The site's pages, and the parts that they share. */
#ifndef KZOO_PAGES_H
#define KZOO_PAGES_H

#include "history/regressions.h"
#include "report/chart.h"

#define KZ_DEVICES_PAGE "devices.html"
#define KZ_SWEEPS_PAGE "sweeps.html"

/* ---- layout.c ---- */

sqlite3_str *kz_begin_page(kz_site *site, const char *file, const char *title);

/* Saves the page, and frees it. */
void kz_end_page(kz_site *site, sqlite3_str *page, const char *file);

/* Appends a part that was written beforehand, and frees it. */
void kz_move_part(kz_site *site, sqlite3_str *page, sqlite3_str *part);

kz_word kz_op_page(const kz_timed_op *op);

/* The name, after a dot in its colour. */
void kz_write_variant(sqlite3_str *page, const char *name, kz_look look);

/* "op/variant", as a link if the op has a page; with params, to the history of that case. */
void kz_write_link(kz_site *site, sqlite3_str *page, const char *op, const char *variant,
                   const char *params);

/* Explains the notes of precision and of method, if any of these cases' times has one. */
void kz_write_footnotes(sqlite3_str *page, const kz_timed_case *cases, int count);

/* Says how many were not shown, if any. */
void kz_write_omitted(sqlite3_str *page, int count, const char *noun);

/* ---- failures.c ---- */

/* In SQL: a sweep's last word on a variant, which restates a failure that it has already stored. */
#define KZ_IS_SHRUNK "((detail GLOB 'shrunk: *' OR detail GLOB 'failed once, *') IS 1)"

/* Makes the table `failure`: each one's row of `results`, with `run`; `shrunk`; and `settled`,
 * which says that the case has passed since. */
void kz_find_failures(kz_site *site);

/* Shows a row that starts with these columns. */
#define KZ_FAILURE_COLUMNS                                                                         \
    "op, variant, params, status, detail, device, started_at, commit_id, sanitizer, settled"
enum { KZ_AFTER_FAILURE = 10 };
void kz_write_failure(kz_site *site, sqlite3_str *page, sqlite3_stmt *row, const char *remark);

/* Lists the variants that have a failure that is not settled, and counts them. */
int kz_write_unsettled_failures(kz_site *site, sqlite3_str *page);

/* ---- changes.c ---- */

typedef struct {
    kz_regressions slowdowns;
    kz_regressions speedups; /* the lasting ones, whose ratios are below 1 */
} kz_changes;

/* Returns the number of regressions, of which a commit is one. */
int kz_write_slowdowns(kz_site *site, sqlite3_str *page, const kz_regressions *slowdowns);
void kz_write_speedups(kz_site *site, sqlite3_str *page, kz_regressions *speedups);

/* ---- op_charts.c and scaling.c: the charts of an op's current times. Each function appends its
 * figures to a part of the page, and appends nothing if there is nothing to show. ---- */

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

/* ---- The pages ---- */

/* Goes through the history once: it writes each op's page, and gathers the changes. */
void kz_write_op_pages(kz_site *site, kz_changes *changes);

/* The history comes first if it holds a regression. */
void kz_write_op_page(kz_site *site, kz_timed_op *op, sqlite3_str *history, bool regressed);

void kz_write_devices_page(kz_site *site);

/* Returns a line on the last night, for the front page; it is empty if there was none. */
kz_phrase kz_write_sweeps_page(kz_site *site);

void kz_write_front_page(kz_site *site, kz_changes *changes, const char *last_night);

/* The front page's tables: each op's best variant, and the times that other tools took. */
void kz_write_best(kz_site *site, sqlite3_str *page);
void kz_write_unverified(kz_site *site, sqlite3_str *page);

#endif

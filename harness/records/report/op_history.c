/* The history on each op's page. The series arrive in the order of op and case, so that
 * only one case's are held at a time. */
#include "report/pages.h"
#include "report/timeline.h"

#include <math.h>

/* The ops share this many histories of a variant on a model, which keeps a report's time in bounds
 * however many series there are. Cases with a regression have as many again. */
enum { MOST_DRAWN = 4000 };

/* Past this many variants or settings of knobs, a chart is unreadable, and a second one begins. */
enum { MOST_OVERLAID = 12 };

enum { MOST_UNFOLDED = 3 };

/* One case's charts. */
typedef struct {
    const char *params;
    sqlite3_str *charts;
    double least_us; /* which orders the cases by size */
    double slower;   /* its worst regression, or 1 */
    int runs;
} section;

typedef struct {
    kz_timeline timeline;
    double slower;
    int runs, overlaid;
} chart;

typedef struct {
    kz_site *site;
    kz_changes *changes;
    kz_timed_op *op;
    const char *params;
    KZ_LIST(kz_drawn_series) drawn; /* of the case */
    KZ_LIST(section) sections;      /* of the op */
    int histories[2];               /* in this op: without a regression, and with one */
    int omitted;
} writer;

static int by_chart(const kz_drawn_series *a, const kz_drawn_series *b) {
    return KZ_ORDER_BY(strcmp(a->series.mode, b->series.mode),
                       strcmp(a->series.device, b->series.device));
}

static int by_trial(const kz_drawn_series *a, const kz_drawn_series *b) {
    return KZ_ORDER_BY(strcmp(a->series.variant, b->series.variant),
                       strverscmp(a->series.knobs, b->series.knobs));
}

static int by_line(const void *left, const void *right) {
    const kz_drawn_series *a = left, *b = right;
    return KZ_ORDER_BY(by_chart(a, b), by_trial(a, b),
                       strcmp(a->series.device_uuid, b->series.device_uuid),
                       strcmp(a->series.label, b->series.label));
}

static int worst_chart_first(const void *left, const void *right) {
    const chart *a = left, *b = right;
    return KZ_ORDER_BY(kz_order_of(b->slower, a->slower),
                       by_line(a->timeline.drawn, b->timeline.drawn));
}

typedef KZ_LIST(chart) chart_list;

static chart_list plan_charts(writer *w) {
    chart_list charts = {0};
    KZ_SORT(&w->drawn, by_line);
    kz_drawn_series *drawn = w->drawn.items;
    for (int first = 0, end = 0; first < w->drawn.count; first = end) {
        chart c = {.slower = 1};
        for (int overlaid = 0; end < w->drawn.count; end++) {
            overlaid += end == first || by_trial(&drawn[end - 1], &drawn[end]) != 0;
            if (by_chart(&drawn[first], &drawn[end]) != 0 || overlaid > MOST_OVERLAID)
                break;
            c.overlaid = overlaid;
            c.runs += drawn[end].count;
            c.slower = fmax(c.slower, drawn[end].slower);
        }
        c.timeline = (kz_timeline){w->op, w->params, drawn + first, end - first};
        if (c.runs > end - first)
            KZ_PUSH(w->site, &charts, c);
    }
    KZ_SORT(&charts, worst_chart_first);
    return charts;
}

static void draw_chart(writer *w, const chart *c) {
    if (w->histories[c->slower > 1] >= kz_share_of(w->site, MOST_DRAWN)) {
        w->omitted++;
        return;
    }
    w->histories[c->slower > 1] += c->overlaid;
    bool is_new =
        w->sections.count == 0 || w->sections.items[w->sections.count - 1].params != w->params;
    if (is_new && !KZ_PUSH(w->site, &w->sections,
                           (section){w->params, sqlite3_str_new(NULL), INFINITY, c->slower}))
        return;
    section *s = &w->sections.items[w->sections.count - 1];
    for (int i = 0; i < c->timeline.count; i++)
        s->least_us = fmin(s->least_us, c->timeline.drawn[i].runs->median_us);
    s->runs += c->runs;
    kz_html(s->charts, c->slower > 1 ? "<div class=\"regressed\">" : "<div>");
    kz_draw_timeline(w->site, &c->timeline, s->charts);
    kz_html(s->charts, "</div>");
}

static void end_case(writer *w) {
    chart_list charts = plan_charts(w);
    for (int i = 0; i < charts.count && w->site->status == KZ_OK; i++)
        draw_chart(w, &charts.items[i]);
    free(charts.items);
    if (w->site->status == KZ_OK)
        kz_offer_sparklines(w->site, w->op, w->drawn.items, w->drawn.count);
    for (int i = 0; i < w->drawn.count; i++) {
        free(w->drawn.items[i].runs);
        free(w->drawn.items[i].steps);
    }
    w->drawn.count = 0;
}

static int worst_first(const void *left, const void *right) {
    const section *a = left, *b = right;
    return KZ_ORDER_BY(kz_order_of(b->slower, a->slower), kz_order_of(a->least_us, b->least_us));
}

/* The worst regressions are open; with none, the case that has the most to show. */
static void end_op(writer *w) {
    sqlite3_str *history = sqlite3_str_new(NULL);
    KZ_SORT(&w->sections, worst_first);
    section *sections = w->sections.items;
    bool regressed = w->sections.count && sections->slower > 1;
    int fullest = 0;
    for (int i = 0; i < w->sections.count; i++)
        fullest = sections[i].runs >= sections[fullest].runs ? i : fullest;
    for (int i = 0; i < w->sections.count; i++) {
        bool open = regressed ? sections[i].slower > 1 && i < MOST_UNFOLDED : i == fullest;
        kz_html(history, "<details class=\"case\" id=\"case-%s\"%s><summary>%s",
                KZ_DIGEST(sections[i].params).text, open ? " open" : "",
                kz_case_name(w->site, w->op->name, sections[i].params, NULL).text);
        if (sections[i].slower > 1)
            kz_html(history, " <span class=\"tag bad\">slower, %s</span>",
                    kz_change_text(sections[i].slower).text);
        kz_html(history, "</summary><div class=\"charts\">\n");
        kz_move_part(w->site, history, sections[i].charts);
        kz_html(history, "</div></details>\n");
    }
    if (w->sections.count == 0)
        kz_html(history, "<p class=\"muted\">A history starts with a case's second run. Runs of a "
                         "changed tree count only with <code>kzoo report --dirty</code>.</p>\n");
    kz_write_omitted(history, w->omitted, "chart");
    kz_write_op_page(w->site, w->op, history, regressed);
    w->sections.count = w->histories[0] = w->histories[1] = w->omitted = 0;
}

/* Speed-ups are grouped just as slowdowns are, but an acceptance means nothing to them. */
static kz_status add_changes(kz_changes *changes, const kz_series *series) {
    for (int i = 0; i < series->step_count; i++) {
        if (series->steps[i].persists)
            KZ_TRY(kz_add_slowdown(&changes->slowdowns, series, i));
        if (kz_is_lasting_speedup(series, i)) {
            kz_regressions *speedups = &changes->speedups;
            KZ_TRY(kz_add_slowdown(speedups, series, i));
            speedups->slowdowns.items[speedups->slowdowns.count - 1].step.accepted = false;
        }
    }
    return KZ_OK;
}

static kz_status take_series(void *closure, const kz_series *series) {
    writer *w = closure;
    kz_site *site = w->site;
    kz_timed_op *op = kz_find_timed_op(site, series->op);
    if (!op || strcmp(series->role, "mutant") == 0)
        return KZ_OK;
    KZ_TRY(add_changes(w->changes, series));
    const char *params = kz_keep(site, series->params);
    if (op != w->op || params != w->params)
        end_case(w);
    if (w->op && op != w->op)
        end_op(w);
    w->op = op;
    w->params = params;
    KZ_PUSH(site, &w->drawn, kz_copy_series(site, series));
    return site->status;
}

void kz_write_op_pages(kz_site *site, kz_changes *changes) {
    writer w = {site, changes};
    site->history = (kz_history){&site->db, site->report->label, site->report->with_dirty};
    kz_succeeds(site, kz_scan_history(&site->history, take_series, &w));
    end_case(&w);
    if (w.op)
        end_op(&w);
    for (int i = 0; i < site->ops.count && site->status == KZ_OK; i++) {
        w.op = &site->ops.items[i];
        if (!w.op->has_page)
            end_op(&w);
    }
    kz_succeeds(site, kz_group_slowdowns(&changes->slowdowns));
    kz_succeeds(site, kz_group_slowdowns(&changes->speedups));
    free(w.drawn.items);
    free(w.sections.items);
}

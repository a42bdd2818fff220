/* Deals the history's series out to the ops' pages. They arrive in the order of op and case, so
 * that only one case's are held at a time. */
#include "report/pages.h"
#include "report/sparklines.h"
#include "report/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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
    kz_list tracks, sections;
    int drawn[2]; /* in this op: without a regression, and with one */
    int omitted;
} dealer;

static int by_chart(const kz_track *a, const kz_track *b) {
    int order = strcmp(a->mode, b->mode);
    return order ? order : strcmp(a->device, b->device);
}

static int by_trial(const kz_track *a, const kz_track *b) {
    int order = strcmp(a->variant, b->variant);
    return order ? order : strverscmp(a->knobs, b->knobs);
}

static int by_line(const void *left, const void *right) {
    const kz_track *a = left, *b = right;
    int order = by_chart(a, b);
    order = order ? order : by_trial(a, b);
    order = order ? order : strcmp(a->card, b->card);
    return order ? order : strcmp(a->label, b->label);
}

static int worst_chart_first(const void *left, const void *right) {
    const chart *a = left, *b = right;
    int order = (a->slower < b->slower) - (a->slower > b->slower);
    return order ? order : by_line(a->timeline.tracks, b->timeline.tracks);
}

static kz_list plan_charts(dealer *d) {
    kz_list charts = {0};
    kz_sort(&d->tracks, sizeof(kz_track), by_line);
    kz_track *tracks = d->tracks.items;
    for (int first = 0, end = 0; first < d->tracks.count; first = end) {
        chart c = {.slower = 1};
        for (int overlaid = 0; end < d->tracks.count; end++) {
            overlaid += end == first || by_trial(&tracks[end - 1], &tracks[end]) != 0;
            if (by_chart(&tracks[first], &tracks[end]) != 0 || overlaid > MOST_OVERLAID)
                break;
            c.overlaid = overlaid;
            c.runs += tracks[end].count;
            c.slower = fmax(c.slower, tracks[end].slower);
        }
        c.timeline = (kz_timeline){d->op, d->params, tracks + first, end - first};
        chart *added = c.runs > end - first ? kz_push(d->site, &charts, sizeof *added) : NULL;
        if (added)
            *added = c;
    }
    kz_sort(&charts, sizeof(chart), worst_chart_first);
    return charts;
}

static void draw_chart(dealer *d, const chart *c) {
    if (d->drawn[c->slower > 1] >= kz_share_of(d->site, MOST_DRAWN)) {
        d->omitted++;
        return;
    }
    d->drawn[c->slower > 1] += c->overlaid;
    section *s = d->sections.count ? (section *)d->sections.items + d->sections.count - 1 : NULL;
    if (!s || s->params != d->params) {
        s = kz_push(d->site, &d->sections, sizeof *s);
        if (!s)
            return;
        *s = (section){d->params, sqlite3_str_new(NULL), INFINITY, c->slower};
    }
    for (int i = 0; i < c->timeline.count; i++)
        s->least_us = fmin(s->least_us, c->timeline.tracks[i].moments->median_us);
    s->runs += c->runs;
    kz_html(s->charts, c->slower > 1 ? "<div class=\"regressed\">" : "<div>");
    kz_draw_timeline(d->site, &c->timeline, s->charts);
    kz_html(s->charts, "</div>");
}

static void end_case(dealer *d) {
    kz_list charts = plan_charts(d);
    for (int i = 0; i < charts.count && d->site->status == KZ_OK; i++)
        draw_chart(d, (const chart *)charts.items + i);
    free(charts.items);
    if (d->site->status == KZ_OK)
        kz_offer_sparklines(d->site, d->op, d->params, d->tracks.items, d->tracks.count);
    for (int i = 0; i < d->tracks.count; i++)
        kz_free_track((kz_track *)d->tracks.items + i);
    d->tracks.count = 0;
}

static int worst_first(const void *left, const void *right) {
    const section *a = left, *b = right;
    if (a->slower != b->slower)
        return a->slower > b->slower ? -1 : 1;
    return (a->least_us > b->least_us) - (a->least_us < b->least_us);
}

/* The worst regressions are open; with none, the case that has the most to show. */
static void end_op(dealer *d) {
    sqlite3_str *history = sqlite3_str_new(NULL);
    kz_sort(&d->sections, sizeof(section), worst_first);
    section *sections = d->sections.items;
    bool regressed = d->sections.count && sections->slower > 1;
    int fullest = 0;
    for (int i = 0; i < d->sections.count; i++)
        fullest = sections[i].runs >= sections[fullest].runs ? i : fullest;
    for (int i = 0; i < d->sections.count; i++) {
        bool open = regressed ? sections[i].slower > 1 && i < MOST_UNFOLDED : i == fullest;
        kz_html(history, "<details class=\"case\" id=\"case-%s\"%s><summary>%s",
                KZ_DIGEST(sections[i].params).text, open ? " open" : "",
                kz_case_name(d->site, d->op->name, sections[i].params, NULL).text);
        if (sections[i].slower > 1)
            kz_html(history, " <span class=\"tag bad\">slower, %s</span>",
                    kz_change_text(sections[i].slower).text);
        kz_html(history, "</summary><div class=\"charts\">\n");
        kz_move_part(d->site, history, sections[i].charts);
        kz_html(history, "</div></details>\n");
    }
    if (d->sections.count == 0)
        kz_html(history, "<p class=\"muted\">A history starts with a case's second run. Runs of a "
                         "changed tree count only with <code>kzoo report --dirty</code>.</p>\n");
    kz_write_omitted(history, d->omitted, "chart");
    kz_write_op_page(d->site, d->op, history, regressed);
    d->sections.count = d->drawn[0] = d->drawn[1] = d->omitted = 0;
}

/* Speed-ups are grouped as slowdowns are, so they are handed over as the steps that stand. */
static kz_status add_speedups(kz_regressions *speedups, const kz_series *series) {
    kz_step *steps = calloc((size_t)series->step_count + 1, sizeof *steps);
    if (!steps)
        return kz_out_of_memory();
    for (int i = 0; i < series->step_count; i++) {
        steps[i] = series->steps[i];
        steps[i].standing = kz_is_lasting_speedup(series, i);
        steps[i].accepted = false;
    }
    kz_series faster = *series;
    faster.steps = steps;
    kz_status status = kz_add_slowdowns(speedups, &faster);
    free(steps);
    return status;
}

static kz_status take_series(void *closure, const kz_series *series) {
    dealer *d = closure;
    kz_site *site = d->site;
    kz_timed_op *op = kz_find_timed_op(site, series->op);
    if (!op || strcmp(series->role, "mutant") == 0)
        return KZ_OK;
    KZ_TRY(kz_add_slowdowns(&d->changes->slowdowns, series));
    KZ_TRY(add_speedups(&d->changes->speedups, series));
    const char *params = kz_keep(site, series->params, d->params);
    if (op != d->op || params != d->params)
        end_case(d);
    if (d->op && op != d->op)
        end_op(d);
    d->op = op;
    d->params = params;
    kz_track *track = site->status == KZ_OK ? kz_push(site, &d->tracks, sizeof *track) : NULL;
    if (track)
        kz_copy_series(site, series, track);
    return site->status;
}

void kz_write_op_pages(kz_site *site, kz_changes *changes) {
    dealer d = {site, changes};
    if (site->status == KZ_OK)
        site->status = kz_scan_history(site->report->db, site->report->filter, take_series, &d);
    end_case(&d);
    if (d.op)
        end_op(&d);
    for (int i = 0; i < site->ops.count && site->status == KZ_OK; i++) {
        d.op = (kz_timed_op *)site->ops.items + i;
        if (!d.op->has_page)
            end_op(&d);
    }
    if (site->status == KZ_OK)
        site->status = kz_group_slowdowns(&changes->slowdowns);
    if (site->status == KZ_OK)
        site->status = kz_group_slowdowns(&changes->speedups);
    free(d.tracks.items);
    free(d.sections.items);
}

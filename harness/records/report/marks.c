/* The steps and drifts of a history's chart: their marks, their labels, and the list below it. */
#include "report/pages.h"
#include "report/timeline.h"

#include <string.h>

/* A line's level is traced in pieces. A stray run gets a stroke of its own, while there is room. */
static void keep_labels_off(kz_chart *chart, const kz_line *l, bool with_strays) {
    enum { PIECES = 12, STRAY = 6 };
    const kz_moment *m = l->track->moments;
    int n = l->track->count, share = (int)kz_divide_up(n, PIECES);
    kz_pixel from = {0};
    for (int i = 0; i < n; i++) {
        kz_pixel to = kz_chart_pixel(chart, m[i].column, kz_height_in(l->lane, m[i].level_us));
        double y = kz_chart_pixel(chart, m[i].column, kz_height_in(l->lane, m[i].median_us)).y;
        if (with_strays && fabs(y - to.y) > STRAY &&
            chart->lettering.obstacle_count < KZ_MAX_OBSTACLES / 2)
            kz_add_obstacle(&chart->lettering, KZ_A_LINE, (kz_box){to.x, to.y, to.x, y});
        if (i % share != 0 && i + 1 < n && !m[i].step && !m[i + 1].step)
            continue;
        if (i > 0)
            kz_add_obstacle(&chart->lettering, KZ_A_LINE, (kz_box){from.x, from.y, to.x, to.y});
        from = to;
    }
}

/* A drift is a slope over a shaded stretch, since no one commit is to blame. */
static void draw_drift(kz_chart *chart, const kz_line *l, const kz_step *step) {
    const kz_moment *m = l->track->moments;
    kz_limits x = {m[step->first - 1].column, m[step->last].column};
    kz_limits y = {kz_height_in(l->lane, step->old_us),
                   kz_height_in(l->lane, step->old_us * step->ratio)};
    kz_chart_band(chart, x.low, (kz_limits){y.low, y.low}, kz_ceiling_look);
    kz_chart_band(chart, x.high, (kz_limits){fmin(y.low, y.high), fmax(y.low, y.high)},
                  kz_ceiling_look);
    kz_chart_break(chart, KZ_BANDS);
    kz_chart_stroke(chart, KZ_TRENDS, x, y, kz_ink_look);
    kz_chart_callout(chart, (x.low + x.high) / 2, (y.low + y.high) / 2, KZ_INK_FACE,
                     kz_step_label(step).text);
}

static void draw_step(kz_chart *chart, const kz_line *l, const kz_moment *m) {
    double x = (m[-1].column + m->column) / 2.0;
    kz_chart_stroke(chart, KZ_DASHES, (kz_limits){x, x}, (kz_limits){l->lane->bottom, l->lane->top},
                    m->step ? l->look : kz_ceiling_look);
    double us = m->step ? m->step->old_us * sqrt(m->step->ratio) : m->level_us;
    kz_chart_callout(chart, x, kz_height_in(l->lane, us),
                     m->step && m->step->confirmed ? KZ_INK_FACE : KZ_MUTED_FACE,
                     m->step ? kz_step_label(m->step).text : "new method");
}

typedef struct {
    const kz_line *line;
    const kz_moment *moment;
} change;

static int weight_of(const change *c) {
    const kz_step *step = c->moment->step;
    return !step ? 1 : kz_is_regression(step) ? 3 : step->confirmed ? 2 : 0;
}

/* The regressions, and then the latest: those get the room for their labels. */
static int by_weight(const void *left, const void *right) {
    const change *a = left, *b = right;
    int order = weight_of(b) - weight_of(a);
    order = order ? order : b->moment->column - a->moment->column;
    return order ? order : (int)(a->line - b->line);
}

/* What shows on several lines of a variant at once is told once, and a new method for all. */
static bool repeats(const kz_chart *chart, const change *a, const change *b) {
    enum { APART = 4 };
    const kz_step *s = a->moment->step, *t = b->moment->step;
    double apart = fabs(kz_chart_pixel(chart, a->moment->column, 0).x -
                        kz_chart_pixel(chart, b->moment->column, 0).x);
    if (!s || !t)
        return s == t && apart <= APART;
    if (a->line == b->line || a->line->lane != b->line->lane || s->kind != t->kind ||
        (s->ratio > 1) != (t->ratio > 1) ||
        strcmp(a->line->track->variant, b->line->track->variant) != 0)
        return false;
    return apart <= APART || (a->moment->column <= b->line->track->moments[t->last].column &&
                              b->moment->column <= a->line->track->moments[s->last].column);
}

kz_list kz_draw_changes(kz_drawing *d) {
    enum { MOST = 24 };
    kz_list list = {0};
    for (const kz_line *l = d->lines; l < d->lines + d->count; l++)
        for (int i = 1; i < l->track->count; i++) {
            const kz_moment *m = &l->track->moments[i];
            change *c = kz_starts_a_level(m) ? kz_push(d->chart.site, &list, sizeof *c) : NULL;
            if (c)
                *c = (change){l, m};
        }
    for (int i = 0; i < d->count && list.count; i++)
        keep_labels_off(&d->chart, &d->lines[i], d->lines[i].track->count <= KZ_DENSE_RUNS);
    kz_sort(&list, sizeof(change), by_weight);
    change *changes = list.items;
    int kept = 0;
    for (const change *c = changes; c && c < changes + list.count && kept < MOST; c++) {
        int earlier = 0;
        while (earlier < kept && !repeats(&d->chart, &changes[earlier], c))
            earlier++;
        if (earlier < kept)
            continue;
        changes[kept++] = *c;
        if (c->moment->step && c->moment->step->kind == KZ_DRIFT)
            draw_drift(&d->chart, c->line, c->moment->step);
        else
            draw_step(&d->chart, c->line, c->moment);
    }
    list.count = kept;
    return list;
}

static void write_when(kz_site *site, sqlite3_str *part, const char *word, const kz_moment *m) {
    kz_html(part, " %s %s", word, *m->commit->id ? "" : m->date);
    if (*m->commit->id)
        kz_write_commit(site, part, m->commit->id);
}

/* A picture holds no links, so the confirmed changes are listed under it, with their commits. */
void kz_list_changes(kz_site *site, sqlite3_str *part, const kz_list *drawn) {
    const change *changes = drawn->items;
    enum { MOST = 5 };
    for (int i = 0; i < drawn->count && i < MOST && weight_of(&changes[i]) >= 2; i++) {
        const kz_track *track = changes[i].line->track;
        const kz_step *step = changes[i].moment->step;
        kz_html(part, "<p class=\"change\">");
        kz_write_variant(part, kz_variant_name(site, track->variant, track->knobs).text,
                         changes[i].line->look);
        kz_html(part, " <b class=\"%s\">%s</b>", kz_is_regression(step) ? "behind" : "",
                kz_step_label(step).text);
        write_when(site, part, step->kind == KZ_STEP ? "at" : "from", changes[i].moment);
        if (step->kind == KZ_DRIFT)
            write_when(site, part, "to", &track->moments[step->last]);
        kz_html(part, "%s</p>", step->accepted ? ", accepted" : "");
    }
}

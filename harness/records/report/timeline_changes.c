/* The steps and drifts of a history's chart: their marks, their labels, and the list below it. */
#include "report/pages.h"
#include "report/timeline.h"

/* A line's level is traced in pieces. A stray run gets a stroke of its own, while there is room. */
static void keep_labels_off(kz_chart *chart, const kz_line *l, bool with_strays) {
    enum { PIECES = 12, STRAY = 6 };
    const kz_drawn_run *m = l->drawn->runs;
    int n = l->drawn->count, share = (int)kz_divide_up(n, PIECES);
    kz_pixel from = {0};
    for (int i = 0; i < n; i++) {
        kz_pixel to = kz_chart_pixel(chart, m[i].column, kz_height_in(l->segment, m[i].level_us));
        double y = kz_chart_pixel(chart, m[i].column, kz_height_in(l->segment, m[i].median_us)).y;
        if (with_strays && fabs(y - to.y) > STRAY && chart->obstacle_count < KZ_MAX_OBSTACLES / 2)
            kz_add_obstacle(chart, KZ_A_LINE, (kz_box){to.x, to.y, to.x, y});
        if (i % share != 0 && i + 1 < n && !m[i].step && !m[i + 1].step)
            continue;
        if (i > 0)
            kz_add_obstacle(chart, KZ_A_LINE, (kz_box){from.x, from.y, to.x, to.y});
        from = to;
    }
}

/* A drift is a slope over a shaded stretch, since no one commit is to blame. */
static void draw_drift(kz_chart *chart, const kz_line *l, const kz_step *step) {
    const kz_drawn_run *m = l->drawn->runs;
    kz_limits x = {m[step->first - 1].column, m[step->last].column};
    kz_limits y = {kz_height_in(l->segment, step->old_us),
                   kz_height_in(l->segment, step->old_us * step->ratio)};
    kz_chart_band(chart, x.low, (kz_limits){y.low, y.low}, kz_ceiling_look);
    kz_chart_band(chart, x.high, (kz_limits){fmin(y.low, y.high), fmax(y.low, y.high)},
                  kz_ceiling_look);
    kz_chart_break(chart, KZ_BANDS);
    kz_chart_stroke(chart, KZ_TRENDS, x, y, kz_ink_look);
    kz_chart_callout(chart, (x.low + x.high) / 2, (y.low + y.high) / 2, KZ_INK_FACE,
                     kz_step_label(step).text);
}

static void draw_step(kz_chart *chart, const kz_line *l, const kz_drawn_run *m) {
    double x = (m[-1].column + m->column) / 2.0;
    kz_chart_stroke(chart, KZ_DASHES, (kz_limits){x, x},
                    (kz_limits){l->segment->bottom, l->segment->top},
                    m->step ? l->look : kz_ceiling_look);
    double us = m->step ? m->step->old_us * sqrt(m->step->ratio) : m->level_us;
    kz_chart_callout(chart, x, kz_height_in(l->segment, us),
                     m->step && m->step->confirmed ? KZ_INK_FACE : KZ_MUTED_FACE,
                     m->step ? kz_step_label(m->step).text : "new method");
}

typedef struct {
    const kz_line *line;
    const kz_drawn_run *run;
} change;

static int weight_of(const change *c) {
    const kz_step *step = c->run->step;
    return !step ? 1 : kz_is_regression(step) ? 3 : step->confirmed ? 2 : 0;
}

/* The regressions, and then the latest: those get the room for their labels. */
static int by_weight(const void *left, const void *right) {
    const change *a = left, *b = right;
    return KZ_ORDER_BY(weight_of(b) - weight_of(a), b->run->column - a->run->column,
                       (int)(a->line - b->line));
}

/* What shows on several lines of a variant at once is told once, and a new method for all. */
static bool repeats(const kz_chart *chart, const change *a, const change *b) {
    enum { APART = 4 };
    const kz_step *s = a->run->step, *t = b->run->step;
    double apart = fabs(kz_chart_pixel(chart, a->run->column, 0).x -
                        kz_chart_pixel(chart, b->run->column, 0).x);
    if (!s || !t)
        return s == t && apart <= APART;
    if (a->line == b->line || a->line->segment != b->line->segment || s->kind != t->kind ||
        (s->ratio > 1) != (t->ratio > 1) ||
        strcmp(a->line->drawn->series.variant, b->line->drawn->series.variant) != 0)
        return false;
    return apart <= APART || (a->run->column <= b->line->drawn->runs[t->last].column &&
                              b->run->column <= a->line->drawn->runs[s->last].column);
}

static void write_when(kz_site *site, sqlite3_str *part, const char *word, const kz_drawn_run *m) {
    kz_html(part, " %s %s", word, *m->commit->id ? "" : m->date);
    if (*m->commit->id)
        kz_write_commit(site, part, m->commit->id);
}

/* A picture holds no links, so the confirmed changes are listed under it, with their commits. */
static void list_changes(kz_site *site, sqlite3_str *part, const change *changes, int count) {
    enum { MOST = 5 };
    for (int i = 0; i < count && i < MOST && weight_of(&changes[i]) >= 2; i++) {
        const kz_drawn_series *drawn = changes[i].line->drawn;
        const kz_step *step = changes[i].run->step;
        kz_html(part, "<p class=\"change\">");
        kz_write_variant(part,
                         kz_variant_name(site, drawn->series.variant, drawn->series.knobs).text,
                         changes[i].line->look);
        kz_html(part, " <b class=\"%s\">%s</b>", kz_is_regression(step) ? "behind" : "",
                kz_step_label(step).text);
        write_when(site, part, step->kind == KZ_STEP ? "at" : "from", changes[i].run);
        if (step->kind == KZ_DRIFT)
            write_when(site, part, "to", &drawn->runs[step->last]);
        kz_html(part, "%s</p>", step->accepted ? ", accepted" : "");
    }
}

void kz_finish_timeline(kz_drawing *d, sqlite3_str *part) {
    enum { MOST = 24 };
    KZ_LIST(change) list = {0};
    for (const kz_line *l = d->lines.items; l < d->lines.items + d->lines.count; l++)
        for (int i = 1; i < l->drawn->count; i++)
            if (kz_starts_a_level(&l->drawn->runs[i]))
                KZ_PUSH(d->chart.site, &list, (change){l, &l->drawn->runs[i]});
    for (int i = 0; i < d->lines.count && list.count; i++)
        keep_labels_off(&d->chart, &d->lines.items[i],
                        d->lines.items[i].drawn->count <= KZ_DENSE_RUNS);
    KZ_SORT(&list, by_weight);
    change *changes = list.items;
    int kept = 0;
    for (const change *c = changes; c && c < changes + list.count && kept < MOST; c++) {
        int earlier = 0;
        while (earlier < kept && !repeats(&d->chart, &changes[earlier], c))
            earlier++;
        if (earlier < kept)
            continue;
        changes[kept++] = *c;
        if (c->run->step && c->run->step->kind == KZ_DRIFT)
            draw_drift(&d->chart, c->line, c->run->step);
        else
            draw_step(&d->chart, c->line, c->run);
    }
    kz_end_chart(&d->chart, part);
    list_changes(d->chart.site, part, changes, kept);
    free(changes);
}

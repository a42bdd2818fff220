/* The overview's sparklines. One series speaks for an op on a card: its worst regression, else its
 * largest speed-up, else the fastest variant on its longest-running case. A sparkline is a few
 * dozen points with no axes, so it is written into the page, whose colours it takes. */
#include "report/timeline.h"

#include "history/estimates.h"
#include "report/pages.h"

enum { WIDTH = 120, HEIGHT = 28, EDGE = 3, BUCKETS = 40, MOST_POINTS = 2 * BUCKETS };

/* How well a series would speak for its op. */
typedef struct {
    double slower, faster, last_us, last_seconds;
    bool is_peer, is_hot;
} merit;

typedef struct kz_sparkline {
    const kz_timed_op *op;
    kz_series series;
    merit merit;
    kz_word change;
    int count;
    struct {
        float x, y;
    } points[MOST_POINTS];
} sparkline;

static merit merit_of(const kz_drawn_series *drawn) {
    const kz_drawn_run *last = &drawn->runs[drawn->count - 1];
    return (merit){drawn->slower,
                   drawn->faster,
                   last->level_us,
                   last->seconds,
                   strcmp(drawn->series.role, "peer") == 0,
                   strcmp(drawn->series.mode, "hot") == 0};
}

static bool is_better(merit a, merit b, bool of_one_case) {
    const double a_fortnight = 14 * 86400;
    if (a.slower != b.slower)
        return a.slower > b.slower;
    if (fabs(a.last_seconds - b.last_seconds) > a_fortnight)
        return a.last_seconds > b.last_seconds;
    if (a.faster != b.faster)
        return a.faster < b.faster;
    if (a.is_peer != b.is_peer || a.is_hot != b.is_hot)
        return 2 * a.is_peer + a.is_hot < 2 * b.is_peer + b.is_hot;
    return of_one_case ? a.last_us < b.last_us : a.last_us > b.last_us;
}

/* The runs of a bucket, which ends at a step, stand as their median; those of an erratic stretch as
 * the fastest and the slowest in turn. */
static void trace(sparkline *s, const kz_drawn_series *drawn) {
    enum { SAMPLE = 15 };
    const kz_drawn_run *m = drawn->runs;
    int n = drawn->count, share = (int)kz_divide_up(n, BUCKETS);
    double middle = sqrt(drawn->span.low * drawn->span.high);
    double range = fmax(log(drawn->span.high / drawn->span.low), 0.12);
    bool erratic = false, cuts = drawn->step_count < MOST_POINTS - BUCKETS;
    for (int first = 0, end; first < n; first = end) {
        for (end = first + 1; end < n && end < first + share && !(cuts && m[end].step);)
            end++;
        erratic = m[first].step ? m[first].step->kind == KZ_ERRATIC : erratic;
        double times[SAMPLE];
        int count = (int)kz_min(end - first, SAMPLE);
        for (int i = 0; i < count; i++)
            times[i] = erratic ? m[end - 1 - i].median_us : m[end - 1 - i].level_us;
        double us = kz_select_rank(times, count, erratic ? s->count % 2 * (count - 1) : count / 2);
        double depth = fmin(fmax(0.5 - log(us / middle) / range, 0), 1);
        s->points[s->count].x =
            (float)(EDGE + (WIDTH - 2.0 * EDGE) * (first ? end - 1 : 0) / (n - 1));
        s->points[s->count++].y = (float)(EDGE + (HEIGHT - 2 * EDGE) * depth);
    }
}

static kz_word change_of(const kz_drawn_series *drawn) {
    kz_step total = {.ratio = drawn->slower > 1 ? drawn->slower : drawn->faster, .confirmed = true};
    for (const kz_step *step = drawn->steps; step < drawn->steps + drawn->step_count; step++)
        total.kind = kz_is_regression(step) ? step->kind : total.kind;
    if (total.ratio != 1)
        return kz_step_label(&total);
    const kz_step *last = drawn->step_count ? &drawn->steps[drawn->step_count - 1] : NULL;
    return last && last->persists ? kz_step_label(last) : (kz_word){""};
}

static void offer(kz_site *site, const kz_timed_op *op, const kz_drawn_series *drawn) {
    sparkline *all = site->sparklines.items, *held = NULL;
    for (int i = site->sparklines.count - 1; i >= 0 && all[i].op == op && !held; i--)
        held = kz_share_a_card(&all[i].series, &drawn->series) ? &all[i] : NULL;
    if (held && !is_better(merit_of(drawn), held->merit, false))
        return;
    sparkline s = {op, drawn->series, merit_of(drawn), change_of(drawn)};
    trace(&s, drawn);
    if (held)
        *held = s;
    else
        KZ_PUSH(site, &site->sparklines, s);
}

void kz_offer_sparklines(kz_site *site, const kz_timed_op *op, const kz_drawn_series *drawn,
                         int count) {
    KZ_LIST(const kz_drawn_series *) best = {0}; /* on each card */
    for (int t = 0, i; t < count; t++) {
        if (drawn[t].count < 2)
            continue;
        for (i = 0; i < best.count && !kz_share_a_card(&best.items[i]->series, &drawn[t].series);)
            i++;
        if (i == best.count)
            KZ_PUSH(site, &best, &drawn[t]);
        else if (is_better(merit_of(&drawn[t]), merit_of(best.items[i]), true))
            best.items[i] = &drawn[t];
    }
    for (int i = 0; i < best.count; i++)
        offer(site, op, best.items[i]);
    free(best.items);
}

/* ---- The table ---- */

static void write_sparkline(kz_site *site, sqlite3_str *page, const sparkline *s) {
    kz_phrase name =
        kz_phrase_of("%s\t%s", kz_variant_name(site, s->series.variant, s->series.knobs).text,
                     kz_case_name(site, s->op->name, s->series.params, s->series.mode).text);
    kz_html(page,
            "<a class=\"%s\" href=\"%s#case-%s\" data-tip=\"%s\t%s runs, the last %s\">"
            "<svg class=\"sparkline\" width=\"%d\" height=\"%d\" role=\"img\" aria-label=\"%s\">"
            "<polyline points=\"",
            s->merit.slower > 1   ? "slower"
            : s->merit.faster < 1 ? "faster"
                                  : "steady",
            kz_op_page(s->op).text, KZ_DIGEST(s->series.params).text, name.text,
            kz_count_text(s->series.count).text, kz_duration_text(s->merit.last_us).text, WIDTH,
            HEIGHT, name.text);
    for (int i = 0; i < s->count; i++)
        sqlite3_str_appendf(page, "%s%.1f,%.1f", i ? " " : "", s->points[i].x, s->points[i].y);
    sqlite3_str_appendf(page, "\"></polyline><circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\"></circle>",
                        s->points[s->count - 1].x, s->points[s->count - 1].y);
    kz_html(page, "</svg><b>%s</b></a>", s->change.text);
}

static int by_card(const void *left, const void *right) {
    const kz_series *a = &((const sparkline *)left)->series,
                    *b = &((const sparkline *)right)->series;
    return KZ_ORDER_BY(kz_starts_with(a->device_uuid, "CPU-") -
                           kz_starts_with(b->device_uuid, "CPU-"),
                       strcmp(a->device, b->device), strcmp(a->device_uuid, b->device_uuid));
}

static int by_op_and_card(const void *left, const void *right) {
    const sparkline *a = left, *b = right;
    return KZ_ORDER_BY((int)(a->op - b->op), by_card(a, b));
}

void kz_write_sparklines(kz_site *site, sqlite3_str *page) {
    if (site->sparklines.count == 0)
        return;
    kz_html(page, "<h2 id=\"trends\">Trends <small>Time, commit by commit: each op's worst "
                  "regression, else its largest speed-up, else its fastest variant.</small></h2>\n"
                  "<div class=\"scroll\"><table class=\"trends\"><thead><tr><td></td>");
    KZ_LIST(sparkline) columns = {0};
    KZ_SORT(&site->sparklines, by_card);
    const sparkline *all = site->sparklines.items, *end = all + site->sparklines.count;
    for (const sparkline *s = all; s < end; s++)
        if ((s == all || by_card(s - 1, s) != 0) && KZ_PUSH(site, &columns, *s))
            kz_html(page, "<th>%s<small>%s</small></th>", s->series.device,
                    kz_card_text(s->series.device_uuid).text);
    kz_html(page, "</tr></thead>\n<tbody>\n");
    KZ_SORT(&site->sparklines, by_op_and_card);
    for (const sparkline *s = all; s < end && site->status == KZ_OK;) {
        const kz_timed_op *op = s->op;
        kz_html(page, "<tr><th><a href=\"%s#history\">%s</a></th>", kz_op_page(op).text, op->name);
        for (const sparkline *column = columns.items; column < columns.items + columns.count;
             column++) {
            kz_html(page, "<td data-card=\"%s, %s\">", column->series.device,
                    kz_card_text(column->series.device_uuid).text);
            if (s < end && s->op == op && by_card(s, column) == 0)
                write_sparkline(site, page, s++);
            kz_html(page, "</td>");
        }
        kz_html(page, "</tr>\n");
    }
    kz_html(page, "</tbody></table></div>\n");
    free(columns.items);
}

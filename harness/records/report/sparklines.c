/* A sparkline is a few dozen points with no axes, so it is written into the page, whose colours it
 * takes. */
#include "report/sparklines.h"

#include "history/estimates.h"
#include "report/pages.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 120, HEIGHT = 28, EDGE = 3, BUCKETS = 40, MOST_POINTS = 2 * BUCKETS };

/* How well a series would speak for its op. */
typedef struct {
    double slower, faster, last_us, last_seconds;
    bool is_peer, is_hot;
} merit;

typedef struct {
    const kz_timed_op *op;
    const char *device, *card, *params, *variant, *knobs, *mode;
    merit merit;
    kz_word change;
    int runs, count;
    struct {
        float x, y;
    } points[MOST_POINTS];
} sparkline;

static merit merit_of(const kz_track *track) {
    const kz_moment *last = &track->moments[track->count - 1];
    return (merit){track->slower,
                   track->faster,
                   last->level_us,
                   last->seconds,
                   strcmp(track->role, "peer") == 0,
                   strcmp(track->mode, "hot") == 0};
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
static void trace(sparkline *s, const kz_track *track) {
    enum { SAMPLE = 15 };
    const kz_moment *m = track->moments;
    int n = track->count, share = (int)kz_divide_up(n, BUCKETS);
    double middle = sqrt(track->span.low * track->span.high);
    double range = fmax(log(track->span.high / track->span.low), 0.12);
    bool erratic = false, cuts = track->step_count < MOST_POINTS - BUCKETS;
    for (int first = 0, end; first < n; first = end) {
        for (end = first + 1; end < n && end < first + share && !(cuts && m[end].step);)
            end++;
        erratic = m[first].step ? m[first].step->kind == KZ_ERRATIC : erratic;
        double times[SAMPLE];
        int count = (int)kz_min(end - first, SAMPLE);
        for (int i = 0; i < count; i++)
            times[i] = erratic ? m[end - 1 - i].median_us : m[end - 1 - i].level_us;
        double us = kz_select_rank(times, count, erratic ? s->count % 2 * (count - 1) : count / 2);
        double place = fmin(fmax(0.5 - log(us / middle) / range, 0), 1);
        s->points[s->count].x =
            (float)(EDGE + (WIDTH - 2.0 * EDGE) * (first ? end - 1 : 0) / (n - 1));
        s->points[s->count++].y = (float)(EDGE + (HEIGHT - 2 * EDGE) * place);
    }
}

static kz_word change_of(const kz_track *track) {
    kz_step total = {.ratio = track->slower > 1 ? track->slower : track->faster, .confirmed = true};
    for (const kz_step *step = track->steps; step < track->steps + track->step_count; step++)
        total.kind = kz_is_regression(step) ? step->kind : total.kind;
    if (total.ratio != 1)
        return kz_step_label(&total);
    const kz_step *last = track->step_count ? &track->steps[track->step_count - 1] : NULL;
    return last && last->standing ? kz_step_label(last) : (kz_word){""};
}

static bool is_on(const sparkline *s, const char *device, const char *card) {
    return strcmp(s->card, card) == 0 && strcmp(s->device, device) == 0;
}

static void offer(kz_site *site, const kz_timed_op *op, const char *params, const kz_track *track) {
    sparkline *all = site->sparklines.items, *s = NULL;
    for (int i = site->sparklines.count - 1; i >= 0 && all[i].op == op && !s; i--)
        s = is_on(&all[i], track->device, track->card) ? &all[i] : NULL;
    if (s && !is_better(merit_of(track), s->merit, false))
        return;
    s = s ? s : kz_push(site, &site->sparklines, sizeof *s);
    if (!s)
        return;
#define KEEP(FIELD) .FIELD = kz_keep(site, track->FIELD, s->FIELD)
    *s = (sparkline){op,          KEEP(device), KEEP(card),      .params = params, KEEP(variant),
                     KEEP(knobs), KEEP(mode),   merit_of(track), change_of(track), track->count};
#undef KEEP
    trace(s, track);
}

void kz_offer_sparklines(kz_site *site, const kz_timed_op *op, const char *params,
                         const kz_track *tracks, int count) {
    kz_list list = {0};
    for (const kz_track *t = tracks; t < tracks + count; t++) {
        const kz_track **leaders = list.items;
        int i = 0;
        while (i < list.count && (strcmp(leaders[i]->card, t->card) != 0 ||
                                  strcmp(leaders[i]->device, t->device) != 0))
            i++;
        if (t->count < 2 || (i < list.count && !is_better(merit_of(t), merit_of(leaders[i]), true)))
            continue;
        const kz_track **leader =
            i < list.count ? &leaders[i] : kz_push(site, &list, sizeof(kz_track *));
        if (leader)
            *leader = t;
    }
    for (int i = 0; i < list.count; i++)
        offer(site, op, params, ((const kz_track **)list.items)[i]);
    free(list.items);
}

/* ---- The table ---- */

static void write_sparkline(kz_site *site, sqlite3_str *page, const sparkline *s) {
    kz_phrase name = kz_phrase_of("%s\t%s", kz_variant_name(site, s->variant, s->knobs).text,
                                  kz_case_name(site, s->op->name, s->params, s->mode).text);
    kz_html(page,
            "<a class=\"%s\" href=\"%s#case-%s\" data-tip=\"%s\t%s runs, the last %s\">"
            "<svg class=\"sparkline\" width=\"%d\" height=\"%d\" role=\"img\" aria-label=\"%s\">"
            "<polyline points=\"",
            s->merit.slower > 1   ? "slower"
            : s->merit.faster < 1 ? "faster"
                                  : "steady",
            kz_op_page(s->op).text, KZ_DIGEST(s->params).text, name.text,
            kz_count_text(s->runs).text, kz_duration_text(s->merit.last_us).text, WIDTH, HEIGHT,
            name.text);
    for (int i = 0; i < s->count; i++)
        sqlite3_str_appendf(page, "%s%.1f,%.1f", i ? " " : "", s->points[i].x, s->points[i].y);
    sqlite3_str_appendf(page, "\"></polyline><circle cx=\"%.1f\" cy=\"%.1f\" r=\"2\"></circle>",
                        s->points[s->count - 1].x, s->points[s->count - 1].y);
    kz_html(page, "</svg><b>%s</b></a>", s->change.text);
}

static int by_card(const void *left, const void *right) {
    const sparkline *a = left, *b = right;
    int order = kz_starts_with(a->card, "CPU-") - kz_starts_with(b->card, "CPU-");
    order = order ? order : strcmp(a->device, b->device);
    return order ? order : strcmp(a->card, b->card);
}

static int by_op_and_card(const void *left, const void *right) {
    const sparkline *a = left, *b = right;
    return a->op != b->op ? (int)(a->op - b->op) : by_card(a, b);
}

static kz_list write_headings(kz_site *site, sqlite3_str *page) {
    kz_list columns = {0};
    kz_sort(&site->sparklines, sizeof(sparkline), by_card);
    const sparkline *all = site->sparklines.items;
    for (const sparkline *s = all; s < all + site->sparklines.count; s++) {
        bool is_new = s == all || by_card(s - 1, s) != 0;
        sparkline *column = is_new ? kz_push(site, &columns, sizeof *column) : NULL;
        if (column) {
            *column = *s;
            kz_html(page, "<th>%s<small>%s</small></th>", s->device, kz_card_text(s->card).text);
        }
    }
    return columns;
}

void kz_write_sparklines(kz_site *site, sqlite3_str *page) {
    if (site->sparklines.count == 0)
        return;
    kz_html(page, "<h2 id=\"trends\">Trends <small>Time, commit by commit: each op's worst "
                  "regression, else its largest speed-up, else its fastest variant.</small></h2>\n"
                  "<div class=\"scroll\"><table class=\"trends\"><thead><tr><td></td>");
    kz_list list = write_headings(site, page);
    kz_html(page, "</tr></thead>\n<tbody>\n");
    kz_sort(&site->sparklines, sizeof(sparkline), by_op_and_card);
    const sparkline *columns = list.items, *s = site->sparklines.items;
    for (const sparkline *end = s + site->sparklines.count; s < end && site->status == KZ_OK;) {
        const kz_timed_op *op = s->op;
        kz_html(page, "<tr><th><a href=\"%s#history\">%s</a></th>", kz_op_page(op).text, op->name);
        for (const sparkline *column = columns; column < columns + list.count; column++) {
            kz_html(page, "<td data-card=\"%s, %s\">", column->device,
                    kz_card_text(column->card).text);
            if (s < end && s->op == op && by_card(s, column) == 0)
                write_sparkline(site, page, s++);
            kz_html(page, "</td>");
        }
        kz_html(page, "</tr>\n");
    }
    kz_html(page, "</tbody></table></div>\n");
    free(list.items);
}

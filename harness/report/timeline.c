/* Runs are spaced evenly, so that ten in a minute show as well as ten in a year. Each variant has a
 * scale of its own: beside one that is 50 times slower, a step of 3% would not show. */
#include "report/timeline.h"

#include "history/estimates.h"
#include "report/chart.h"

#include <stdlib.h>
#include <string.h>

enum { HEIGHT = 110, COLUMNS = 300, MARKED_RUNS = 40 };

/* The marks that tell the cards apart; the colour is the variant's. */
static const int card_marks[] = {7, 9, 5, 13, 11, 15};

static int by_time(const void *left, const void *right) {
    const kz_moment *a = *(kz_moment *const *)left, *b = *(kz_moment *const *)right;
    if (a->seconds != b->seconds)
        return a->seconds < b->seconds ? -1 : 1;
    return a->rank - b->rank;
}

static kz_word tick_text(const kz_moment *m, bool within_a_day) {
    const char *text = within_a_day && strlen(m->date) > 11 ? m->date + 11 : m->date;
    return kz_format("%.*s", (int)strspn(text, "0123456789-:"), text);
}

static kz_scale rank_runs(kz_site *site, kz_track *tracks, int count, kz_word *label) {
    kz_list list = {0};
    for (int t = 0; t < count; t++)
        for (int i = 0; i < tracks[t].moments.count; i++) {
            kz_moment *m = (kz_moment *)tracks[t].moments.items + i;
            kz_moment **place = kz_push(site, &list, sizeof(kz_moment *));
            m->rank = list.count;
            if (place)
                *place = m;
        }
    kz_sort(&list, sizeof(kz_moment *), by_time);
    kz_moment **sorted = list.items;
    int last = list.count - 1;
    for (int i = 0; i <= last; i++)
        sorted[i]->rank = i;
    kz_scale scale = {-0.04 * last, 1.04 * last, false, label->text, .gridless = true};
    bool one_day = last > 0 && strncmp(sorted[0]->date, sorted[last]->date, 10) == 0;
    *label = kz_format("%s runs%s%.*s, UTC", kz_count_text(list.count).text, one_day ? " on " : "",
                       one_day ? 10 : 0, one_day ? sorted[0]->date : "");
    for (int i = 0; i <= 2 && last > 0; i++)
        if (i != 1 || last > 1)
            scale.ticks[scale.tick_count++] =
                (kz_tick){floor(i * 0.5 * last), tick_text(sorted[i * last / 2], one_day)};
    free(list.items);
    return scale;
}

/* A lone outlier must not flatten the rest, so in a long series each run but the last counts as
 * the median of its neighbours. */
static kz_limits span_of(const kz_track *tracks, int count) {
    enum { LONG = 20, REACH = 2, WINDOW = 2 * REACH + 1 };
    kz_limits span = KZ_NO_LIMITS;
    for (int t = 0; t < count; t++) {
        const kz_moment *m = tracks[t].moments.items;
        int n = tracks[t].moments.count;
        for (int i = 0; i < n; i++) {
            double level = m[i].median_us, nearby[WINDOW];
            if (n >= LONG && i < n - 1) {
                for (int j = 0; j < WINDOW; j++)
                    nearby[j] = m[kz_min(kz_max(i - REACH, 0), n - WINDOW) + j].median_us;
                level = kz_select_rank(nearby, WINDOW, REACH);
            }
            kz_widen_limits(&span, level);
            kz_widen_limits(&span, level * fmax(m[i].low_us / m[i].median_us, 0.9));
            kz_widen_limits(&span, level * fmin(m[i].high_us / m[i].median_us, 1.1));
        }
    }
    return span.low <= span.high ? span : (kz_limits){1, 1};
}

/* With at least 6% to spare, so that noise looks as small as it is. */
static kz_scale time_scale(kz_limits span, double *unit_us) {
    static const char *const labels[] = {"time, ns", "time, µs", "time, ms", "time, s"};
    int unit = (int)fmin(fmax(floor(log10(span.high) / 3) + 1, 0), KZ_COUNT(labels) - 1);
    *unit_us = pow(1000, unit - 1);
    double room = fmax(0.3 * (span.high - span.low), 0.035 * span.high);
    span = (kz_limits){fmax(span.low - 0.7 * room, 0) / *unit_us, (span.high + room) / *unit_us};
    return kz_linear_scale(span, 6, labels[unit]);
}

typedef struct {
    kz_chart chart;
    double unit_us;
    kz_look look;
} timeline;

static double height_of(const timeline *l, double us) {
    return fmin(fmax(us / l->unit_us, l->chart.plan.y.from), l->chart.plan.y.to);
}

static bool is_off_scale(const timeline *l, const kz_moment *m) {
    return height_of(l, m->median_us) != m->median_us / l->unit_us;
}

static void add_tip(timeline *l, const kz_moment *m, const char *name) {
    kz_word step = kz_format("\ta step of %s%s", kz_change_text(m->step).text,
                             m->accepted    ? ", accepted"
                             : m->confirmed ? ""
                                            : ", unconfirmed");
    kz_chart_tip(&l->chart, m->rank, height_of(l, m->median_us), "%s\t%s%s\t%s%s%s%s", m->commit,
                 kz_interval_text(m->median_us, m->low_us, m->high_us).text,
                 m->verified ? "" : ", unverified", m->date, *name ? ", " : "", name,
                 m->step > 0     ? step.text
                 : m->new_method ? "\tthe first run of a new method"
                                 : "");
}

static void draw_moment(timeline *l, const kz_moment *m, const char *name, bool with_mark) {
    double y = height_of(l, m->median_us);
    add_tip(l, m, name);
    if (is_off_scale(l, m)) {
        kz_chart_mark(&l->chart, m->rank, y, (kz_look){l->look.colour, 2}, 0.9);
        return;
    }
    kz_limits band = {height_of(l, m->low_us), height_of(l, m->high_us)};
    kz_chart_band(&l->chart, m->rank, band, l->look);
    kz_chart_vertex(&l->chart, KZ_LINES, m->rank, y, l->look);
    if (with_mark)
        kz_chart_mark(&l->chart, m->rank, y, m->verified ? l->look : kz_hollow(l->look), 0.65);
}

static bool starts_a_level(const kz_moment *m) {
    return m->step != 0 || m->new_method;
}

/* Where many runs share a column of pixels, the fastest and the slowest stand for them, with those
 * on either side of a step. */
static void draw_track(timeline *l, const kz_track *track, const char *name) {
    const kz_moment *m = track->moments.items;
    int n = track->moments.count, share = (int)kz_divide_up(n, COLUMNS), due = n / 16;
    for (int first = 0; first < n; first += share) {
        int end = (int)kz_min(first + share, n), fastest = first, slowest = first;
        for (int i = first; i < end; i++) {
            fastest = m[i].median_us < m[fastest].median_us ? i : fastest;
            slowest = m[i].median_us >= m[slowest].median_us ? i : slowest;
        }
        for (int i = first; i < end; i++) {
            if (i != fastest && i != slowest && i + 1 < n && !starts_a_level(&m[i]) &&
                !starts_a_level(&m[i + 1]))
                continue;
            bool marks_card = *name && i >= due;
            due = marks_card ? i + n / 8 : due;
            draw_moment(l, &m[i], name, n <= MARKED_RUNS || i + 1 == n || marks_card);
        }
    }
    kz_chart_break(&l->chart, KZ_BANDS);
    kz_chart_break(&l->chart, KZ_LINES);
}

/* The latest first, which then get the room for their labels. A step that shows on several cards at
 * once is marked once. */
static void draw_steps(timeline *l, const kz_track *tracks, int count) {
    enum { APART = 4 };
    const kz_scale *y = &l->chart.plan.y;
    bool taken[KZ_CHART_WIDTH + APART] = {false};
    for (int t = 0; t < count; t++)
        for (int i = tracks[t].moments.count - 1; i > 0; i--) {
            const kz_moment *m = (const kz_moment *)tracks[t].moments.items + i;
            double x = m->rank - 0.5;
            int column = (int)kz_chart_pixel(&l->chart, x, y->to).x;
            if (!starts_a_level(m) || taken[column])
                continue;
            memset(taken + column - APART, true, 2 * APART + 1);
            kz_look look = m->confirmed && m->step > 1 ? kz_ink_look : kz_ceiling_look;
            kz_chart_vertex(&l->chart, KZ_DASHES, x, y->from, look);
            kz_chart_vertex(&l->chart, KZ_DASHES, x, y->to, look);
            kz_chart_break(&l->chart, KZ_DASHES);
            kz_word size = m->new_method ? kz_format("new method")
                                         : kz_format("%s%s", kz_change_text(m->step).text,
                                                     m->confirmed ? "" : "?");
            double clear_of_the_line = kz_value_at(y, m->step > 1 ? 0.08 : 0.92);
            kz_chart_note(&l->chart, x, clear_of_the_line,
                          m->confirmed ? KZ_INK_FACE : KZ_MUTED_FACE, size.text);
        }
}

void kz_draw_timeline(kz_site *site, const kz_timeline_subject *s, kz_track *tracks, int count,
                      sqlite3_str *part) {
    bool many_labels = false, many_cards = false, verified = false;
    for (int t = 0; t < count; t++) {
        many_labels |= strcmp(tracks[t].label, tracks->label) != 0;
        many_cards |= strcmp(tracks[t].card, tracks->card) != 0;
        for (int i = 0; i < tracks[t].moments.count; i++)
            verified |= ((const kz_moment *)tracks[t].moments.items)[i].verified;
    }
    kz_phrase title = kz_phrase_of("%s on %s%s", kz_variant_name(site, s->variant, s->knobs).text,
                                   tracks->device, verified ? "" : " (unverified)");
    kz_phrase subtitle = kz_phrase_of("%s %s", s->op->name,
                                      kz_case_name(site, s->op->name, s->params, s->mode).text);
    timeline l;
    kz_word runs;
    kz_chart_plan plan = {"",
                          title.text,
                          subtitle.text,
                          KZ_CHART_WIDTH,
                          HEIGHT,
                          .x = rank_runs(site, tracks, count, &runs),
                          .y = time_scale(span_of(tracks, count), &l.unit_us)};
    plan.fine = plan.x.to > COLUMNS / 2.0;
    kz_append(plan.name, sizeof plan.name, "%s.%s.%s.history", s->op->file.text,
              kz_file_word(s->variant).text,
              KZ_DIGEST(s->params, s->variant, s->knobs, s->mode, tracks->device).text);
    if (site->status != KZ_OK)
        return;
    kz_begin_chart(&l.chart, site, &plan);
    l.look = kz_look_of(site, s->op->name, s->variant);
    for (int t = 0; t < count; t++) {
        kz_phrase name =
            kz_phrase_of("%s%s%s", many_cards ? kz_card_text(tracks[t].card).text : "",
                         many_cards && many_labels ? ", " : "", many_labels ? tracks[t].label : "");
        if (count > 1) {
            l.look.mark = card_marks[t % KZ_COUNT(card_marks)];
            bool solid = ((const kz_moment *)tracks[t].moments.items)->verified;
            kz_chart_key(&l.chart, name.text, solid ? l.look : kz_hollow(l.look));
        }
        draw_track(&l, &tracks[t], name.text);
    }
    draw_steps(&l, tracks, count);
    kz_end_chart(&l.chart, part);
}

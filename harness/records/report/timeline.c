/* A variant has its colour. Where variants have several lines, for cards, labels or knobs, the
 * marks tell those apart. */
#include "report/timeline.h"

enum { WIDTH = 450, COLUMNS = 300, MARKED_RUNS = 40, MOST_MARKS = 400 };

static const int line_marks[] = {7, 9, 5, 13, 11, 15};

static kz_word step_words(const kz_step *step) {
    static const char *const words[] = {[KZ_STEP] = "a step of",
                                        [KZ_DRIFT] = "the start of a drift of",
                                        [KZ_ERRATIC] = "erratic from here, with slow runs of"};
    return kz_format("\t%s %s%s", words[step->kind], kz_change_text(step->ratio).text,
                     step->accepted    ? ", accepted"
                     : step->confirmed ? ""
                                       : ", unconfirmed");
}

static void draw_run(kz_chart *chart, const kz_line *l, const kz_drawn_run *m, bool with_mark) {
    double y = kz_height_in(l->segment, m->median_us);
    kz_chart_tip(chart, m->column, y, "%s%s%.200s\t%.100s: %s%s\t%s%s%s%s", m->commit->name.text,
                 *m->commit->subject ? "\t" : "", m->commit->subject, l->drawn->series.variant,
                 kz_interval_text(m->median_us, m->low_us, m->high_us).text,
                 m->verified ? "" : ", unverified", m->date, *l->detail.text ? ", " : "",
                 l->detail.text,
                 m->step         ? step_words(m->step).text
                 : m->new_method ? "\tthe first run of a new method"
                                 : "");
    if (m->median_us < l->segment->us.low || m->median_us > l->segment->us.high) {
        kz_chart_mark(chart, m->column, y, (kz_look){l->look.colour, 2}, 0.55);
        return;
    }
    kz_limits band = {kz_height_in(l->segment, m->low_us), kz_height_in(l->segment, m->high_us)};
    kz_chart_band(chart, m->column, band, l->look);
    kz_chart_vertex(chart, KZ_LINES, m->column, y, l->look);
    if (with_mark)
        kz_chart_mark(chart, m->column, y, m->verified ? l->look : kz_hollow(l->look), 0.6);
}

/* Where many runs share a column of pixels, the fastest and the slowest stand for them, with those
 * on either side of a step. */
static void draw_line(kz_drawing *d, const kz_line *l) {
    const kz_drawn_run *m = l->drawn->runs;
    int n = l->drawn->count, share = (int)kz_divide_up(n, COLUMNS), due = n / 16;
    bool marks_all = n <= MARKED_RUNS && n * d->lines.count <= MOST_MARKS;
    for (int first = 0; first < n; first += share) {
        int end = (int)kz_min(first + share, n), fastest = first, slowest = first;
        for (int i = first; i < end; i++) {
            fastest = m[i].median_us < m[fastest].median_us ? i : fastest;
            slowest = m[i].median_us >= m[slowest].median_us ? i : slowest;
        }
        for (int i = first; i < end; i++) {
            if (i != fastest && i != slowest && i + 1 < n && !kz_starts_a_level(&m[i]) &&
                !kz_starts_a_level(&m[i + 1]))
                continue;
            bool is_due = d->lines.count > 1 && i >= due;
            due = is_due ? i + n / 6 : due;
            draw_run(&d->chart, l, &m[i], marks_all || i + 1 == n || is_due);
        }
    }
    kz_chart_break(&d->chart, KZ_BANDS);
    kz_chart_break(&d->chart, KZ_LINES);
}

static void name_lines(kz_site *site, const kz_timeline *t, kz_drawing *d) {
    bool labels = false, cards = false, knobs = false;
    for (const kz_drawn_series *drawn = t->drawn + 1; drawn < t->drawn + t->count; drawn++) {
        labels |= strcmp(drawn->series.label, drawn[-1].series.label) != 0;
        cards |= strcmp(drawn->series.device_uuid, drawn[-1].series.device_uuid) != 0;
        knobs |=
            strcmp(drawn->series.knobs, "{}") != 0 || strcmp(drawn[-1].series.knobs, "{}") != 0;
    }
    for (int i = 0, details = 0; i < t->count; i++) {
        const kz_drawn_series *drawn = &t->drawn[i];
        kz_phrase set = kz_variant_name(site, "", drawn->series.knobs);
        kz_phrase detail = kz_phrase_of("%s%s%s%.100s%s%s", cards ? ", " : "",
                                        cards ? kz_card_text(drawn->series.device_uuid).text : "",
                                        labels ? ", " : "", labels ? drawn->series.label : "",
                                        *set.text ? "," : "", set.text);
        kz_line l = {drawn, kz_segment_of(&d->axis, drawn),
                     kz_look_of(site, t->op->name, drawn->series.variant),
                     kz_phrase_of("%s", *detail.text ? detail.text + 2 : "")};
        int same = 0;
        while (same < d->lines.count &&
               strcmp(d->lines.items[same].detail.text, l.detail.text) != 0)
            same++;
        if (labels || cards || knobs)
            l.look.mark = same < d->lines.count ? d->lines.items[same].look.mark
                                                : line_marks[details++ % KZ_COUNT(line_marks)];
        KZ_PUSH(site, &d->lines, l);
    }
}

static void write_key(kz_drawing *d) {
    for (const kz_line *l = d->lines.items; l < d->lines.items + d->lines.count; l++)
        if (l == d->lines.items ||
            strcmp(l->drawn->series.variant, l[-1].drawn->series.variant) != 0)
            kz_chart_key(&d->chart, l->drawn->series.variant,
                         l->drawn->runs->verified ? l->look : kz_hollow(l->look));
    for (const kz_line *l = d->lines.items; l < d->lines.items + d->lines.count; l++)
        if (*l->detail.text)
            kz_chart_key(&d->chart, l->detail.text,
                         (kz_look){kz_ceiling_look.colour, l->look.mark});
}

/* Two strokes across the axis mark each stretch that was cut out. */
static void draw_cuts(kz_drawing *d) {
    const kz_scale *x = &d->chart.plan.x;
    for (const kz_segment *segment = d->axis.segments + 1;
         segment < d->axis.segments + d->axis.count; segment++)
        for (int side = 0; side < 2; side++) {
            double y = segment[-1].top + 1 + 3 * side;
            kz_chart_stroke(&d->chart, KZ_LINES, (kz_limits){x->from, kz_value_at(x, 0.025)},
                            (kz_limits){y, y + 3}, kz_ceiling_look);
        }
}

void kz_draw_timeline(kz_site *site, const kz_timeline *t, sqlite3_str *part) {
    const kz_drawn_series *first = t->drawn;
    bool verified = false;
    for (const kz_drawn_series *drawn = first; drawn < first + t->count; drawn++)
        for (int i = 0; i < drawn->count; i++)
            verified |= drawn->runs[i].verified;
    kz_phrase title = kz_phrase_of("%s%s", first->series.device, verified ? "" : " (unverified)");
    kz_phrase subtitle = kz_phrase_of(
        "%s %s", t->op->name, kz_case_name(site, t->op->name, t->params, first->series.mode).text);
    kz_drawing d = {.axis = kz_make_time_axis(site, first, t->count)};
    kz_word runs;
    kz_chart_plan plan = {"",
                          title.text,
                          subtitle.text,
                          WIDTH,
                          (int)lround(d.axis.scale.to),
                          .x = kz_assign_columns(site, t, &runs),
                          .y = d.axis.scale};
    for (int i = 0; i < t->count; i++)
        plan.fine |= first[i].count > KZ_DENSE_RUNS;
    kz_append(plan.name, sizeof plan.name, "%s.%s.history", t->op->file.text,
              KZ_DIGEST(t->params, first->series.mode, first->series.device, first->series.variant,
                        first->series.knobs)
                  .text);
    name_lines(site, t, &d);
    if (site->status == KZ_OK) {
        kz_begin_chart(&d.chart, site, &plan);
        write_key(&d);
        draw_cuts(&d);
        for (int i = 0; i < d.lines.count; i++)
            draw_line(&d, &d.lines.items[i]);
        kz_finish_timeline(&d, part);
    }
    free(d.lines.items);
}

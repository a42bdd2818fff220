/* Deals the history's series out to the ops' pages. They arrive in the order of op, case and
 * variant, so that only one variant's on one case are held at a time. */
#include "report/pages.h"
#include "report/timeline.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The ops share this many charts, which keeps a report's time in bounds however many series there
 * are. Series with a regression have as many again. */
enum { MOST_CHARTS = 4000 };

/* One case's charts. */
typedef struct {
    const char *params;
    sqlite3_str *charts;
    double least_us; /* which orders the cases by size */
    int runs;
    bool regressed;
} section;

typedef struct {
    kz_site *site;
    kz_regressions *regressions;
    kz_timed_op *op;
    kz_timeline_subject subject;
    kz_list tracks, sections;
    int drawn[2]; /* in this op: without a regression, and with one */
    int omitted;
} dealer;

static int by_card(const void *left, const void *right) {
    const kz_track *a = left, *b = right;
    int order = strcmp(a->device, b->device);
    order = order ? order : strcmp(a->card, b->card);
    return order ? order : strcmp(a->label, b->label);
}

static section *section_for(dealer *d) {
    section *s = d->sections.count ? (section *)d->sections.items + d->sections.count - 1 : NULL;
    if (s && s->params == d->subject.params)
        return s;
    s = kz_push(d->site, &d->sections, sizeof *s);
    if (s)
        *s = (section){d->subject.params, sqlite3_str_new(NULL), INFINITY};
    return s;
}

static void draw_model(dealer *d, kz_track *tracks, int count) {
    int runs = 0;
    bool regressed = false;
    for (int i = 0; i < count; i++) {
        runs += tracks[i].moments.count;
        regressed |= tracks[i].regressed;
    }
    if (runs == count || d->site->status != KZ_OK)
        return;
    if (d->drawn[regressed]++ >= kz_share_of(d->site, MOST_CHARTS)) {
        d->omitted++;
        return;
    }
    section *s = section_for(d);
    if (!s)
        return;
    s->least_us = fmin(s->least_us, ((const kz_moment *)tracks->moments.items)->median_us);
    s->runs += runs;
    s->regressed |= regressed;
    kz_html(s->charts, regressed ? "<div class=\"regressed\">" : "<div>");
    kz_draw_timeline(d->site, &d->subject, tracks, count, s->charts);
    kz_html(s->charts, "</div>");
}

static void end_subject(dealer *d) {
    kz_sort(&d->tracks, sizeof(kz_track), by_card);
    kz_track *tracks = d->tracks.items;
    for (int first = 0, end = 0; first < d->tracks.count; first = end) {
        while (end < d->tracks.count && strcmp(tracks[end].device, tracks[first].device) == 0)
            end++;
        draw_model(d, tracks + first, end - first);
    }
    for (int i = 0; i < d->tracks.count; i++) {
        free(tracks[i].moments.items);
        free(tracks[i].names.bytes);
    }
    d->tracks.count = 0;
}

static int worst_first(const void *left, const void *right) {
    const section *a = left, *b = right;
    if (a->regressed != b->regressed)
        return b->regressed - a->regressed;
    return (a->least_us > b->least_us) - (a->least_us < b->least_us);
}

/* The first case is open if it has regressed, and otherwise the one with the most to show. */
static void end_op(dealer *d) {
    sqlite3_str *history = sqlite3_str_new(NULL);
    kz_sort(&d->sections, sizeof(section), worst_first);
    section *sections = d->sections.items;
    int open = 0;
    for (int i = 0; i < d->sections.count && !sections->regressed; i++)
        open = sections[i].runs >= sections[open].runs ? i : open;
    for (int i = 0; i < d->sections.count; i++) {
        kz_html(history, "<details class=\"case\" id=\"case-%s\"%s><summary>%s",
                KZ_DIGEST(sections[i].params).text, i == open ? " open" : "",
                kz_case_name(d->site, d->op->name, sections[i].params, NULL).text);
        if (sections[i].regressed)
            kz_html(history, " <span class=\"tag bad\">slower</span>");
        kz_html(history, "</summary><div class=\"charts\">\n");
        kz_move_part(d->site, history, sections[i].charts);
        kz_html(history, "</div></details>\n");
    }
    if (d->sections.count == 0)
        kz_html(history, "<p class=\"muted\">A history starts with a case's second run. Runs of a "
                         "changed tree count only with <code>kzoo report --dirty</code>.</p>\n");
    kz_write_omitted(history, d->omitted, "chart");
    kz_write_op_page(d->site, d->op, history);
    d->sections.count = d->drawn[0] = d->drawn[1] = d->omitted = 0;
}

static void add_track(dealer *d, const kz_series *series) {
    kz_site *site = d->site;
    kz_track *track = kz_push(site, &d->tracks, sizeof *track);
    if (!track)
        return;
    *track = (kz_track){"", "", ""};
    const char *names[] = {series->label, series->device, series->device_uuid};
    site->status = kz_set_key(&track->names, names, KZ_COUNT(names));
    if (site->status != KZ_OK)
        return;
    track->label = kz_key_text(&track->names, 0);
    track->device = kz_key_text(&track->names, 1);
    track->card = kz_key_text(&track->names, 2);
    for (const kz_observation *o = series->observations; o < series->observations + series->count;
         o++) {
        kz_moment *m = kz_push(site, &track->moments, sizeof *m);
        if (!m)
            return;
        *m = (kz_moment){o->seconds, o->median_us, o->low_us, o->high_us, .verified = o->verified};
        m->new_method = o > series->observations && o->method != o[-1].method;
        kz_append(m->date, sizeof m->date, "%s", kz_minute_text(o->started_at).text);
        kz_append(m->commit, sizeof m->commit, "%s", kz_commit_words(o->commit_id).text);
    }
    for (const kz_step *step = series->steps; step < series->steps + series->step_count; step++) {
        kz_moment *m = (kz_moment *)track->moments.items + step->first;
        m->step = step->confirmed || step->standing ? step->ratio : 0;
        m->confirmed = step->confirmed;
        m->accepted = step->accepted;
        track->regressed |= step->confirmed && step->standing && !step->accepted;
    }
}

static kz_status take_series(void *closure, const kz_series *series) {
    dealer *d = closure;
    kz_site *site = d->site;
    kz_timed_op *op = kz_find_timed_op(site, series->op);
    if (!op || strcmp(series->role, "mutant") == 0)
        return KZ_OK;
    KZ_TRY(kz_add_slowdowns(d->regressions, series));
    const kz_timeline_subject *last = &d->subject;
    kz_timeline_subject next = {op, kz_keep(site, series->params, last->params),
                                kz_keep(site, series->variant, last->variant),
                                kz_keep(site, series->knobs, last->knobs),
                                kz_keep(site, series->mode, last->mode)};
    if (op != last->op || next.params != last->params || next.variant != last->variant ||
        next.knobs != last->knobs || next.mode != last->mode)
        end_subject(d);
    if (d->op && op != d->op)
        end_op(d);
    d->op = op;
    d->subject = next;
    if (site->status == KZ_OK)
        add_track(d, series);
    return site->status;
}

void kz_write_op_pages(kz_site *site, kz_regressions *regressions) {
    dealer d = {site, regressions};
    if (site->status == KZ_OK)
        site->status = kz_scan_history(site->report->db, site->report->filter, take_series, &d);
    end_subject(&d);
    if (d.op)
        end_op(&d);
    for (int i = 0; i < site->ops.count && site->status == KZ_OK; i++) {
        d.op = (kz_timed_op *)site->ops.items + i;
        if (!d.op->has_page)
            end_op(&d);
    }
    if (site->status == KZ_OK)
        site->status = kz_group_slowdowns(regressions);
    free(d.tracks.items);
    free(d.sections.items);
}

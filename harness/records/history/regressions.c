#include "history/regressions.h"

#include "history/detect.h"

#include <math.h>

/* The time of the last run before that one, passing over old commits that were timed later. */
static double seconds_before(const kz_observation *o, int run) {
    for (int i = run - 1; i >= 0; i--)
        if (o[i].seconds <= o[run].seconds)
            return o[i].seconds;
    return o[run].seconds;
}

kz_status kz_add_slowdown(kz_regressions *r, const kz_series *series, int index) {
    const kz_observation *o = series->observations;
    const kz_step *step = &series->steps[index];
    int acceptance = kz_find_acceptance(series, index);
    kz_slowdown s = {*series,
                     *step,
                     .first = o[step->first],
                     .last = o[step->last],
                     .earliest = o[step->earliest],
                     .latest = o[step->latest],
                     .good = o[step->first - 1],
                     .newest = o[series->count - 1],
                     .runs = series->count - step->first,
                     .accepted_result = acceptance < 0 ? 0 : o[acceptance].result,
                     .good_seconds = seconds_before(o, step->first),
                     .from_seconds = seconds_before(o, step->earliest)};
    s.series.observations = NULL;
    s.series.steps = NULL;
    return KZ_ADD(&r->slowdowns, s);
}

/* Only slowdowns that are equal in this can be one regression. */
static int by_variant(const kz_slowdown *a, const kz_slowdown *b) {
    const kz_series *x = &a->series, *y = &b->series;
    return KZ_ORDER_BY(strcmp(x->op, y->op), strcmp(x->variant, y->variant),
                       strcmp(x->device, y->device), strcmp(x->label, y->label),
                       (int)a->step.kind - (int)b->step.kind, a->step.accepted - b->step.accepted);
}

static int by_time(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    return KZ_ORDER_BY(by_variant(a, b), kz_order_of(a->first.seconds, b->first.seconds));
}

static void count_votes(kz_slowdown *all, int count) {

    for (int start = 0, end = 1; end <= count; end++)
        if (end == count || by_time(&all[start], &all[end]) != 0)
            for (int votes = end - start; start < end; start++)
                all[start].votes = votes;
}

/* Within a variant, the best evidence first: confirmed, agreed on, and sharply placed. */
static int by_evidence(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    return KZ_ORDER_BY(by_variant(a, b), b->step.confirmed - a->step.confirmed, b->votes - a->votes,
                       (a->step.latest - a->step.earliest) - (b->step.latest - b->step.earliest),
                       kz_order_of(b->step.ratio, a->step.ratio),
                       a->series.number - b->series.number, a->step.first - b->step.first);
}

static int by_group(const void *left, const void *right) {
    const kz_slowdown *a = left, *b = right;
    return a->group != b->group ? a->group - b->group : by_evidence(a, b);
}

static int by_severity(const void *left, const void *right) {
    const kz_regression *a = left, *b = right;
    return KZ_ORDER_BY(
        (int)a->state - (int)b->state, b->cases->step.confirmed - a->cases->step.confirmed,
        kz_order_of(b->most_ratio, a->most_ratio), a->cases->group - b->cases->group);
}

/* Cards run at different hours, so a time between two runs is compared, and not a run's own. */
static bool moved_with(const kz_slowdown *lead, const kz_slowdown *other) {
    double middle = lead->step.kind == KZ_DRIFT ? (lead->from_seconds + lead->latest.seconds) / 2
                                                : (lead->good_seconds + lead->first.seconds) / 2;
    bool at_a_commit = strcmp(lead->first.commit_id, lead->good.commit_id) != 0;
    /* Among many cases, one is apt to have an outlier just before the step, and so seem early. */
    bool is_a_run_early =
        lead->votes >= 4 && other->votes == 1 && other->first.seconds == lead->good_seconds;
    return lead->series.number != other->series.number &&
           (is_a_run_early ||
            (at_a_commit && strcmp(lead->first.commit_id, other->first.commit_id) == 0) ||
            (other->from_seconds <= middle && middle <= other->latest.seconds));
}

static int count_cards(const kz_slowdown *cases, int count) {
    int cards = 0;
    for (int i = 0; i < count; i++) {
        int first = 0;
        while (strcmp(cases[first].series.device_uuid, cases[i].series.device_uuid) != 0)
            first++;
        cards += first == i;
    }
    return cards;
}

static kz_regression regression_of(const kz_slowdown *cases, int count) {
    kz_regression r = {cases,
                       count,
                       count_cards(cases, count),
                       INFINITY,
                       0,
                       cases->step.accepted    ? KZ_REGRESSION_ACCEPTED
                       : cases->step.confirmed ? KZ_REGRESSION_CONFIRMED
                                               : KZ_REGRESSION_UNCONFIRMED};
    for (int i = 0; i < count; i++) {
        r.least_ratio = fmin(r.least_ratio, cases[i].step.ratio);
        r.most_ratio = fmax(r.most_ratio, cases[i].step.ratio);
    }
    return r;
}

kz_status kz_group_slowdowns(kz_regressions *r) {
    kz_slowdown *all = r->slowdowns.items;
    int count = r->slowdowns.count;
    KZ_SORT(&r->slowdowns, by_time);
    count_votes(all, count);
    KZ_SORT(&r->slowdowns, by_evidence);
    for (int i = 0; i < count; i++)
        all[i].group = -1;
    for (int lead = 0; lead < count; lead++) {
        if (all[lead].group >= 0)
            continue;
        all[lead].group = lead;
        for (int i = lead + 1; i < count && by_variant(&all[lead], &all[i]) == 0; i++)
            if (all[i].group < 0 && moved_with(&all[lead], &all[i]))
                all[i].group = lead;
    }
    KZ_SORT(&r->slowdowns, by_group);
    r->count = 0;
    for (int start = 0, end = 1; end <= count; end++)
        if (end == count || all[end].group != all[start].group) {
            KZ_TRY(KZ_ADD(r, regression_of(all + start, end - start)));
            start = end;
        }
    KZ_SORT(r, by_severity);
    return KZ_OK;
}

void kz_free_regressions(kz_regressions *r) {
    free(r->slowdowns.items);
    free(r->items);
}

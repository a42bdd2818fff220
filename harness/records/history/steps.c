/* From levels to steps: which slowdowns persist, and which of those were accepted. */
#include "history/levels.h"

#include <math.h>

bool kz_matters(const kz_levels *l, int run, double from, double to) {
    return fabs(to - from) >= KZ_LEAST_STEP &&
           fabs(exp(to) - exp(from)) >= kz_least_change_us(l, run);
}

double kz_standard_error(const kz_stretch *a, const kz_stretch *b, kz_noise noise) {
    return noise.deviation * sqrt(fmin(1, noise.redundancy / fmin(a->inliers, KZ_NEARBY_RUNS)) +
                                  fmin(1, noise.redundancy / fmin(b->inliers, KZ_NEARBY_RUNS)));
}

static bool were_timed_before(const kz_levels *l, int from, double seconds) {
    for (int i = from; i < l->count; i++)
        if (l->observations[i].seconds >= seconds)
            return false;
    return true;
}

/* An old commit was timed again, after the driver or the host changed. Later commits cannot undo
 * that step, if they were all timed before the change. */
static bool is_new_environment(const kz_levels *l, const kz_stretch *after) {
    const kz_observation *o = &l->observations[after->start];
    return o->environment != o[-1].environment && o->commit_id[0] &&
           strcmp(o->commit_id, o[-1].commit_id) == 0 &&
           were_timed_before(l, after->end, o->seconds);
}

/* Old commits were first timed after the driver or the host changed, and no later one has been
 * since. If they are faster, that may well be the change's doing. */
static bool is_old_environment(const kz_levels *l, const kz_stretch *after) {
    const kz_observation *o = l->observations;
    double earliest = INFINITY;
    for (int i = after[-1].start; i < after->start; i++) {
        if (o[i].environment == o[after->start].environment)
            return false;
        earliest = fmin(earliest, o[i].seconds);
    }
    return were_timed_before(l, after->start, earliest);
}

/* A slowdown persists as far as no later level has come back down. `lowest` is that level, less any
 * rise that a change of method brought. */
static void describe_each(const kz_levels *l, kz_step *step) {
    const kz_stretch *lowest_stretch = NULL;
    double lowest = INFINITY;
    for (int i = l->stretch_count - 1; i > 0; i--) {
        const kz_stretch *after = &l->stretches[i], *before = after - 1;
        if (!lowest_stretch || after->level <= lowest) {
            lowest = after->level;
            lowest_stretch = after;
        }
        if (after->new_method) {
            lowest -= fmax(0, after->level - before->level);
            /* A method that has timed only older commits says nothing of the later ones. */
            if (l->observations[l->count - 1].rank < l->observations[after->start - 1].rank)
                lowest_stretch = NULL;
            continue;
        }
        double left = lowest - before->level;
        bool persists =
            left > 0 && kz_matters(l, after->start, before->level, lowest) &&
            (lowest_stretch == after || left > (after->level - before->level) * 0.75 ||
             left > 4.5 * kz_standard_error(before, lowest_stretch, kz_noise_near(l, i)));
        if (!persists && is_new_environment(l, after)) {
            left = after->level - before->level;
            persists = left > 0;
        }
        persists = persists && !is_old_environment(l, after);
        *--step = (kz_step){.kind = after->drift_end ? KZ_DRIFT : KZ_STEP,
                            .first = after->start,
                            .ratio = exp(persists ? left : after->level - before->level),
                            .confirmed = after->confirmed,
                            .persists = persists,
                            .earliest = after->earliest,
                            .latest = after->latest,
                            .old_us = exp(before->level),
                            .last = after->drift_end ? after->drift_end : after->start};
    }
}

kz_status kz_describe_steps(const kz_levels *l, kz_steps *steps) {
    for (int i = 1; i < l->stretch_count; i++)
        if (!l->stretches[i].new_method)
            KZ_TRY(KZ_ADD(steps, (kz_step){0}));
    if (steps->count > 0)
        describe_each(l, steps->items + steps->count);
    return KZ_OK;
}

kz_status kz_insert_step(kz_steps *steps, kz_step step) {
    KZ_TRY(KZ_ADD(steps, step));
    int at = steps->count - 1;
    for (; at > 0 && steps->items[at - 1].first > step.first; at--)
        steps->items[at] = steps->items[at - 1];
    steps->items[at] = step;
    return KZ_OK;
}

/* Later runs can move a step a little from the result that holds its acceptance. A step that came
 * later lies at least KZ_RUNS_TO_CONFIRM past that result, or nearer to it than to this one. A
 * drift's acceptance is at what was then its end. */
int kz_find_acceptance(const kz_series *series, int index) {
    enum { SLACK = 6 };
    const kz_step *step = &series->steps[index];
    int from = (int)kz_max(0, step->first - (KZ_RUNS_TO_CONFIRM - 1));
    int to = (int)kz_min(series->count, step->last + SLACK);
    if (index > 0)
        from = (int)kz_max(from, (step[-1].last + step->first) / 2 + 1);
    if (index + 1 < series->step_count)
        to = (int)kz_min(to, (step->last + step[1].first) / 2 + 1);
    while (--to >= from)
        if (series->observations[to].accepted)
            return to;
    return -1;
}

kz_status kz_apply_acceptances(kz_series *series, kz_steps *steps) {
    for (int i = 0; i < steps->count; i++) {
        series->steps = steps->items;
        series->step_count = steps->count;
        kz_step *step = &steps->items[i], rest = *step;
        int accepted_run = kz_find_acceptance(series, i);
        step->accepted = accepted_run >= 0;
        if (step->kind != KZ_DRIFT || accepted_run < step->first || accepted_run >= step->last)
            continue;
        rest.ratio =
            pow(step->ratio, (double)(step->last - accepted_run) / (step->last - step->first + 1));
        if (log(rest.ratio) < KZ_LEAST_DRIFT)
            continue;
        step->ratio /= rest.ratio;
        step->last = step->latest = accepted_run;
        rest.first = rest.earliest = accepted_run + 1;
        rest.old_us = step->old_us * step->ratio;
        KZ_TRY(kz_insert_step(steps, rest));
    }
    return KZ_OK;
}

#include "history/detect.h"

#include "history/estimates.h"
#include "history/keys.h"
#include "history/levels.h"
#include "support/arrays.h"

#include <math.h>
#include <string.h>

/* Machines drift by nearly this much, so a smaller step is none, however clear. */
static const double least_step = 0.015;

/* Most false steps are barely larger, so one below this size needs this many standard errors. */
static const double slight_step = 0.02, slight_strength = 9;

/* The chance that Gaussian noise alone confirms a step at one place. A night offers thousands of
 * series, each with a few dozen places. */
static const double false_alarm = 7e-7;

/* Real noise has heavier tails, in which a few runs stray far more often than that. So the runs on
 * a step's shorter side must also add up to this many deviations, counting half of one for free. */
static const double least_total = 17;

/* In deviations: one run that is this far out is a jump. */
static const double jump = 3.5;

/* A shift that is still in doubt after this many runs is no longer news. */
enum { RECENT_RUNS = 12 };

static int length(const kz_stretch *stretch) {
    return stretch->end - stretch->start;
}

static bool matters(const kz_levels *l, int at, double from, double to) {
    double least_us = fmax(l->observations[at].verified ? KZ_TIE_US : 0, 1.5 * l->tick_us);
    return fabs(to - from) >= least_step && fabs(exp(to) - exp(from)) >= least_us;
}

static double standard_error(const kz_stretch *a, const kz_stretch *b, kz_noise noise) {
    return noise.deviation * sqrt(fmin(1, noise.redundancy / fmin(a->inliers, KZ_NEARBY_RUNS)) +
                                  fmin(1, noise.redundancy / fmin(b->inliers, KZ_NEARBY_RUNS)));
}

/* How far the stretch's runs lie from another level, going by one that most of them exceed. */
static double distance_from(const kz_levels *l, const kz_stretch *stretch, double level, int rank) {
    for (int i = 0; i < length(stretch); i++)
        l->scratch[i] = copysign(1, stretch->level - level) * (l->logs[stretch->start + i] - level);
    return kz_select_rank(l->scratch, length(stretch), rank);
}

static bool has_enough_runs(const kz_levels *l, int index, kz_noise noise) {
    const kz_stretch *after = &l->stretches[index], *before = after - 1, *next = after + 1;
    bool slower = after->level > before->level;
    /* Two runs make a level if the times then stay at least as slow. */
    bool goes_on =
        slower && index + 1 < l->stretch_count && !next->new_method && next->level > after->level;
    if (length(before) < KZ_RUNS_TO_CONFIRM - slower ||
        length(after) < KZ_RUNS_TO_CONFIRM - goes_on)
        return false;
    const kz_stretch *shorter = length(after) <= length(before) ? after : before;
    double other = (shorter == after ? before : after)->level;
    double deviations = distance_from(l, shorter, other, length(shorter) / 2 - 1) / noise.deviation;
    double runs =
        fmax(length(shorter) / noise.redundancy, fmin(length(shorter), KZ_RUNS_TO_CONFIRM));
    /* A few lucky runs could lie anywhere in the series, and their end would stand for good. */
    bool ends_a_dip = slower && shorter == before && !before->new_method &&
                      after->level < before[-1].level + least_step;
    if (runs * (deviations + 0.5) < least_total * (ends_a_dip ? 2 : 1))
        return false;
    if (length(after) > KZ_RUNS_TO_CONFIRM)
        return true;
    /* Among thousands of series some have three outliers in a row, but those seldom agree. */
    double nearest = distance_from(l, after, before->level, 0);
    return distance_from(l, after, before->level, 1) - nearest <=
           fmax(4.5 * noise.deviation, nearest / 8);
}

static void judge(kz_levels *l, int index) {
    kz_stretch *after = &l->stretches[index], *before = after - 1;
    kz_noise noise = kz_noise_near(l, index);

    after->strength = fabs(after->level - before->level) / standard_error(before, after, noise);
    bool is_slight = fabs(after->level - before->level) < slight_step;
    after->confirmed = noise.freedom > 0 && (!is_slight || after->strength >= slight_strength) &&
                       matters(l, after->start, before->level, after->level) &&
                       kz_student_tail(after->strength, noise.freedom) <= false_alarm &&
                       has_enough_runs(l, index, noise);
}

static void fit_levels(kz_levels *l) {
    for (int i = 0; i < l->stretch_count; i++)
        kz_fit_level(l, &l->stretches[i]);
}

static bool is_doubtful(const kz_levels *l, int index) {
    return index < l->stretch_count && !l->stretches[index].new_method &&
           !l->stretches[index].confirmed;
}

/* Of doubtful steps in a row only the weakest goes, since that may settle its neighbours. */
static bool drop_weakest(kz_levels *l) {
    int kept = 1, count = l->stretch_count;
    bool dropped = false;
    for (int i = 1; i < count; i++) {
        kz_stretch *s = &l->stretches[i];
        dropped = !dropped && is_doubtful(l, i) &&
                  !(is_doubtful(l, i + 1) && s[1].strength < s->strength);
        if (dropped)
            l->stretches[kept - 1].end = s->end;
        else
            l->stretches[kept++] = *s;
    }
    l->stretch_count = kept;
    return kept < count;
}

static void keep_confirmed(kz_levels *l) {
    do {
        fit_levels(l);
        for (int i = 1; i < l->stretch_count; i++)
            if (!l->stretches[i].new_method)
                kz_place_step(l, i);
        fit_levels(l);
        for (int i = 1; i < l->stretch_count; i++)
            if (!l->stretches[i].new_method)
                judge(l, i);
    } while (drop_weakest(l));
}

/* How many of the last runs have left their level in that direction: each of them by a jump, or
 * else by enough between them. */
static int runs_astray(const kz_levels *l, int most, double noise, int direction) {
    double level = l->stretches[l->stretch_count - 1].level, sum = 0, best = 4;
    int count = 0;
    while (count < most && direction * (l->logs[l->count - 1 - count] - level) > jump * noise)
        count++;
    if (count > 0)
        return count;
    for (int runs = 1; runs <= most && runs <= RECENT_RUNS; runs++) {
        double deviations = direction * (l->logs[l->count - runs] - level) / noise;
        if (runs == 1 && deviations < 1) /* the latest run has cleared it */
            break;
        sum += fmin(deviations, jump);
        if (sum / sqrt(runs) > best) {
            best = sum / sqrt(runs);
            count = runs;
        }
    }
    return count;
}

/* Gives the last runs a stretch of their own, if they may be the start of a new level. */
static void split_recent(kz_levels *l, double noise) {
    kz_stretch *last = &l->stretches[l->stretch_count - 1], whole = *last;
    int most = length(last) - (last->new_method ? 1 : KZ_RUNS_TO_CONFIRM);
    int runs = runs_astray(l, most, noise, 1);
    runs = runs ? runs : runs_astray(l, most, noise, -1);
    if (runs == 0)
        return;
    int start = last->end = l->count - runs;
    last[1] = (kz_stretch){start, l->count, .earliest = start, .latest = start};
    kz_fit_level(l, last);
    kz_fit_level(l, last + 1);
    if (matters(l, start, last->level, last[1].level))
        judge(l, l->stretch_count++);
    else
        *last = whole;
}

/* A slowdown stands as far as no later level has come back down. `lowest` is that level, less any
 * rise that a change of method brought. */
static void describe_steps(const kz_levels *l, kz_step *step) {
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
            continue;
        }
        double left = lowest - before->level;
        bool standing = left > 0 && matters(l, after->start, before->level, lowest) &&
                        (lowest_stretch == after || left > (after->level - before->level) * 0.75 ||
                         left > 4.5 * standard_error(before, lowest_stretch, kz_noise_near(l, i)));
        *--step = (kz_step){.first = after->start,
                            .ratio = exp(standing ? left : after->level - before->level),
                            .confirmed = after->confirmed,
                            .standing = standing,
                            .earliest = after->earliest,
                            .latest = after->latest,
                            .old_us = exp(before->level),
                            .last = after->start};
    }
}

/* Later runs can move a step a little from where it was marked. A step that came later lies at
 * least KZ_RUNS_TO_CONFIRM past the mark, or nearer to it than to this one. */
void kz_marks_of(const kz_series *series, int index, int *from, int *to) {
    enum { DRIFT = 6 };
    const kz_step *step = &series->steps[index];
    *from = (int)kz_max(0, step->first - (KZ_RUNS_TO_CONFIRM - 1));
    *to = (int)kz_min(series->count, step->first + DRIFT);
    if (index > 0)
        *from = (int)kz_max(*from, (step[-1].first + step->first) / 2 + 1);
    if (index + 1 < series->step_count)
        *to = (int)kz_min(*to, (step->first + step[1].first) / 2 + 1);
}

static kz_status find_steps(kz_levels *l, kz_series *series, kz_step **steps) {
    /* Three runs cannot tell their noise from a jump, so it is taken to be no worse than this. */
    double most_noise = series->count < 4 ? 0.02 : INFINITY;
    KZ_TRY(kz_propose_levels(series->observations, series->count, l));
    l->noise = fmin(l->noise, most_noise);
    keep_confirmed(l);
    series->noise = fmin(kz_noise_near(l, l->stretch_count).deviation, most_noise);
    split_recent(l, series->noise);

    for (int i = 1; i < l->stretch_count; i++)
        if (!l->stretches[i].new_method)
            KZ_TRY(kz_grow(steps, series->step_count++, sizeof **steps));
    series->steps = *steps;
    if (!*steps)
        return KZ_OK;
    describe_steps(l, *steps + series->step_count);
    for (int i = 0, from, to; i < series->step_count; i++)
        for (kz_marks_of(series, i, &from, &to); from < to; from++)
            (*steps)[i].accepted |= series->observations[from].marked;
    return KZ_OK;
}

kz_status kz_find_steps(kz_series *series, kz_step **steps) {
    kz_levels levels;
    *steps = NULL;
    series->step_count = 0;
    kz_status status = find_steps(&levels, series, steps);
    kz_free_levels(&levels);
    return status;
}

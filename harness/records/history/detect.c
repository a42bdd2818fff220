#include "history/detect.h"

#include "history/estimates.h"
#include "history/levels.h"

#include <math.h>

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
    /* A lone first run will do if the code changed right after it, which luck seldom meets. */
    const kz_observation *o = &l->observations[after->start];
    bool was_edited = before->new_method && o->source && o[-1].source && o->source != o[-1].source;
    if (length(before) < KZ_RUNS_TO_CONFIRM - slower - (slower && was_edited) ||
        length(after) < KZ_RUNS_TO_CONFIRM - goes_on)
        return false;
    const kz_stretch *shorter = length(after) <= length(before) ? after : before;
    double other = (shorter == after ? before : after)->level;
    int rank = (int)kz_max(0, length(shorter) / 2 - 1);
    double deviations = distance_from(l, shorter, other, rank) / noise.deviation;
    double runs =
        fmax(length(shorter) / noise.redundancy, fmin(length(shorter), KZ_RUNS_TO_CONFIRM));
    /* A few lucky runs could lie anywhere in the series, and their end would stand for good. */
    bool ends_a_dip = slower && shorter == before && !before->new_method &&
                      after->level < before[-1].level + KZ_LEAST_STEP;
    return runs * (deviations + 0.5) >= least_total * (ends_a_dip ? 2 : 1);
}

/* Among thousands of series some have three outliers in a row, but those seldom agree. */
static bool is_scattered(const kz_levels *l, int index, kz_noise noise) {
    const kz_stretch *after = &l->stretches[index], *before = after - 1;
    if (length(after) > KZ_RUNS_TO_CONFIRM)
        return false;
    double nearest = distance_from(l, after, before->level, 0);
    return distance_from(l, after, before->level, 1) - nearest >
           fmax(4.5 * noise.deviation, nearest / 8);
}

/* Outliers and a night's shared luck do not make every run twice as slow, so such a step needs less
 * proof. It may bring more noise, so that of the runs before it will do as the yardstick. */
static bool is_gross(const kz_levels *l, int index, kz_noise noise) {
    static const double least_size = 0.47, least_deviations = 4, by_chance = 1e-3;
    const kz_stretch *after = &l->stretches[index], *before = after - 1;
    double size = fabs(after->level - before->level), squares = 0;
    /* Noise only lengthens a time, so even one first run shows how fast the code was. */
    bool began_fast = before->new_method && after->level > before->level;
    if (size < least_size || (length(before) < KZ_RUNS_TO_CONFIRM && !began_fast) ||
        length(after) < KZ_RUNS_TO_CONFIRM ||
        distance_from(l, after, before->level, length(after) / 5) < size / 3)
        return false;
    int runs = (int)kz_min(length(before), KZ_NEARBY_RUNS);
    for (int i = before->end - runs; i < before->end; i++)
        squares += pow(l->logs[i] - before->level, 2);
    const kz_noise yardsticks[] = {
        {noise.deviation, runs + (int)kz_min(length(after), KZ_NEARBY_RUNS) - 2, 1},
        {fmax(sqrt(squares / fmax(runs - 1, 1)), 0.02), runs - 1, 1}};
    for (int i = 0; i < KZ_COUNT(yardsticks); i++) {
        double strength = size / kz_standard_error(before, after, yardsticks[i]);
        if (yardsticks[i].freedom > 0 && size >= least_deviations * yardsticks[i].deviation &&
            kz_student_tail(strength, yardsticks[i].freedom) <= by_chance)
            return true;
    }
    return false;
}

static void judge(kz_levels *l, int index) {
    kz_stretch *after = &l->stretches[index], *before = after - 1;
    kz_noise noise = kz_noise_near(l, index);

    after->strength = fabs(after->level - before->level) / kz_standard_error(before, after, noise);
    bool is_slight = fabs(after->level - before->level) < slight_step;
    bool is_clear = noise.freedom > 0 && (!is_slight || after->strength >= slight_strength) &&
                    kz_student_tail(after->strength, noise.freedom) <= false_alarm &&
                    has_enough_runs(l, index, noise);
    after->confirmed = (is_clear || is_gross(l, index, noise)) && !is_scattered(l, index, noise) &&
                       kz_matters(l, after->start, before->level, after->level) &&
                       !kz_is_drifting(l, after->start) && !kz_is_streak(l, index);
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

/* How many runs follow a method's first, if each is a jump above it. They outvote that run, and so
 * do not stray from their stretch's level. */
static int runs_above_first(const kz_levels *l, double noise) {
    const kz_stretch *last = &l->stretches[l->stretch_count - 1];
    if (!last->new_method || length(last) - 1 > RECENT_RUNS)
        return 0;
    for (int i = last->start + 1; i < last->end; i++)
        if (l->logs[i] - l->logs[last->start] <= jump * noise)
            return 0;
    return length(last) - 1;
}

/* Gives the last runs a stretch of their own, if they may be the start of a new level. */
static void split_recent(kz_levels *l, double noise) {
    kz_stretch *last = &l->stretches[l->stretch_count - 1], whole = *last;
    int most = length(last) - (last->new_method ? 1 : KZ_RUNS_TO_CONFIRM);
    int runs = runs_astray(l, most, noise, 1);
    runs = runs ? runs : runs_above_first(l, noise);
    runs = runs ? runs : runs_astray(l, most, noise, -1);
    if (runs == 0)
        return;
    int start = last->end = l->count - runs;
    last[1] = (kz_stretch){start, l->count, .earliest = start, .latest = start};
    kz_fit_level(l, last);
    kz_fit_level(l, last + 1);
    if (kz_matters(l, start, last->level, last[1].level) && !kz_is_streak(l, l->stretch_count))
        judge(l, l->stretch_count++);
    else
        *last = whole;
}

static kz_status find_levels(kz_levels *l, kz_series *series, kz_steps *steps) {
    /* Three runs cannot tell their noise from a jump, so it is taken to be no worse than this. */
    double most_noise = l->count < 4 ? 0.02 : INFINITY;
    kz_propose_levels(l);
    KZ_TRY(kz_take_out_drifts(l));
    l->noise = fmin(l->noise, most_noise);
    keep_confirmed(l);
    series->noise = fmin(kz_noise_near(l, l->stretch_count).deviation, most_noise);
    split_recent(l, series->noise);
    kz_put_back_drifts(l);
    return kz_describe_steps(l, steps);
}

/* The index in the whole series of a run, from its index among those that are not slow. */
static int among_all(const bool *is_slow, int fast) {
    int run = 0;
    for (; is_slow[run] || fast > 0; run++)
        fast -= !is_slow[run];
    return run;
}

/* An erratic series' slow runs would drown its other steps, so those are sought without them. */
static kz_status find_among_fast(kz_series *series, const bool *is_slow, kz_steps *steps) {
    kz_observation *fast = malloc((size_t)series->count * sizeof *fast);
    if (!fast)
        return kz_out_of_memory();
    int count = 0;
    for (int i = 0; i < series->count; i++)
        if (!is_slow[i])
            fast[count++] = series->observations[i];
    kz_levels levels;
    kz_status status = kz_start_levels(fast, count, &levels);
    if (status == KZ_OK)
        status = find_levels(&levels, series, steps);
    kz_free_levels(&levels);
    free(fast);
    for (int i = 0; i < steps->count; i++) {
        kz_step *step = &steps->items[i];
        int *runs[] = {&step->first, &step->last, &step->earliest, &step->latest};
        for (int j = 0; j < KZ_COUNT(runs); j++)
            *runs[j] = among_all(is_slow, *runs[j]);
    }
    return status;
}

static kz_status find_steps(kz_levels *l, kz_series *series, kz_steps *steps) {
    kz_step erratic;
    if (!kz_find_erratic(l, &erratic))
        return find_levels(l, series, steps);
    KZ_TRY(find_among_fast(series, l->is_slow, steps));
    return kz_insert_step(steps, erratic);
}

kz_status kz_find_steps(kz_series *series, kz_steps *steps) {
    kz_levels levels;
    *steps = (kz_steps){0};
    series->step_count = 0;
    kz_status status = kz_start_levels(series->observations, series->count, &levels);
    if (status == KZ_OK)
        status = find_steps(&levels, series, steps);
    kz_free_levels(&levels);
    return status == KZ_OK ? kz_apply_acceptances(series, steps) : status;
}

#include "history/levels.h"

#include "history/estimates.h"

#include <math.h>

/* Costs are negative log-likelihoods. A run is slow by accident about once in 50, and seldom
 * fast. A step must save more than any one slow run costs. */
static const double slow_outlier_cost = 6.5, fast_outlier_cost = 9, step_cost = 7.5;

/* No series is taken to be quieter than this, however well a few runs agree. */
static const double least_noise = 0.002;

/* A few runs can agree by luck. So a series is held to the usual noise, which counts as this many
 * runs, until it has shown otherwise. The same goes for the share of it that a night's repeats have
 * in common. */
static const double usual_noise = 0.01, usual_share = 0.7, usual_freedom = 8;

static double cost_of(double residual, double noise) {
    /* Large outliers are rarer than small ones, so one at a step goes to the slower side. */
    double outlier = residual > 0 ? slow_outlier_cost + residual : fast_outlier_cost;
    double usual = residual * residual / (2 * noise * noise);
    return usual < outlier ? usual : outlier;
}

static double noise_floor(const kz_levels *l, int at) {
    return fmax(least_noise, l->tick_us / l->observations[at].median_us / 3);
}

static bool is_counted_in(double tick_us, const kz_observation *o, int count) {
    for (int i = 0; i < count; i++)
        if (fabs(remainder(o[i].median_us, tick_us)) > 0.0015)
            return false;
    return true;
}

/* A coarse timer repeats itself, and otherwise moves by whole ticks. Its tick is one that GPUs'
 * events have, or else the least move, if that is seen both ways: one way, it could be a step. */
static double find_tick(const kz_observation *o, int count) {
    static const double coarsest_us = 1.1, event_ticks_us[] = {1.024, 0.512, 0.032};
    double rise = INFINITY, fall = INFINITY;
    int repeats = 0;
    for (int i = 1; i < count; i++) {
        double move = o[i].median_us - o[i - 1].median_us;
        /* A time near the middle of a tick can flip with every run. */
        repeats += move == 0 || (i > 1 && o[i].median_us == o[i - 2].median_us);
        rise = move > 0 ? fmin(rise, move) : rise;
        fall = move < 0 ? fmin(fall, -move) : fall;
    }
    if (4 * repeats < count)
        return 0;
    if (fabs(rise - fall) < rise / 10 && rise <= coarsest_us)
        return rise;
    for (int i = 0; i < KZ_COUNT(event_ticks_us); i++)
        if (is_counted_in(event_ticks_us[i], o, count))
            return event_ticks_us[i];
    return 0;
}

/* Few differences between runs span a step, so their median needs no knowledge of the steps. */
double kz_noise_at_lag(const kz_levels *l, int from, int to, int lag) {
    int count = to - from - lag;
    for (int i = 0; i < count; i++)
        l->scratch[i] = fabs(l->logs[from + i + lag] - l->logs[from + i]);
    return count > 0 ? kz_select_rank(l->scratch, count, (count - 1) / 2) *
                           KZ_DEVIATIONS_PER_MEDIAN / M_SQRT2
                     : 0;
}

enum { MAX_CANDIDATES = 256 };

/* The series' own values, thinned until they fit. */
static int candidate_levels(const kz_levels *l, int start, int end, double *levels) {
    int count = end - start;
    memcpy(l->scratch, l->logs + start, (size_t)count * sizeof *l->scratch);
    qsort(l->scratch, (size_t)count, sizeof *l->scratch, kz_ascending);
    double spacing = l->noise / 3;
    for (;;) {
        int kept = 0, i = 0;
        for (; i < count && kept < MAX_CANDIDATES; i++)
            if (kept == 0 || l->scratch[i] >= levels[kept - 1] + spacing)
                levels[kept++] = l->scratch[i];
        if (i == count)
            return kept;
        spacing *= 1.5;
    }
}

/* The cheapest way to explain the runs by levels and steps, by dynamic programming over the
 * candidates. It takes linear time, and sees a short stretch inside a long one. */
static void partition(kz_levels *l, int start, int end) {
    double levels[MAX_CANDIDATES], costs[MAX_CANDIDATES], best = 0;
    int since[MAX_CANDIDATES], count = candidate_levels(l, start, end, levels);
    double *best_since = l->scratch;
    for (int c = 0; c < count; c++) {
        costs[c] = 0;
        since[c] = start;
    }
    for (int i = start; i < end; i++) {
        double stepping = best + step_cost;
        best = INFINITY;
        for (int c = 0; c < count; c++) {
            if (stepping < costs[c]) {
                costs[c] = stepping;
                since[c] = i;
            }
            costs[c] += cost_of(l->logs[i] - levels[c], l->noise);
            if (costs[c] < best) {
                best = costs[c];
                best_since[i] = since[c];
            }
        }
    }
    for (int at = end; at > start; at = (int)best_since[at - 1])
        l->stretch_count++;
    kz_stretch *stretch = l->stretches + l->stretch_count;
    for (int at = end; at > start; at = stretch->start) {
        int from = (int)best_since[at - 1];
        *--stretch = (kz_stretch){from, at, .new_method = from == start};
    }
}

kz_status kz_start_levels(const kz_observation *observations, int count, kz_levels *l) {
    *l = (kz_levels){observations,
                     count,
                     calloc(2 * (size_t)count, sizeof *l->logs),
                     .is_slow = calloc((size_t)count, sizeof *l->is_slow),
                     .tick_us = find_tick(observations, count),
                     .stretches = malloc((size_t)count * sizeof *l->stretches)};
    if (!l->logs || !l->is_slow || !l->stretches)
        return kz_out_of_memory();
    l->scratch = l->logs + count;
    for (int i = 0; i < count; i++)
        l->logs[i] = log(observations[i].median_us);
    return KZ_OK;
}

void kz_propose_levels(kz_levels *l) {
    const kz_observation *observations = l->observations;
    int count = l->count;
    /* Neighbours, such as the repeats of one night, can agree better than runs in general. */
    int lag = (int)kz_max(1, kz_min(count / 10, 8));
    l->neighbour_noise = fmax(noise_floor(l, count / 2), kz_noise_at_lag(l, 0, count, 1));
    l->noise = fmax(l->neighbour_noise, kz_noise_at_lag(l, 0, count, lag));
    l->stretch_count = 0;
    for (int start = 0, end = 1; end <= count; end++)
        if (end == count || observations[end].method != observations[start].method) {
            partition(l, start, end);
            start = end;
        }
}

double kz_least_change_us(const kz_levels *l, int run) {
    return fmax(l->observations[run].verified ? KZ_TIE_US : 0, 1.5 * l->tick_us);
}

void kz_free_levels(kz_levels *levels) {
    free(levels->drifts.items);
    free(levels->logs);
    free(levels->is_slow);
    free(levels->stretches);
}

/* The mean of the runs near the median: as precise as a mean, and as steady as a median. */
void kz_fit_level(const kz_levels *l, kz_stretch *stretch) {
    int count = stretch->end - stretch->start;
    const double *logs = l->logs + stretch->start;
    memcpy(l->scratch, logs, (size_t)count * sizeof *logs);
    double median = kz_select_rank(l->scratch, count, (count - 1) / 2), sum = 0;
    stretch->inliers = 0;
    for (int i = 0; i < count; i++)
        if (fabs(logs[i] - median) <= 4 * l->noise) {
            sum += logs[i];
            stretch->inliers++;
        }
    stretch->level = sum / stretch->inliers;
}

typedef struct {
    double values[2 * KZ_NEARBY_RUNS];
    bool repeats[2 * KZ_NEARBY_RUNS]; /* it follows a run of the same code, on the same night */
    int count, freedom;
} residuals;

static bool has_same_code(const kz_observation *o) {
    bool edited = o->source && o[-1].source && o->source != o[-1].source;
    return !edited && strcmp(o->commit_id, o[-1].commit_id) == 0;
}

static bool is_repeat(const kz_observation *o) {
    static const double night_seconds = 6 * 3600;
    return o->seconds - o[-1].seconds < night_seconds && o->commit_id[0] && has_same_code(o);
}

static double redundancy_of_repeats(int runs, int repeats, double shared) {
    double runs_a_night = fmin((double)runs / (runs - repeats), 5);
    return 1 + (runs_a_night - 1) * shared;
}

double kz_usual_redundancy(const kz_levels *l, int from, int to) {
    int repeats = 0;
    for (int i = from + 1; i < to; i++)
        repeats += is_repeat(&l->observations[i]);
    return redundancy_of_repeats(to - from, repeats, usual_share);
}

/* Each level costs a degree of freedom. */
static void gather_residuals(const kz_levels *l, int stretch, int at, residuals *r) {
    int from = (int)kz_max(0, at - KZ_NEARBY_RUNS), to = (int)kz_min(l->count, at + KZ_NEARBY_RUNS);
    const kz_stretch *s = &l->stretches[kz_min(stretch, l->stretch_count - 1)];
    while (s->start > from)
        s--;
    r->count = to - from;
    r->freedom = r->count - 1;
    for (int i = from; i < to; i++) {
        if (i == s->end) {
            s++;
            r->freedom--;
        }
        r->values[i - from] = l->logs[i] - s->level;
        r->repeats[i - from] = i > from && is_repeat(&l->observations[i]);
    }
}

static void drop_outliers(residuals *r, double noise) {
    double sizes[2 * KZ_NEARBY_RUNS];
    for (int i = 0; i < r->count; i++)
        sizes[i] = fabs(r->values[i]);
    /* The median of a few is often far too small, so a young series gives up fewer outliers. */
    double typical = KZ_DEVIATIONS_PER_MEDIAN * kz_select_rank(sizes, r->count, r->count / 2);
    double limit = fmax(typical, noise) * (3.5 + 20.0 / r->count);
    int kept = 0;
    for (int i = 0; i < r->count; i++)
        if (fabs(r->values[i]) <= limit) {
            r->repeats[kept] = kept > 0 && r->repeats[i];
            r->values[kept++] = r->values[i];
        }
    r->freedom -= r->count - kept;
    r->count = kept;
}

/* Runs are not independent if the machine drifts, or if a night's repeats share their luck. */
static double redundancy_of(const residuals *r, double variance) {
    double products = 0, within = 0;
    int repeats = 0;
    for (int i = 1; i < r->count; i++) {
        products += r->values[i] * r->values[i - 1];
        within += r->repeats[i] ? pow(r->values[i] - r->values[i - 1], 2) / 2 : 0;
        repeats += r->repeats[i];
    }
    /* Independent runs show some correlation by chance, which is forgiven. */
    double correlation = products / (variance * r->count);
    correlation = correlation > 2.6 / sqrt(r->count) ? fmin(correlation, 0.6) : 0;
    double shared =
        (repeats - within / variance + usual_freedom * usual_share) / (repeats + usual_freedom);
    return fmax((1 + correlation) / (1 - correlation),
                redundancy_of_repeats(r->count, repeats, shared));
}

kz_noise kz_noise_near(const kz_levels *l, int stretch) {
    int at = stretch < l->stretch_count ? l->stretches[stretch].start : l->count - 1;
    residuals r = {0};
    gather_residuals(l, stretch, at, &r);
    drop_outliers(&r, l->noise);
    double squares = 0, usual = usual_noise * usual_noise;
    for (int i = 0; i < r.count; i++)
        squares += r.values[i] * r.values[i];
    double seen = fmax(pow(noise_floor(l, at), 2), r.freedom > 0 ? squares / r.freedom : 0);
    double redundancy = redundancy_of(&r, seen), freedom = fmax(r.freedom, 0) / redundancy;
    double blend = (usual_freedom * usual + freedom * seen) / (usual_freedom + freedom);
    double borne_out = pow(fmin(1, usual / seen), 2);
    return (kz_noise){sqrt(fmax(seen, blend)), (int)lround(freedom + usual_freedom / 2 * borne_out),
                      redundancy};
}

/* What a run costs before a step, less what it costs after. A step can change the noise too, so a
 * run that neither level explains leans to the nearer, if it lies within the step's size of it. */
static double lean_of(double value, double before, double after, double noise) {
    static const double stray_lean = 2.5;
    double early = cost_of(value - before, noise), late = cost_of(value - after, noise);
    double from_before = fabs(value - before), from_after = fabs(value - after);
    if (fmin(early, late) < slow_outlier_cost ||
        fmin(from_before, from_after) > fabs(after - before))
        return early - late;
    return copysign(stray_lean, from_before - from_after);
}

void kz_place_step(kz_levels *l, int stretch) {
    enum { REACH = 20 };
    /* Times change with the code more often than between two runs of one commit. */
    static const double same_commit_cost = 3;
    kz_stretch *after = &l->stretches[stretch], *before = after - 1;
    int from = (int)kz_max(before->start + 1, after->start - REACH);
    int count = (int)kz_min(after->end - 1, after->start + REACH) - from + 1;
    double noise = kz_noise_near(l, stretch).deviation;
    double padded[2 * REACH + 3] = {0}, *chances = padded + 1, cost = 0, least = INFINITY;
    for (int i = 0; i < count; i++) {
        const kz_observation *o = &l->observations[from + i];
        chances[i] = cost + (has_same_code(o) ? same_commit_cost : 0);
        least = fmin(least, chances[i]);
        cost += lean_of(l->logs[from + i], before->level, after->level, noise);
    }
    for (int i = 0; i < count; i++)
        chances[i] = exp(least - chances[i]);
    /* The place that is likeliest to be right, or else to be next to the right one. */
    double best = 0;
    after->earliest = 0;
    for (int i = 0; i < count; i++) {
        double merit = chances[i] + 0.9 * (chances[i - 1] + chances[i + 1]);
        if (merit > best) {
            best = merit;
            after->start = before->end = from + i;
        }
        if (chances[i] > 0.02) {
            after->earliest = after->earliest ? after->earliest : from + i;
            after->latest = from + i;
        }
    }
    after->earliest = (int)kz_min(after->earliest, after->start);
    after->latest = (int)kz_max(after->latest, after->start);
}

#include "history/levels.h"

#include "history/estimates.h"
#include "history/keys.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Costs are negative log-likelihoods. A run is slow by accident about once in 50, and seldom
 * fast. A step must save more than any one slow run costs. */
static const double slow_outlier_cost = 6.5, fast_outlier_cost = 9, step_cost = 7.5;

/* No series is taken to be quieter than this, however well a few runs agree. */
static const double least_noise = 0.002;

static const double deviations_per_median = 1.4826;

static double cost_of(double residual, double noise) {
    /* Large outliers are rarer than small ones, so one at a step goes to the slower side. */
    double outlier = residual > 0 ? slow_outlier_cost + residual : fast_outlier_cost;
    double usual = residual * residual / (2 * noise * noise);
    return usual < outlier ? usual : outlier;
}

static double noise_floor(const kz_levels *l, int at) {
    return fmax(least_noise, l->tick_us / l->observations[at].median_us / 3);
}

/* A coarse timer repeats itself, and otherwise moves by whole ticks. One move alone could be a
 * real step, so it must also move back, or be the tick of some GPU's events. */
static double find_tick(const kz_observation *o, int count) {
    static const double coarsest_us = 1.1, event_ticks_us[] = {0.032, 0.512, 1.024};
    double rise = INFINITY, fall = INFINITY;
    int repeats = 0;
    for (int i = 1; i < count; i++) {
        double move = o[i].median_us - o[i - 1].median_us;
        repeats += move == 0;
        rise = move > 0 ? fmin(rise, move) : rise;
        fall = move < 0 ? fmin(fall, -move) : fall;
    }
    double tick = fmin(rise, fall);
    bool is_tick = fabs(rise - fall) < tick / 10;
    for (int i = 0; i < KZ_COUNT(event_ticks_us); i++)
        is_tick |= fabs(tick - event_ticks_us[i]) < 0.0015;
    return is_tick && tick <= coarsest_us && 4 * repeats >= count ? tick : 0;
}

/* Few differences between runs span a step, so their median needs no knowledge of the steps. */
static double noise_at_lag(const kz_levels *l, int lag) {
    int count = l->count - lag;
    for (int i = 0; i < count; i++)
        l->scratch[i] = fabs(l->logs[i + lag] - l->logs[i]);
    return count > 0 ? kz_select_rank(l->scratch, count, (count - 1) / 2) * deviations_per_median /
                           M_SQRT2
                     : 0;
}

enum { MAX_CANDIDATES = 256 };

static int ascending(const void *a, const void *b) {
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

/* The series' own values, thinned until they fit. */
static int candidate_levels(const kz_levels *l, int start, int end, double *levels) {
    int count = end - start;
    memcpy(l->scratch, l->logs + start, (size_t)count * sizeof *l->scratch);
    qsort(l->scratch, (size_t)count, sizeof *l->scratch, ascending);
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

kz_status kz_propose_levels(const kz_observation *observations, int count, kz_levels *l) {
    *l = (kz_levels){observations, count, malloc(2 * (size_t)count * sizeof *l->logs),
                     .tick_us = find_tick(observations, count),
                     .stretches = malloc((size_t)count * sizeof *l->stretches)};
    if (!l->logs || !l->stretches)
        return kz_out_of_memory();
    l->scratch = l->logs + count;
    for (int i = 0; i < count; i++)
        l->logs[i] = log(observations[i].median_us);
    /* Neighbours, such as the repeats of one night, can agree better than runs in general. */
    int lag = (int)kz_max(1, kz_min(count / 10, 8));
    l->noise = fmax(noise_floor(l, count / 2), fmax(noise_at_lag(l, 1), noise_at_lag(l, lag)));
    for (int start = 0, end = 1; end <= count; end++)
        if (end == count || observations[end].method != observations[start].method) {
            partition(l, start, end);
            start = end;
        }
    return KZ_OK;
}

void kz_free_levels(kz_levels *levels) {
    free(levels->logs);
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

/* Gives the residuals about a stretch's start, and takes a degree of freedom for each level. */
static int residuals_near(const kz_levels *l, int stretch, double *residuals, int *freedom) {
    int at = stretch < l->stretch_count ? l->stretches[stretch].start : l->count;
    int from = (int)kz_max(0, at - KZ_NEARBY_RUNS), to = (int)kz_min(l->count, at + KZ_NEARBY_RUNS);
    const kz_stretch *s = &l->stretches[kz_min(stretch, l->stretch_count - 1)];
    while (s->start > from)
        s--;
    *freedom = to - from - 1;
    for (int i = from; i < to; i++) {
        if (i == s->end) {
            s++;
            --*freedom;
        }
        residuals[i - from] = l->logs[i] - s->level;
    }
    return to - from;
}

kz_noise kz_noise_near(const kz_levels *l, int stretch) {
    double residuals[2 * KZ_NEARBY_RUNS], sizes[2 * KZ_NEARBY_RUNS];
    int freedom, count = residuals_near(l, stretch, residuals, &freedom);
    for (int i = 0; i < count; i++)
        sizes[i] = fabs(residuals[i]);
    /* The median of a few is often far too small, so a young series gives up fewer outliers. */
    double typical = deviations_per_median * kz_select_rank(sizes, count, count / 2);
    double limit = fmax(typical, l->noise) * (3.5 + 20.0 / count);
    double squares = 0, products = 0, previous = 0;
    for (int i = 0; i < count; i++) {
        if (fabs(residuals[i]) > limit) {
            freedom--;
            continue;
        }
        squares += residuals[i] * residuals[i];
        products += residuals[i] * previous;
        previous = residuals[i];
    }
    int at = stretch < l->stretch_count ? l->stretches[stretch].start : l->count - 1;
    double deviation = freedom > 0 ? sqrt(squares / freedom) : 0;
    double correlation = squares > 0 ? products / squares : 0;
    return (kz_noise){fmax(deviation, noise_floor(l, at)), (int)kz_max(freedom, 0),
                      correlation > 2 / sqrt(count) ? fmin(correlation, 0.8) : 0};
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
        chances[i] = cost + (strcmp(o->commit_id, o[-1].commit_id) == 0 ? same_commit_cost : 0);
        least = fmin(least, chances[i]);
        cost += cost_of(l->logs[from + i] - before->level, noise) -
                cost_of(l->logs[from + i] - after->level, noise);
    }
    for (int i = 0; i < count; i++)
        chances[i] = exp(least - chances[i]);
    /* The place that is likeliest to be right, or else to be next to the right one. */
    double best = 0;
    after->earliest = 0;
    for (int i = 0; i < count; i++) {
        double merit = chances[i] + 0.8 * (chances[i - 1] + chances[i + 1]);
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

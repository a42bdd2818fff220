/* Series whose runs fall at two speeds. One that always had them has not changed when a few slow
 * runs come in a row. One that gains a second speed has become erratic. */
#include "history/levels.h"

#include "history/estimates.h"

#include <math.h>

/* More runs than this in a row are a level, and no visit to a second speed. */
enum { LONGEST_VISIT = 8 };

/* ---- Two speeds, and no change ---- */

typedef struct {
    int runs;   /* at either speed */
    int strays; /* of those, the ones at the other side's speed */
    int visits; /* the streaks of strays; a pair counts twice, as outliers seldom make one */
} stray_count;

static stray_count count_strays(const kz_levels *l, int from, int to, double own, double other) {
    double reach = fabs(other - own) * 0.3;
    stray_count s = {0};
    for (int i = from, streak = 0; i <= to; i++) {
        if (i < to && fabs(l->logs[i] - other) < reach) {
            streak++;
        } else if (i == to || fabs(l->logs[i] - own) < reach) {
            bool is_visit = streak > 0 && streak <= LONGEST_VISIT;
            s.visits += is_visit + (streak == 2);
            s.strays += is_visit ? streak : 0;
            s.runs += (is_visit ? streak : 0) + (i < to);
            streak = 0;
        }
    }
    return s;
}

/* With two speeds few runs lie halfway. Under plain noise, more do than at the other level. */
static int count_halfway(const kz_levels *l, int from, int to, double a, double b) {
    int count = 0;
    for (int i = from; i < to; i++)
        count += fabs(l->logs[i] - (a + b) / 2) < fabs(a - b) * 0.2;
    return count;
}

/* A stretch's level may be a blend of both speeds, so this takes a run on its far side. */
static double own_speed(const kz_levels *l, const kz_stretch *own, const kz_stretch *other) {
    int count = own->end - own->start, rank = count * 2 / 5;
    memcpy(l->scratch, l->logs + own->start, (size_t)count * sizeof *l->scratch);
    return kz_select_rank(l->scratch, count, own->level > other->level ? count - 1 - rank : rank);
}

bool kz_is_streak(const kz_levels *l, int stretch) {
    static const double by_chance = 2e-6;
    const kz_stretch *after = &l->stretches[stretch], *before = after - 1;
    const kz_observation *o = l->observations;
    int at = after->start, from = at, to = at;
    while (from > 0 && at - from < KZ_NEARBY_RUNS && o[from - 1].method == o[at].method)
        from--;
    while (to < l->count && to - at < KZ_NEARBY_RUNS && o[to].method == o[at].method)
        to++;
    double old = own_speed(l, before, after), new = own_speed(l, after, before);
    stray_count early = count_strays(l, from, at, old, new),
                late = count_strays(l, at, to, new, old);
    int visits = early.visits + late.visits, runs = early.runs + late.runs;
    /* Two outliers of a long series may agree by luck. */
    if (visits < (runs > 40 ? 3 : 2) || 25 * visits < runs)
        return false;
    bool are_apart = fabs(new - old) > 4.5 * l->neighbour_noise;
    int halfway = count_halfway(l, from, to, old, new);
    if (halfway * (are_apart ? 1 : 4) >= early.strays + late.strays)
        return false;
    int moved = late.runs - late.strays;
    return kz_fisher_tail(moved, late.runs, moved + early.strays, runs) > by_chance;
}

/* ---- A second speed that is new ---- */

/* How far a slow run lies above the runs about it, how many it takes, and how unlikely it must be
 * that they came so late. Outliers are common, but seldom reach the first row's size. */
typedef struct {
    double excess;
    int runs;
    double by_chance;
    bool must_agree;
} grade;

static const grade grades[] = {{0.4, 4, 2e-3, false}, {0.12, 6, 1e-4, true}};

/* Puts in the scratch how far each run lies above the highest floor that holds for longer than a
 * visit. The floor follows steps and drifts, and passes under the slow runs. */
static void measure_excess(const kz_levels *l, int start) {
    double *excess = l->scratch;
    for (int i = start; i < l->count; i++)
        excess[i] = INFINITY;
    for (int from = start; from + LONGEST_VISIT < l->count; from++) {
        double least = INFINITY;
        for (int i = from; i <= from + LONGEST_VISIT; i++)
            least = l->logs[i] < least ? l->logs[i] : least;
        for (int i = from; i <= from + LONGEST_VISIT; i++)
            excess[i] = l->logs[i] - least < excess[i] ? l->logs[i] - least : excess[i];
    }
}

/* Chance gives streaks, and hardly ever strict turns after a calm. */
static bool takes_turns(const bool *is_slow, int start, int first, int end) {
    enum { CALM_RUNS = 4, LEAST_RUNS = 16 };
    int from = (int)kz_min(first - CALM_RUNS, end - LEAST_RUNS);
    for (int i = from; i < end; i++)
        if (i < start || is_slow[i] != (i >= first && (i - first) % 2 == 0))
            return false;
    return true;
}

/* The slow run from which the slow runs are least likely to have crowded by chance; or 0. */
static int find_onset(const bool *is_slow, int start, int end, int slow, const grade *g) {
    int onset = 0, returns = 0;
    double least = g->by_chance;
    for (int i = end - 1, late = 0; i > start; i--) {
        if (!is_slow[i])
            continue;
        late++;
        returns += i + 1 < end && !is_slow[i + 1];
        if (late < g->runs || returns < 3 || 6 * late < end - i)
            continue;
        double chance = kz_fisher_tail(late, end - i, slow, end - start);
        if (takes_turns(is_slow, start, i, end))
            chance = fmin(chance, g->by_chance);
        if (chance <= least) {
            least = chance;
            onset = i;
        }
    }
    return onset;
}

typedef struct {
    double median, deviation; /* of the log of the time */
    int count;
} speed;

/* Of the first runs from there on that are slow, or that are not. */
static speed speed_of(const kz_levels *l, bool slow, int from, int to) {
    double values[KZ_NEARBY_RUNS];
    speed s = {0};
    for (int i = from; i < to && s.count < KZ_NEARBY_RUNS; i++)
        if (l->is_slow[i] == slow)
            values[s.count++] = l->logs[i];
    if (s.count == 0)
        return s;
    s.median = kz_select_rank(values, s.count, s.count / 2);
    for (int i = 0; i < s.count; i++)
        values[i] = fabs(values[i] - s.median);
    s.deviation = KZ_DEVIATIONS_PER_MEDIAN * kz_select_rank(values, s.count, s.count / 2);
    return s;
}

static bool is_erratic(const kz_levels *l, int start, const grade *g, kz_step *step) {
    bool *is_slow = l->is_slow;
    int slow = 0, late = 0, calm = 0, end = l->count;
    measure_excess(l, start);
    for (int i = start; i < end; i++) {
        double excess = l->scratch[i], us = l->observations[i].median_us;
        is_slow[i] = excess > g->excess && us * (1 - exp(-excess)) >= kz_least_change_us(l, i);
        slow += is_slow[i];
    }
    int first = slow < g->runs ? 0 : find_onset(is_slow, start, end, slow, g);
    if (first == 0)
        return false;
    for (int i = first; i < end; i++) {
        late += is_slow[i];
        calm = is_slow[i] ? 0 : calm + 1;
    }
    /* It is over once the calm has lasted too long for luck. */
    if (calm * log(1 - (double)late / (end - calm - first)) < log(0.002))
        return false;
    speed fast = speed_of(l, false, first, end);
    speed second = speed_of(l, true, first, end);
    double gap = second.median - fast.median;
    if (gap < g->excess || gap < 4 * fast.deviation ||
        !kz_matters(l, first, fast.median, second.median))
        return false;
    /* Plain noise, cut into slow and fast runs, looks quiet on both sides of the cut. The runs
     * before show how wide it really is. */
    if (g->must_agree &&
        (gap < 6 * fmax(fast.deviation, second.deviation) ||
         gap < 4 * kz_noise_at_lag(l, (int)kz_max(start, first - KZ_NEARBY_RUNS), first, 1)))
        return false;
    *step = (kz_step){.kind = KZ_ERRATIC,
                      .first = first,
                      .last = first,
                      .earliest = first,
                      .latest = first,
                      .ratio = exp(gap),
                      .old_us = exp(fast.median),
                      .share = (double)late / (end - first),
                      .confirmed = true,
                      .persists = true};
    /* The change may have come during the fast runs just before. */
    step->earliest = (int)kz_max(start + 1, first - lround(1 / step->share - 1));
    for (int i = 0; i < first; i++)
        is_slow[i] = false;
    return true;
}

bool kz_find_erratic(const kz_levels *l, kz_step *step) {
    const kz_observation *o = l->observations;
    int start = l->count - 1, falls = 0;
    for (; start > 0 && o[start - 1].method == o[start].method; start--)
        falls += l->logs[start - 1] - l->logs[start] > 0.1;
    if (falls < 3 || l->count - start <= LONGEST_VISIT)
        return false;
    for (int i = 0; i < KZ_COUNT(grades); i++)
        if (is_erratic(l, start, &grades[i], step))
            return true;
    return false;
}

/* Times that change a little with each run. Cut into levels they make a staircase, whose steps
 * would blame commits that did no more than their neighbours. */
#include "history/levels.h"

#include "history/estimates.h"

#include <math.h>

enum { SHORTEST_RAMP = 10 };

/* In negative log-likelihood. A ramp costs as much as two steps, so that one step stays a
 * step, and it must gain far more than that over no change at all. */
static const double step_cost = 7, ramp_cost = 14, least_gain = 20;

/* ---- Fitting a ramp ---- */

/* Over the runs before one, outliers aside: x counts the runs, and y is the log of the time. */
typedef struct {
    double n, x, xx, y, xy, yy;
} sums;

/* Level up to the run `from`, straight up to the run `to`, and level again. */
typedef struct {
    int from, to;
    double base, total, squares;
} ramp;

static double median_of(const kz_levels *l, int from, int to) {
    memcpy(l->scratch, l->logs + from, (size_t)(to - from) * sizeof *l->scratch);
    return kz_select_rank(l->scratch, to - from, (to - from - 1) / 2);
}

static void accumulate(const kz_levels *l, int start, int count, double limit, sums *s) {
    s[0] = (sums){0};
    for (int i = 0; i < count; i++) {
        int from = start + (int)kz_max(0, kz_min(i - 3, count - 7));
        double y = l->logs[start + i], x = i;
        s[i + 1] = s[i];
        if (fabs(y - median_of(l, from, from + 7)) <= limit)
            s[i + 1] = (sums){s[i].n + 1, s[i].x + x,      s[i].xx + x * x,
                              s[i].y + y, s[i].xy + x * y, s[i].yy + y * y};
    }
}

static double squares_about_mean(const sums *from, const sums *to) {
    double n = to->n - from->n, y = to->y - from->y;
    return n > 0 ? to->yy - from->yy - y * y / n : 0;
}

/* Least squares of y on z, which goes from 0 to 1 along the ramp. */
static ramp fit_between(const sums *s, int count, int from, int to) {
    const sums *a = s + from, *b = s + to, *all = s + count;
    double n = b->n - a->n, x = b->x - a->x, width = to - from, beyond = all->n - b->n;
    double z = (x - from * n) / width + beyond;
    double zz = (b->xx - a->xx - 2 * x * from + n * from * from) / (width * width) + beyond;
    double zy = (b->xy - a->xy - from * (b->y - a->y)) / width + all->y - b->y;
    double spread = zz - z * z / all->n, product = zy - z * all->y / all->n;
    double total = spread > 1e-9 ? product / spread : 0;
    return (ramp){from, to, (all->y - total * z) / all->n, total,
                  squares_about_mean(s, all) - total * product};
}

static void prefer(ramp *best, ramp other, double allowance) {
    if (other.squares < best->squares + allowance)
        *best = other;
}

/* Moves each end in turn to its best place. */
static ramp fit_ramp(const sums *s, int count) {
    ramp best = fit_between(s, count, 0, count - 1), old;
    do {
        old = best;
        for (int from = 0; from + SHORTEST_RAMP <= best.to; from++)
            prefer(&best, fit_between(s, count, from, best.to), 0);
        for (int to = best.from + SHORTEST_RAMP; to < count; to++)
            prefer(&best, fit_between(s, count, best.from, to), 0);
    } while (best.squares < old.squares);
    /* It is not said to have begun late or to have stopped, unless the runs show that. */
    double allowance = 4 * best.squares / s[count].n;
    prefer(&best, fit_between(s, count, best.from, count - 1), allowance);
    prefer(&best, fit_between(s, count, 0, best.to), allowance);
    return best;
}

static double rise_at(const ramp *r, int run) {
    return r->total * fmin(1, fmax(0, (double)(run - r->from) / (r->to - r->from)));
}

/* Between the residuals of neighbours. It is high if runs share their luck, or the ramp fits ill.
 */
static double correlation_about(const ramp *r, const sums *s, int count) {
    double products = 0, previous = 0;
    for (int i = 0; i < count; i++)
        if (s[i + 1].n > s[i].n) {
            double residual = s[i + 1].y - s[i].y - r->base - rise_at(r, i);
            products += residual * previous;
            previous = residual;
        }
    return fmax(0, products / fmax(r->squares, 1e-12));
}

/* Runs that are ever more often at a second speed fit a ramp too, but none lies on its middle. */
static bool is_climbed(const double *logs, const ramp *r) {
    int quarter = (r->to - r->from) / 4, runs = 0, near = 0;
    for (int i = r->from + quarter; i <= r->to - quarter; i++, runs++)
        near += fabs(logs[i] - r->base - rise_at(r, i)) < fabs(r->total) / 4;
    return 2 * near >= runs;
}

/* ---- Staircases ---- */

typedef struct {
    int first, last; /* stretches */
    int start, end;  /* runs */
    bool is_rough;   /* one of its steps looks sharp */
} staircase;

static bool beats_steps(const kz_levels *l, const staircase *c, const sums *s, const ramp *r) {
    int count = c->end - c->start;
    double squares = 0, runs = s[count].n;
    for (const kz_stretch *at = l->stretches + c->first; at <= l->stretches + c->last; at++)
        squares += squares_about_mean(s + kz_max(0, at->start - c->start),
                                      s + kz_max(0, at->end - c->start));
    double variance = fmax(1e-8, fmin(squares, r->squares) / (runs - 4));
    double over_steps = (squares - r->squares) / (2 * variance);
    double over_none = runs / 2 * log(squares_about_mean(s, s + count) / fmax(r->squares, 1e-12));
    double correlation = fmin(0.6, correlation_about(r, s, count));
    /* A few nights can rise by luck, and their repeats then agree with the ramp. */
    double redundancy =
        fmax(sqrt((1 + correlation) / (1 - correlation)), kz_usual_redundancy(l, c->start, c->end));
    return fabs(r->total) >= KZ_LEAST_DRIFT && (!c->is_rough || correlation < 0.3) &&
           over_steps + step_cost * (c->last - c->first) > ramp_cost &&
           over_none > least_gain * redundancy;
}

static kz_status take_out(kz_levels *l, staircase *c) {
    if (l->drifts.count > 0)
        c->start = (int)kz_max(c->start, l->drifts.items[l->drifts.count - 1].last);
    int count = c->end - c->start;
    if (c->last == c->first || count <= SHORTEST_RAMP)
        return KZ_OK;
    sums *s = calloc((size_t)count + 1, sizeof *s);
    if (!s)
        return kz_out_of_memory();
    /* Outliers are few. Leaving out a second speed would draw a shape that is not there. */
    for (int doublings = 2; s[count].n < 0.87 * count; doublings++)
        accumulate(l, c->start, count, ldexp(l->neighbour_noise, doublings), s);
    bool found = s[count].n > SHORTEST_RAMP;
    ramp r = found ? fit_ramp(s, count) : (ramp){0};
    found = found && beats_steps(l, c, s, &r) && is_climbed(l->logs + c->start, &r);
    free(s);
    if (!found)
        return KZ_OK;
    KZ_TRY(KZ_ADD(&l->drifts, (kz_drift){c->start + r.from + 1, c->start + r.to, r.total}));
    for (int i = c->start; i < l->count; i++)
        l->logs[i] -= rise_at(&r, i - c->start);
    return KZ_OK;
}

static double fastest_of(const kz_levels *l, int from, int to) {
    double least = INFINITY;
    for (int i = from; i < to; i++)
        least = fmin(least, l->logs[i]);
    return least;
}

/* A step in deviations of the noise, between the runs at its edge, where a drift has hardly moved.
 */
static double sharpness(const kz_levels *l, const kz_stretch *before, const kz_stretch *after) {
    double early = fastest_of(l, (int)kz_max(before->start, before->end - 3), before->end);
    double late = fastest_of(l, after->start, (int)kz_min(after->end, after->start + 3));
    return fabs(late - early) / fmax(0.003, l->neighbour_noise);
}

/* Outliers can make a step look sharp, but hardly sheer. */
static const double sharp = 5, sheer = 15;

/* The stretches from that one on which go one way, with no step above the limit. It passes over
 * those that are short enough to be outliers. */
static staircase climb(const kz_levels *l, int first, double limit) {
    const kz_stretch *s = l->stretches;
    int last = first;
    bool is_rough = false;
    for (int i = first + 1; i < l->stretch_count && !s[i].new_method; i++) {
        if (s[i].inliers < 3)
            continue;
        double so_far = s[last].level - s[first].level, next = s[i].level - s[last].level;
        double edge = sharpness(l, s + last, s + i);
        if (edge > limit || (so_far * next < 0 && fabs(next) > 2 * l->noise))
            break;
        is_rough |= edge > sharp;
        last = i;
    }
    return (staircase){first, last, s[first].start, s[last].end, is_rough};
}

kz_status kz_take_out_drifts(kz_levels *l) {
    for (int i = 0; i < l->stretch_count && l->stretch_count > 1; i++)
        kz_fit_level(l, &l->stretches[i]);
    for (int first = 0; first + 1 < l->stretch_count;) {
        int found = l->drifts.count;
        staircase c = climb(l, first, sheer);
        KZ_TRY(take_out(l, &c));
        if (c.is_rough && l->drifts.count == found) {
            c = climb(l, first, sharp);
            KZ_TRY(take_out(l, &c));
        }
        first = (int)kz_max(first + 1, c.last);
    }
    if (l->drifts.count > 0)
        kz_propose_levels(l);
    return KZ_OK;
}

bool kz_is_drifting(const kz_levels *l, int run) {
    for (int i = 0; i < l->drifts.count; i++)
        if (l->drifts.items[i].first <= run && run <= l->drifts.items[i].last)
            return true;
    return false;
}

void kz_put_back_drifts(kz_levels *l) {
    for (const kz_drift *d = l->drifts.items; d && d < l->drifts.items + l->drifts.count; d++) {
        kz_stretch *s = l->stretches, *end = s + l->stretch_count;
        while (s->end <= d->first)
            s++;
        if (s->start < d->first) {
            memmove(s + 1, s, (size_t)(end++ - s) * sizeof *s);
            l->stretch_count++;
            s++->end = d->first;
        }
        *s = (kz_stretch){d->first, s->end,  s->level,          s->inliers,
                          d->first, d->last, .confirmed = true, .drift_end = d->last};
        for (; s < end; s++)
            s->level += d->total;
        for (int i = d->first; i < l->count; i++)
            l->logs[i] += d->total;
    }
}

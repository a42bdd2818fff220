/* A Gaussian process of the times gives each setting an expected improvement on the best. That is
 * weighed by the share of similar settings that could run at all. */
#include "tune/forecast.h"

#include <math.h>

/* The length of a range, in distances over which two settings stay much alike. */
enum { REACH = 3 };

typedef struct {
    double along[KZ_MAX_KNOBS];                         /* from 0 to REACH in each range */
    double rising[KZ_MAX_KNOBS], falling[KZ_MAX_KNOBS]; /* exp(along), and its inverse */
    unsigned round; /* a bit for each value that is a power of two */
    double mean, variance, odds;
    double *factors; /* its row of the covariances' Cholesky factor, so far */
} point;

typedef struct {
    const kz_space *space;
    point *points;
    int count, known;
} process;

/* In a long range the small values lie further apart: 1 and 2 differ more than 101 and 102. */
static point point_at(const kz_space *space, const kz_place *place) {
    point p = {.variance = 1};
    for (int k = 0; k < space->knob_count; k++) {
        const kz_range *range = &space->ranges[k];
        double at = (double)place->at[k], last = (double)kz_max(range->count - 1, 1);
        int64_t value = kz_range_at(range, place->at[k]);
        bool is_long = range->count > 8 && !range->listed;
        p.along[k] = REACH * (is_long ? (at / last + log1p(at) / log1p(last)) / 2 : at / last);
        p.rising[k] = exp(p.along[k]);
        p.falling[k] = 1 / p.rising[k];
        p.round |= (unsigned)(is_long && value > 0 && (value & (value - 1)) == 0) << k;
    }
    return p;
}

/* Settings that differ wholly in one knob are still `apart` alike, so what is learned of the other
 * knobs carries over. */
static double likeness(const process *g, const point *a, const point *b, double apart) {
    double product = 1;
    for (int k = 0; k < g->space->knob_count; k++) {
        double gap = fabs(a->along[k] - b->along[k]);
        double up = a->rising[k] * b->falling[k], down = b->rising[k] * a->falling[k];
        double near =
            (1 + gap) * (up < down ? up : down) * ((a->round ^ b->round) >> k & 1 ? 0.8 : 1);
        product *= apart + (1 - apart) * (0.8 * near + 0.2 * (gap == 0));
    }
    return product;
}

static double dot(const double *a, const double *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Conditions every point on this one's score. */
static void learn(process *g, const point *seen, double score) {
    const double noise = 0.02, apart = 0.2;
    double spread = sqrt(fmax(seen->variance, 0) + noise), surprise = (score - seen->mean) / spread;
    for (point *p = g->points; p < g->points + g->count; p++) {
        double shared = likeness(g, p, seen, apart) - dot(p->factors, seen->factors, g->known);
        double factor = p->factors[g->known] = shared / spread;
        p->mean += factor * surprise;
        p->variance -= factor * factor;
    }
    g->known++;
}

/* The second logarithm spreads the good times out, and keeps the awful ones from ruling. */
static double score_of(double time_us, double best_us) {
    return log(log(time_us / best_us) + 0.5);
}

/* Gives the best score. Scores have a mean of 0 and a variance of 1. */
static double learn_times(process *g, const kz_sighting *sightings, int tried) {
    double best_us = INFINITY, sum = 0, squares = 0, count = 0;
    for (int i = 0; i < tried; i++)
        if (sightings[i].time_us > 0)
            best_us = fmin(best_us, sightings[i].time_us);
    for (int i = 0; i < tried; i++)
        if (sightings[i].time_us > 0) {
            double score = score_of(sightings[i].time_us, best_us);
            sum += score;
            squares += score * score;
            count++;
        }
    double mean = sum / count, deviation = sqrt(fmax(squares / count - mean * mean, 0.01));
    for (int i = 0; i < tried; i++)
        if (sightings[i].time_us > 0)
            learn(g, &g->points[i], (score_of(sightings[i].time_us, best_us) - mean) / deviation);
    return (score_of(best_us, best_us) - mean) / deviation;
}

static double odds_of_running(const process *g, const point *p, const kz_sighting *sightings,
                              int tried) {
    double ran = 1e-4, all = 1e-4;
    for (int i = 0; i < tried; i++) {
        double weight = likeness(g, p, &g->points[i], 0);
        weight *= weight * weight * weight;
        ran += sightings[i].time_us > 0 ? weight : 0;
        all += weight;
    }
    return ran / all;
}

static double promise_of(const point *p, double best) {
    double spread = sqrt(fmax(p->variance, 1e-9)), z = (best - p->mean) / spread;
    return p->odds * spread * (z * erfc(-z / M_SQRT2) / 2 + exp(-z * z / 2) / sqrt(2 * M_PI));
}

static void pick(process *g, const kz_sighting *sightings, int tried, int wanted, int *picks) {
    double best = learn_times(g, sightings, tried);
    for (int i = tried; i < g->count; i++)
        g->points[i].odds = odds_of_running(g, &g->points[i], sightings, tried);
    for (int n = 0; n < wanted; n++) {
        double most = -INFINITY;
        picks[n] = tried;
        for (int i = tried; i < g->count; i++) {
            double promise = promise_of(&g->points[i], best);
            if (g->points[i].odds >= 0 && promise > most) {
                most = promise;
                picks[n] = i;
            }
        }
        /* Taking the guess as true sends the next pick elsewhere. */
        point *picked = &g->points[picks[n]];
        picked->odds = -1;
        best = fmin(best, picked->mean);
        learn(g, picked, picked->mean);
    }
}

kz_status kz_forecast(const kz_space *space, const kz_sighting *sightings, int tried, int count,
                      int wanted, int *picks) {
    size_t columns = (size_t)wanted;
    for (int i = 0; i < tried; i++)
        columns += sightings[i].time_us > 0;
    process g = {space, calloc((size_t)count, sizeof(point)), count};
    double *factors = calloc((size_t)count * columns, sizeof *factors);
    kz_status status = g.points && factors ? KZ_OK : kz_out_of_memory();
    for (int i = 0; i < count && status == KZ_OK; i++) {
        g.points[i] = point_at(space, &sightings[i].place);
        g.points[i].factors = factors + (size_t)i * columns;
    }
    if (status == KZ_OK)
        pick(&g, sightings, tried, wanted, picks);
    free(g.points);
    free(factors);
    return status;
}

/* A start can be unlucky in two ways. Both are measured on the matrix's own values, in a root
 * of the energy that the reference misses.
 *
 * It can be a little short of many singular vectors. That is a sum of many terms, and close to
 * normal: the margin is a multiple of the deviation among ordinary starts.
 *
 * Or it can all but miss one. That tail is heavy, and no sample of ordinary starts shows it. But
 * its law is known: what a start of `width` vectors has of singular vector i, beyond the earlier
 * ones, is the length of width - i Gaussian numbers. So the reference is also run from starts in
 * which one such overlap is as small as CHANCE allows. Where values tie, one vector stands in for
 * another, and only missing them all costs; so groups are missed too.
 *
 * A start that is partly unlucky in each way has to share the one chance between them. The first
 * margin grows as the root of its share of log CHANCE and the second about in proportion, and then
 * no split passes the hypotenuse of the two.
 *
 * With few vectors the deviation is large, and that would allow more than can be lost: a vector
 * that is missed costs only its lead over the one that takes its place. So the margin ends at twice
 * the worst loss from those starts, and from ones in which every overlap is that small at once. */
#include "margin.h"

#include <math.h>
#include <stdlib.h>

/* A night's sweep judges fewer than 10^6 outputs of an iteration. */
static const double CHANCE = 1e-8;

/* The reference's runs, by their starts. Iterating the vectors one at a time is as right as doing
 * them together, and makes less of a wide start, so that is run too. */
enum { DRAWS = 32, MISSES = 12, GROUPS = 4, WORST_CASES = 6 };
enum {
    ORDINARY = 0,
    ONE_MISSED = ORDINARY + DRAWS,
    GROUP_MISSED = ONE_MISSED + MISSES,
    ALL_MISSED = GROUP_MISSED + GROUPS,
    DEFLATED = ALL_MISSED + WORST_CASES,
    RUNS = DEFLATED + DRAWS
};

/* Student's t passes 7.5 with that chance, for a deviation from 32 draws. The mean is an estimate
 * too. */
static const double DEVIATIONS = 7.7;

/* A sum of squares is close to normal in its cube root (Wilson and Hilferty), and a ratio of two in
 * its logarithm. A shortfall is such a ratio until it levels off, and this root lies half way. */
static const double ROOT = 6;

/* The reference's own rounding, as a share of the energy. */
static const double RESOLUTION = 1e-14;

/* The length of `count` Gaussian numbers is below x with a chance of at most
 * (x^2 / 2)^(count / 2) / (count / 2)!. What is missed may be any of k vectors or a mix of two, and
 * those share the chance.
 *
 * Random signs can also cancel exactly, but for rounding: half of the time if the singular vectors
 * are sparse, and otherwise as often as a sum of signs hits one point of the lattice that a
 * Hadamard matrix's vectors make. */
static double least_overlap(kz_svd_iteration it, double count, bool sparse) {
    double chance = CHANCE / (double)it.k / (double)it.k;
    if (pow(sparse ? 0.5 : fmin(0.5, 4 / (double)it.rank), count) > CHANCE)
        return 1e-9;
    int sign = 0;
    return sqrt(2 * exp((log(chance) + lgamma_r(count / 2 + 1, &sign)) * 2 / count));
}

/* The later a vector, the fewer numbers make its overlap. So the last ones are all tried, and the
 * earlier ones in growing steps. */
static kz_svd_start missing_one(kz_svd_iteration it, const double *overlaps, int run) {
    int index = run - ONE_MISSED;
    int64_t back = (int64_t)round(pow((double)it.k, (double)index / (MISSES - 1))) - 1;
    int64_t missed = it.k - 1 - kz_max(back, index) % it.k;
    return (kz_svd_start){run, overlaps, missed, missed + 1};
}

/* The last vector wanted, and more and more of those behind it. */
static kz_svd_start missing_group(kz_svd_iteration it, bool sparse, int run) {
    int64_t index = run - GROUP_MISSED, first = it.k - 1;
    int64_t size = kz_min(2 + index * (index + 1) / 2, it.rank - first);
    double count = (double)size * (double)(it.width - first);
    return (kz_svd_start){run, NULL, first, first + size,
                          least_overlap(it, count, sparse) / sqrt(count)};
}

static double run_reference(kz_svd_iteration it, const double *overlaps, bool sparse, int run) {
    if (run >= DEFLATED)
        return kz_svd_reference_deflation(it, run);
    kz_svd_start start = {run};
    if (run >= ALL_MISSED)
        start = (kz_svd_start){run, overlaps, 0, it.width};
    else if (run >= GROUP_MISSED)
        start = missing_group(it, sparse, run);
    else if (run >= ONE_MISSED)
        start = missing_one(it, overlaps, run);
    return kz_svd_reference_subspace(it, start);
}

typedef struct {
    double mean, deviation, largest;
} summary;

static summary summarise(const double *x, int count) {
    summary s = {.largest = x[0]};
    for (int i = 0; i < count; i++) {
        s.mean += x[i] / count;
        s.largest = fmax(s.largest, x[i]);
    }
    for (int i = 0; i < count; i++)
        s.deviation += (x[i] - s.mean) * (x[i] - s.mean) / (count - 1);
    s.deviation = sqrt(s.deviation);
    return s;
}

/* From the roots of the runs' shortfalls. */
static double upper_limit(const double *roots, int runs) {
    summary ordinary = summarise(roots + ORDINARY, DRAWS);
    double miss = fmax(summarise(roots + ONE_MISSED, MISSES + GROUPS).largest - ordinary.mean, 0);
    double ceiling =
        summarise(roots + ONE_MISSED, DEFLATED - ONE_MISSED).largest * pow(2, 1 / ROOT);
    double limit = fmin(ordinary.mean + hypot(DEVIATIONS * ordinary.deviation, miss), ceiling);
    if (runs > DEFLATED) {
        /* No law gives deflation's misses, so its margin is the wider one of the logarithm. */
        double logs[DRAWS];
        for (int i = 0; i < DRAWS; i++)
            logs[i] = log(roots[DEFLATED + i]);
        summary deflated = summarise(logs, DRAWS);
        ceiling *= fmax(exp(deflated.mean) / ordinary.mean, 1);
        limit = fmax(limit, fmin(exp(deflated.mean + DEVIATIONS * deflated.deviation), ceiling));
    }
    return pow(limit, ROOT);
}

/* Whatever the start, the values found interlace the true ones, and vectors enough for the rank
 * find them all. With no rounds, though, a start whose columns are dependent leaves vectors that
 * hold nothing. */
static double worst_possible(kz_svd_iteration it) {
    if (it.rounds > 0 && it.width < it.rank && it.sigma[it.width] == 0)
        return 0;
    double lost = 0;
    for (int64_t i = 0; i < it.k; i++) {
        double least = it.rounds > 0 ? it.sigma[i + it.rank - it.width] : 0;
        lost += it.sigma[i] * it.sigma[i] - least * least;
    }
    return lost;
}

kz_status kz_svd_allowed_shortfall(kz_svd_iteration it, bool sparse, double *shortfall) {
    double resolution = 0, roots[RUNS];
    for (int64_t i = 0; i < it.k; i++)
        resolution += RESOLUTION * it.sigma[i] * it.sigma[i];
    *shortfall = worst_possible(it);
    /* So few signs make so few starts that even the worst is too likely. */
    if (*shortfall <= resolution || pow(0.5, (double)((it.rank - 1) * it.width)) > CHANCE)
        return KZ_OK;

    double *overlaps = malloc(sizeof *overlaps * (size_t)it.width);
    if (!overlaps)
        return kz_case_out_of_memory();
    for (int64_t i = 0; i < it.width; i++)
        overlaps[i] = least_overlap(it, (double)(it.width - i), sparse);
    /* With no rounds, deflation is no different. */
    int runs = it.rounds > 0 ? RUNS : DEFLATED;
    bool enough = true;
#pragma omp parallel for schedule(dynamic) reduction(&& : enough) if (it.rank * it.width > 1000)
    for (int run = 0; run < runs; run++) {
        roots[run] = pow(run_reference(it, overlaps, sparse, run) + resolution, 1 / ROOT);
        enough = enough && !isnan(roots[run]);
    }
    free(overlaps);
    if (!enough)
        return kz_case_out_of_memory();
    *shortfall = fmin(*shortfall, upper_limit(roots, runs));
    return KZ_OK;
}

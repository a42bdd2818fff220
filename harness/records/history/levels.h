/* A series as stretches of one level each, with noise and outliers on top. Everything is in the
 * log of the time, so a difference of 0.01 is about 1%. */
#ifndef KZOO_LEVELS_H
#define KZOO_LEVELS_H

#include "history/detect.h"

typedef struct {
    int start, end;
    double level;
    int inliers;          /* how many of its runs lie at that level */
    int earliest, latest; /* where `start` could be */
    bool new_method;      /* it is the first, or nothing before it is comparable */
    bool confirmed;       /* the step into it */
    double strength;      /* that step, in standard errors */
    int drift_end;        /* if that step stands for a drift, its last run; or 0 */
} kz_stretch;

typedef struct {
    int first, last;
    double total;
} kz_drift;

typedef struct {
    const kz_observation *observations;
    int count;
    double *logs, *scratch; /* `count` of each */
    bool *is_slow;          /* for each run of an erratic series */
    double noise;           /* a first estimate, for the whole series */
    double neighbour_noise; /* the same from one run to the next, which a drift hardly adds to */
    double tick_us;         /* of the timer, where the times show it; or 0 */
    kz_stretch *stretches;
    int stretch_count;
    KZ_LIST(kz_drift) drifts;
} kz_levels;

typedef struct {
    double deviation;
    int freedom;
    double redundancy; /* how many runs it takes to learn what one independent run tells */
} kz_noise;

/* Takes the logs. Free the levels whatever this returns. */
kz_status kz_start_levels(const kz_observation *observations, int count, kz_levels *levels);
void kz_free_levels(kz_levels *levels);

/* Estimates the noise, and cuts the series wherever a step is plausible. */
void kz_propose_levels(kz_levels *levels);

/* The least change in time at that run which its timer can tell from a tie. */
double kz_least_change_us(const kz_levels *levels, int run);

/* Sets the stretch's level and inliers. */
void kz_fit_level(const kz_levels *levels, kz_stretch *stretch);

/* Runs further than this from a step say little about the noise there. */
enum { KZ_NEARBY_RUNS = 60 };

/* The noise about the start of a stretch; or, with the count of stretches, at the series' end. */
kz_noise kz_noise_near(const kz_levels *levels, int stretch);

/* The noise of a range of runs, from those that lie `lag` apart. It overwrites the scratch. */
double kz_noise_at_lag(const kz_levels *levels, int from, int to, int lag);

/* The redundancy of a range of runs, if a night's repeats share as much luck as they usually do. */
double kz_usual_redundancy(const kz_levels *levels, int from, int to);

/* Moves the start of a stretch to its likeliest place, and says how far off that may be. */
void kz_place_step(kz_levels *levels, int stretch);

/* ---- drifts.c ---- */

/* A smaller total is none, since machines wander by nearly as much. */
#define KZ_LEAST_DRIFT 0.03

/* Finds the staircases among the proposed levels that a ramp explains better. It takes the ramps
 * out of the logs, and proposes levels for what is left. */
kz_status kz_take_out_drifts(kz_levels *levels);

/* Puts each drift back as one step at its start, into a stretch that has `drift_end`. */
void kz_put_back_drifts(kz_levels *levels);

/* Whether that run is on a ramp. */
bool kz_is_drifting(const kz_levels *levels, int run);

/* ---- speeds.c ---- */

/* Whether the series goes to and fro between the levels of that stretch and the one before, so that
 * chance could have put a streak there. */
bool kz_is_streak(const kz_levels *levels, int stretch);

/* Whether the series has become erratic and still is. If so it fills in the step, and sets
 * `is_slow`. Of the levels it needs only the logs. */
bool kz_find_erratic(const kz_levels *levels, kz_step *step);

/* ---- steps.c ---- */

/* Machines wander by nearly this much, so a smaller step is none, however clear. */
#define KZ_LEAST_STEP 0.015

/* Whether the change between two levels, at that run, is large enough to count. */
bool kz_matters(const kz_levels *levels, int run, double from, double to);

/* Of the difference between two levels. */
double kz_standard_error(const kz_stretch *a, const kz_stretch *b, kz_noise noise);

/* Fills an empty list. */
kz_status kz_describe_steps(const kz_levels *levels, kz_steps *steps);

/* Keeps the list in the order of the steps' first runs. */
kz_status kz_insert_step(kz_steps *steps, kz_step step);

/* Points the series to the steps, and says which are accepted. A drift that has gone on since it
 * was accepted becomes two. */
kz_status kz_apply_acceptances(kz_series *series, kz_steps *steps);

#endif

/* From levels to steps: which slowdowns persist, and which of those were accepted. */
#ifndef KZOO_STEPS_H
#define KZOO_STEPS_H

#include "history/levels.h"

/* Machines wander by nearly this much, so a smaller step is none, however clear. */
#define KZ_LEAST_STEP 0.015

/* Whether the change between two levels, at that run, is large enough to count. */
bool kz_matters(const kz_levels *levels, int run, double from, double to);

/* Of the difference between two levels. */
double kz_standard_error(const kz_stretch *a, const kz_stretch *b, kz_noise noise);

/* Fills an empty list. */
kz_status kz_describe_steps(const kz_levels *levels, kz_step **steps, int *count);

/* Keeps the list in the order of the steps' first runs. */
kz_status kz_insert_step(kz_step **steps, int *count, kz_step step);

/* Points the series to the steps, and says which are accepted. A drift that has gone on since it
 * was accepted becomes two. */
kz_status kz_apply_acceptances(kz_series *series, kz_step **steps);

/* The last observation that holds an acceptance of that step, or -1. */
int kz_find_acceptance(const kz_series *series, int index);

#endif

/* Guesses which untried settings are worth a trial, from the times of those that were tried. */
#ifndef KZOO_TUNE_FORECAST_H
#define KZOO_TUNE_FORECAST_H

#include "tune/space.h"

typedef struct {
    kz_place place;
    double time_us; /* or 0, for one that failed or was skipped, or is untried */
} kz_sighting;

/* The first `tried` sightings were tried, and at least one of them has a time. Gives the positions
 * of `wanted` of the others, the most promising first. */
kz_status kz_forecast(const kz_space *space, const kz_sighting *sightings, int tried, int count,
                      int wanted, int *picks);

#endif

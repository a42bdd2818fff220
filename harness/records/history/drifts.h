/* Times that change a little with each run. Cut into levels they make a staircase, whose steps
 * would blame commits that did no more than their neighbours. */
#ifndef KZOO_DRIFTS_H
#define KZOO_DRIFTS_H

#include "history/levels.h"

/* A smaller total is none, since machines wander by nearly as much. */
#define KZ_LEAST_DRIFT 0.03

/* Finds the staircases among the proposed levels that a ramp explains better. It takes the ramps
 * out of the logs, and proposes levels for what is left. */
kz_status kz_take_out_drifts(kz_levels *levels);

/* Puts each drift back as one step at its start, into a stretch that has `drift_end`. */
void kz_put_back_drifts(kz_levels *levels);

/* Whether that run is on a ramp. */
bool kz_is_drifting(const kz_levels *levels, int run);

#endif

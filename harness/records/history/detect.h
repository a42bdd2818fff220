/* Which steps of a series are real, and which slowdowns persist, and why. docs/history.md gives the
 * method and its measured error rates. */
#ifndef KZOO_DETECT_H
#define KZOO_DETECT_H

#include "history/series.h"

/* Fewer runs at a new level could be outliers, whatever they show. */
enum { KZ_RUNS_TO_CONFIRM = 3 };

/* Differences below this are ties to kzoo's timer. */
#define KZ_TIE_US 0.5

typedef KZ_LIST(kz_step) kz_steps;

/* From the series' observations, sets its noise and its steps, but for their causes. Free the list,
 * which the series then points to, whatever this returns. */
kz_status kz_find_steps(kz_series *series, kz_steps *steps);

/* Fills in the cause of one of the series' steps: plain text, or "unknown". */
kz_status kz_name_cause(const kz_database *db, const kz_series *series, kz_step *step);

/* The last observation that holds an acceptance of that step, or -1. */
int kz_find_acceptance(const kz_series *series, int index);

#endif

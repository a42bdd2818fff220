/* The likely cause of a slowdown, from what was stored with the results around it. */
#ifndef KZOO_CAUSES_H
#define KZOO_CAUSES_H

#include "history/steps.h"

/* Fills in the cause of one of the series' steps: plain text, or "unknown". */
kz_status kz_name_cause(const kz_database *db, const kz_series *series, kz_step *step);

#endif

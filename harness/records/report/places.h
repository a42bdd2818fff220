/* Where each result stands in the history's order of commits. "Latest" means last in that order, so
 * timing an old commit changes neither the current times nor which failures stand. */
#ifndef KZOO_PLACES_H
#define KZOO_PLACES_H

#include "report/site.h"

/* Defines the functions that the SQL below calls, until kz_forget_places. */
void kz_find_places(kz_site *site);
void kz_forget_places(kz_site *site);

/* A later commit has a greater one. */
int kz_place_of(const kz_site *site, const char *commit_id);

/* In SQL over `result`: a number that grows with the commit, and within one with the run's start.
 * For times the method comes before both, as it does in a series. */
#define KZ_TIMED_TURN_SQL "turn_of(result.run, result.revision)"
#define KZ_TURN_SQL "(" KZ_TIMED_TURN_SQL " & ((1 << 48) - 1))"

/* In SQL over `result`: the run's start in seconds, or else when a later commit of its repository
 * was first run, if that is earlier. */
#define KZ_CURRENT_UNTIL_SQL "current_until(result.run, result.revision)"

#endif

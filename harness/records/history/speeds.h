/* Series whose runs fall at two speeds. One that always had them has not changed when a few slow
 * runs come in a row. One that gains a second speed has become erratic. */
#ifndef KZOO_SPEEDS_H
#define KZOO_SPEEDS_H

#include "history/levels.h"

/* Whether the series goes to and fro between the levels of that stretch and the one before, so that
 * chance could have put a streak there. */
bool kz_is_streak(const kz_levels *levels, int stretch);

/* Whether the series has become erratic and still is. If so it fills in the step, and says which of
 * the runs are the slow ones. Of the levels it needs only the logs. */
bool kz_find_erratic(const kz_levels *levels, kz_step *step, bool *is_slow);

#endif

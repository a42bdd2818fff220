/* Holding a variant to its time on inputs that it has never seen. A cache that is keyed on the
 * inputs' values gives right answers, but only its misses take the real time. */
#ifndef KZOO_UNSEEN_H
#define KZOO_UNSEEN_H

#include "measure/timer.h"
#include "verify/trial.h"

/* The trial's one sample on new inputs was long enough to be worth a closer look. */
bool kz_seems_to_remember(const kz_trial *trial, const kz_timing *timing);

/* Call it while the case's own inputs are the last that the variant has seen. If the variant is
 * quicker on those than on any new ones, it fails, or `timing` becomes that of the new ones. */
kz_status kz_time_on_unseen(kz_trial *trial, kz_mode mode, kz_set_kind unseen, kz_timing *timing,
                            bool *remembers);

#endif

/* What a nightly job asks besides the regressions. The detector is silent about a time that it
 * never saw, or had nothing to set against, and that silence must not pass for health. */
#ifndef KZOO_NIGHT_H
#define KZOO_NIGHT_H

#include "history/streams.h"
#include "store/open.h"
#include "support/text.h"

/* The runs from `start` on. */
typedef struct {
    kz_database db;
    const char *label; /* or NULL, for any */
    kz_word start;     /* in the form of started_at; empty if there is no run */
} kz_night;

/* Without `since`, the night starts 12 hours before the label's latest run, or after the last time
 * that another commit's has followed, if that is later. Close its database whatever this returns.
 */
kz_status kz_open_night(kz_night *night, const char *path, const char *label, const char *since);

/* Writes what became of each series' times. KZ_FAILED if a slowdown could have gone unseen. */
kz_status kz_review_night(const kz_night *night, const kz_streams *streams);

/* Writes the cases that passed when they last ran, and are now skipped. KZ_FAILED if there is any.
 */
kz_status kz_find_new_skips(const kz_night *night, const kz_streams *streams);

#endif

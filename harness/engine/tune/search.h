/* Chooses the settings to try next. It goes by the attempts alone, so a search that is given the
 * stored ones goes on where it stopped. */
#ifndef KZOO_TUNE_SEARCH_H
#define KZOO_TUNE_SEARCH_H

#include "tune/space.h"

enum { KZ_LARGEST_BATCH = 8, KZ_MOST_EXHAUSTED = 20000 };

/* Set the first two fields, and zero the rest. Free the attempts. */
typedef struct {
    const kz_space *space;
    bool exhaustive;
    kz_attempts attempts;
    int64_t enumerated; /* in a search of everything, the settings that are behind it */
} kz_search;

typedef struct {
    int64_t knobs[KZ_LARGEST_BATCH][KZ_MAX_KNOBS];
    int count;
} kz_batch;

/* Up to `most` settings that have not been tried. There are none once the search is over. */
kz_status kz_propose(kz_search *search, int most, kz_batch *batch);

#endif

/* Whether a night's times were judged. The detector is silent about a time that it never saw, or
 * had nothing to set against, and that silence must not pass for health. */
#ifndef KZOO_NIGHT_H
#define KZOO_NIGHT_H

#include "history/steps.h"
#include "support/text.h"

/* What became of a series' times. */
typedef enum {
    /* These keep a night from being green. */
    KZ_CHANGED_TREE,
    KZ_SLOWER_IN_CHANGED_TREE, /* before tonight, and no clean run has followed */
    KZ_BEHIND_LATER_COMMIT,    /* it is slower, and the series ends with another commit */
    KZ_NOT_REMEASURED,
    KZ_UNCONFIRMED,
    KZ_NEW_METHOD,
    KZ_NEW_CARD,
    KZ_NEW_LABEL,
    KZ_OLDEST_COMMIT,
    /* These do not. */
    KZ_NEW_SERIES,
    KZ_SLIGHT_JUMP,
    KZ_JUDGED,
    KZ_FINDINGS
} kz_finding;

static inline bool kz_spoils_night(kz_finding finding) {
    return finding < KZ_NEW_SERIES;
}

typedef struct {
    const kz_series *series;
    kz_finding finding;
    const kz_observation *latest;
    double ratio; /* the new time over the old, where it is slower; or else 0 */
} kz_night_series;

/* Set the first five fields, and zero the rest. */
typedef struct {
    const kz_database *db;
    const char *label; /* or NULL, for any */
    const char *start; /* from kz_night_start */
    kz_status (*visit)(void *closure, const kz_night_series *);
    void *closure;

    int counts[KZ_FINDINGS];
    int timed;        /* the series that have a time tonight */
    bool has_history; /* some clean time is from before tonight */
} kz_night;

/* `since` in the form of started_at. Without one, 12 hours before the label's latest run, or after
 * the last time that another commit's has followed, if that is later. It is empty if there is no
 * run. */
kz_status kz_night_start(const kz_database *db, const char *label, const char *since,
                         kz_word *start);

/* Visits and counts the series. One with both changed and clean trees tonight is visited twice. */
kz_status kz_review_night(kz_night *night);

/* The history has times, and yet each of tonight's is of a new series, as after a renaming. */
static inline bool kz_is_all_new(const kz_night *night) {
    return night->has_history && night->timed > 0 && night->counts[KZ_NEW_SERIES] == night->timed;
}

bool kz_was_judged(const kz_night *night);

#endif

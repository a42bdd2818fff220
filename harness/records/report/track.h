/* A series that has outlived its visit, as the charts and the sparklines need it. */
#ifndef KZOO_TRACK_H
#define KZOO_TRACK_H

#include "history/steps.h"
#include "report/commits.h"
#include "report/scale.h"

typedef struct {
    double seconds, median_us, low_us, high_us;
    double level_us; /* the median of its neighbours, so that a lone outlier sets no scale */
    const kz_shown_commit *commit;
    const kz_step *step; /* the one that starts here, or NULL */
    int column;          /* the chart sets it */
    bool verified;
    bool new_method; /* the timer's or the generators' version differs from the last run's */
    char date[20];
} kz_moment;

typedef struct {
    const char *variant, *role, *knobs, *mode, *label, *device, *card;
    kz_key names; /* which holds those */
    kz_moment *moments;
    kz_step *steps; /* the confirmed ones, and the jumps that may yet be */
    int count, step_count;
    kz_limits span; /* of its levels and their intervals */
    double slower;  /* the product of the regressions that stand; 1 with none */
    double faster;  /* and of the speed-ups that last */
} kz_track;

/* Free it whatever the site's status. */
void kz_copy_series(kz_site *site, const kz_series *series, kz_track *track);
void kz_free_track(kz_track *track);

static inline bool kz_is_regression(const kz_step *step) {
    return step->confirmed && step->standing && !step->accepted;
}

/* A confirmed speed-up, of which later slowdowns have not taken half back. */
bool kz_is_lasting_speedup(const kz_series *series, int step);

/* "+20%", "drift +19%" or "erratic ×2.00", with "?" if it is unconfirmed. */
kz_word kz_step_label(const kz_step *step);

static inline bool kz_starts_a_level(const kz_moment *m) {
    return m->step || m->new_method;
}

#endif

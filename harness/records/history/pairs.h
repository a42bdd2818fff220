/* The results of two sides, paired by device and case. */
#ifndef KZOO_PAIRS_H
#define KZOO_PAIRS_H

#include "history/comparison.h"
#include "store/database.h"

/* Results are of one build if they agree in precision, commit, label, source and method. A build is
 * the key of those texts, which starts with the precision; or NULL, if there is no result. */

/* The times of one mode. Each side's are those of its latest build of the variant. */
typedef struct {
    const char *mode;
    const kz_key *builds[2];
    int methods[2];
    const char *kernels[2]; /* of the latest result that has any; or NULL */
    kz_repeats repeats[2];
    kz_prior_noise noise;
} kz_paired_times;

typedef struct {
    kz_key key;
    kz_stored_trial trial;
    bool selected;
    const kz_key *builds[2];
    kz_side_outcome outcomes[2];    /* the latest, or any failure of that build */
    KZ_LIST(kz_paired_times) times; /* one for each mode */
} kz_pair;

/* Close the side's database whatever this returns. */
kz_status kz_open_side(kz_side *side, const char *word, const char *path, const char *label);

/* Runs a query whose %s becomes the side's condition. */
kz_status kz_query_side(const kz_side *side, const char *format, kz_row_visitor visit,
                        void *closure);

/* Fills the comparison's tree of pairs. */
kz_status kz_pair_sides(kz_comparison *comparison);

static inline bool kz_is_failed_status(const char *status) {
    return !strcmp(status, "fail") || !strcmp(status, "crash") || !strcmp(status, "timeout");
}

#endif

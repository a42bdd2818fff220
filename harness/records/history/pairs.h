/* The results of two sides, paired by device and case. */
#ifndef KZOO_PAIRS_H
#define KZOO_PAIRS_H

#include "history/comparison.h"
#include "store/database.h"

/* The times of one mode. Each side's are those of its latest build of the variant. */
typedef struct {
    kz_key mode, builds[2];
    int methods[2];
    kz_repeats repeats[2];
    kz_prior_noise noise;
} kz_paired_times;

/* The texts of a side's outcome. */
enum { KZ_DEVICE_TEXT, KZ_CARD_TEXT, KZ_STATUS_TEXT, KZ_DETAIL_TEXT, KZ_OUTCOME_TEXTS };

/* The texts of a build start with its precision. */
enum { KZ_PRECISION_TEXT };

typedef struct {
    kz_key key;
    kz_stored_trial trial;
    bool selected;
    kz_key builds[2];
    kz_key outcomes[2]; /* the latest, or any failure of that build; empty if it lacks the case */
    KZ_LIST(kz_paired_times) times; /* one for each mode */
} kz_pair;

/* Close the side's database whatever this returns. */
kz_status kz_open_side(kz_side *side, const char *word, const char *path, const char *label);

/* Runs a query whose %s becomes the side's condition. */
kz_status kz_query_side(const kz_side *side, const char *format, kz_row_visitor visit,
                        void *closure);

/* Fills the comparison's tree with kz_pairs. Free it whatever this returns. */
kz_status kz_pair_sides(kz_comparison *comparison);
void kz_free_pairs(void *tree);

static inline bool kz_is_failed_status(const char *status) {
    return *status && !kz_is_pass(status) && strcmp(status, "skip") != 0;
}

#endif

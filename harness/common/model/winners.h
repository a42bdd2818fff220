/* What `kzoo tune` finds, as both wings see it. */
#ifndef KZOO_MODEL_WINNERS_H
#define KZOO_MODEL_WINNERS_H

#include "model/query.h"
#include "support/arrays.h"

#include <stdio.h>

/* A setting of a variant's knobs that a search has tried. */
typedef struct {
    int64_t knobs[KZ_MAX_KNOBS];
    kz_verdict verdict;
    double quickest_us; /* or 0. A skip that has one was dropped for being slow */
} kz_attempt;

typedef KZ_LIST(kz_attempt) kz_attempts;

/* Whose attempts they are. */
typedef struct {
    const char *device, *mode;
    const kz_case *c;
    const kz_registered *registered;
} kz_subject;

/* The best setting of one variant on one case. A time that was not taken is 0. */
typedef struct {
    kz_word device, mode, tuned_at;
    kz_case c;
    const kz_registered *registered;
    int64_t knobs[KZ_MAX_KNOBS];
    double median_us;  /* 0 if no setting passed */
    double untuned_us; /* at the variant's default knobs */
    /* What runs with no tuning, and was timed beside it. NULL if its source has changed since. */
    const kz_registered *default_variant;
    double default_us;
    bool beats_default;
    int tried, failed;
    kz_word search; /* a hash of what was searched, or empty if the search was cut short */
    bool lapsed;    /* its source has changed, and only the fields down to `registered` are set */
} kz_winner;

typedef KZ_LIST(kz_winner) kz_winners;

/* Where a search keeps what it finds. The readers add to their lists. */
typedef struct {
    /* A wrong setting counts in either mode, and as kz_is_out_everywhere says on other cases. */
    kz_status (*read_attempts)(void *store, const kz_subject *, kz_attempts *);
    /* A wrong setting is withdrawn wherever it counts and has won. */
    kz_status (*add_attempt)(void *store, const kz_subject *, const kz_attempt *,
                             const char *detail);
    /* Forgets the attempts, and leaves the winners in force but unfinished. */
    kz_status (*start_afresh)(void *store, const kz_subject *);
    /* The latest of each case, variant and source, with those of one case together. */
    kz_status (*read_winners)(void *store, const kz_registry *, const char *device, kz_winners *);
    /* Those of one case, all or none. It sets their `tuned_at`. */
    kz_status (*add_winners)(void *store, kz_winner *winners, int count);
    void *store;
} kz_tuning_store;

/* A timeout depends on how long one was willing to wait. */
static inline bool kz_is_wrong(kz_verdict verdict) {
    return verdict == KZ_FAIL || verdict == KZ_CRASH;
}

/* Whether a setting that is wrong on one case may win no other. That holds for libkzoo's variants,
 * where a winner serves many cases; but not for their defaults, which are what is left. */
bool kz_is_out_everywhere(const kz_variant *variant, const int64_t *knobs);

/* The seed does not count. */
bool kz_is_same_case(const kz_case *a, const kz_case *b);

/* Adds the attempt, or replaces the one that has its knobs. */
kz_status kz_note_attempt(kz_attempts *attempts, const kz_attempt *attempt);
const kz_attempt *kz_find_attempt(const kz_attempts *attempts, const int64_t *knobs);

/* One that has lapsed only if there is no other; or NULL. */
const kz_winner *kz_find_winner(const kz_winners *winners, const char *device, const kz_case *c,
                                const kz_registered *registered);

/* The number of winners, from this one on, that share its device and its case. */
int kz_count_of_case(const kz_winners *winners, int first);

/* Of one case's winners: the one that beats the default by most, or else the default's own, or
 * NULL. */
const kz_winner *kz_best_winner(const kz_winner *winners, int count);

/* With no knob counted as set if all are at their defaults, and else with every one. */
kz_planned_trial kz_trial_with(const kz_variant *variant, const int64_t *knobs);

/* As a JSON object, with every knob. */
void kz_setting_json(const kz_variant *variant, const int64_t *knobs, char *json, size_t size);

/* "  41.2 us  block=128, 1.38x its defaults; 27 tried" */
void kz_describe_winner(const kz_winner *winner, char *text, size_t size);

/* One line. */
void kz_print_winner_json(FILE *out, const kz_winner *winner, bool is_best);

#endif

/* The tuning of one case: each variant's defaults, a search of its knobs, and the final. */
#ifndef KZOO_TUNE_CONTEST_H
#define KZOO_TUNE_CONTEST_H

#include "handle/plan.h"
#include "tune/search.h"

typedef struct {
    int variant; /* in the registry */
    kz_subject subject;
    kz_search search; /* with no space, it is here only because it may be libkzoo's default */
    int64_t defaults[KZ_MAX_KNOBS];
    bool named, wanted_for_itself; /* it was named or loaded, so it is searched however slow */
    bool is_searched;              /* to the end */
    double seconds;                /* that one of its trials takes, with all its checks */
} kz_contender;

typedef struct {
    int variant;
    int64_t knobs[KZ_MAX_KNOBS];
} kz_vetted;

/* Set the fields down to `end`, and zero the rest. */
typedef struct {
    kz_plan *plan;
    const kz_tuning_store *store;
    const kz_op_plan *op;
    const kz_case *c;
    char name[KZ_CASE_TEXT_SIZE];
    bool is_derived;      /* an edge case that the op did not list, and may refuse */
    int done, total;      /* cases, for the progress */
    bool has_timeout;     /* from the user */
    double budget, share; /* in seconds: for all the cases, and for this one */
    double end;           /* of the whole budget */

    kz_contender contenders[KZ_MAX_TRIALS];
    int count;
    const kz_contender *usual; /* whose defaults run with no tuning; NULL if none can run */
    int finalists;             /* of each variant, beside its defaults */
    int failures_told;
    KZ_LIST(kz_vetted) vetted; /* on this device, these have passed the edge cases. Free them */
    kz_job job;
    kz_contender *owners[KZ_MAX_TRIALS]; /* of the job's trials */
    kz_trial_result results[KZ_MAX_TRIALS];
} kz_contest;

/* Tries the defaults, and searches until that is over or it is time for the final. */
kz_status kz_screen(kz_contest *contest);

/* Gives a winner for each contender that has a space, with all but its `search`. */
kz_status kz_hold_final(kz_contest *contest, kz_winners *winners);

/* ---- For those two ---- */

void kz_start_job(kz_contest *contest, kz_effort effort);
void kz_enter(kz_contest *contest, kz_contender *contender, const int64_t *knobs);

/* Fills `results`. Each is noted and stored as an attempt, unless it is a pass in the final. */
kz_status kz_run_entered(kz_contest *contest, bool is_final);

/* Notes and stores the result of one of the job's trials as an attempt. */
kz_status kz_note_result(kz_contest *contest, const kz_trial_result *result);

/* Checks a setting alone in a new worker and, if it is for libkzoo, on the op's edge cases. One
 * that does not pass loses its time. */
kz_status kz_vet(kz_contest *contest, kz_contender *contender, const int64_t *knobs, bool *passed);

/* Of the defaults, and of the attempts in its space. 0 if none has a time. */
double kz_quickest_of(const kz_contender *contender);
bool kz_is_eligible(const kz_contender *contender, const kz_attempt *attempt);

/* How long each finalist is timed. */
kz_effort kz_final_effort(const kz_contest *contest);

void kz_show_progress(const kz_contest *contest, const char *stage);

#endif

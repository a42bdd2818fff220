/* Using the stored winners: listing them, and running a plan with them. */
#ifndef KZOO_TUNE_TUNED_H
#define KZOO_TUNE_TUNED_H

#include "handle/plan.h"
#include "tune/table.h"

typedef struct {
    const kz_winner *winner;
    kz_verdict verdict;
    kz_findings findings;
} kz_wrong_winner;

/* It starts as zeros. Free it whatever happens, once its plan has run. */
typedef struct {
    kz_winners winners;
    kz_table shipped;
    int tuned, lapsed, untuned; /* trials so far */
    KZ_LIST(kz_wrong_winner) wrong;
} kz_tuning;

/* Reads the winners for the plan's devices. */
kz_status kz_read_tuning(kz_plan *plan, const kz_tuning_store *store, kz_tuning *tuning);

/* Drops those that have lapsed, with a notice, and those of variants that the plan leaves out. */
void kz_keep_selected(const kz_plan *plan, kz_tuning *tuning);

/* Gives each trial its winner's knobs, but for those set by hand. A check with no axes and no suite
 * takes the tuned cases in place of the edge cases. */
kz_status kz_apply_tuning(kz_plan *plan, kz_tuning *tuning);

/* After the run: tells of trials with no winner, and takes wrong winners out of the table. */
void kz_end_tuning(const kz_plan *plan, const kz_tuning *tuning);

/* Stores their failures, which withdraws them. */
kz_status kz_withdraw_wrong(const kz_plan *plan, const kz_tuning *tuning,
                            const kz_tuning_store *store);

void kz_free_tuning(kz_tuning *tuning);

#endif

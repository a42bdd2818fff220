/* Whether a commit has the fault that a bisection seeks. */
#ifndef KZOO_REVISIONS_JUDGE_H
#define KZOO_REVISIONS_JUDGE_H

#include "revisions/turns.h"

typedef enum {
    KZ_COMMIT_GOOD,
    KZ_COMMIT_SLOWER,
    KZ_COMMIT_WRONG,
    KZ_COMMIT_UNTESTABLE
} kz_commit_verdict;

typedef struct {
    kz_key name;
    double ratio;
    bool is_new; /* the good commit lacks the case, or skips it */
} kz_faulty_case;

/* The cases that are worse at the bad commit: the broken ones, or if there is none, the slower. No
 * other case counts, so that neither their noise nor their own changes mislead the search. */
typedef struct {
    kz_commit_verdict kind;
    KZ_LIST(kz_faulty_case) cases;
} kz_fault;

/* Times the two ends. The fault starts zeroed, and stays KZ_COMMIT_GOOD if there is none. */
kz_status kz_find_fault(kz_turns *turns, kz_fault *fault);
void kz_free_fault(kz_fault *fault);

/* Times a commit, for further rounds if its times leave doubt. `ratio` is its worst case's. */
kz_status kz_judge_commit(kz_turns *turns, const kz_fault *fault, kz_commit_verdict *verdict,
                          double *ratio);

#endif

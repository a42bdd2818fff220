/* The search for the first slow or wrong commit. Git picks the commits, from our own list of good
 * and bad ones, so a `git bisect` of the user's is not disturbed. */
#ifndef KZOO_REVISIONS_BISECTION_H
#define KZOO_REVISIONS_BISECTION_H

#include "revisions/turns.h"

/* ---- judge.c ---- */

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

/* ---- bisection.c ---- */

typedef struct {
    kz_named_commit commit;
    kz_commit_verdict verdict;
    double ratio;     /* of its worst case to the good commit; 0 if it has none */
    char reason[400]; /* why it is untestable */
} kz_tested_commit;

/* Set the first three fields, and zero the rest. */
typedef struct {
    kz_experiment *experiment;
    /* Sees how the bad commit compares with the good one, before the search. */
    kz_status (*show_ends)(const void *closure, const kz_comparison *comparison);
    const void *closure;

    kz_named_commit good;
    kz_revision_tree good_tree;
    kz_fault fault;
    KZ_LIST(kz_tested_commit) tested; /* the bad commit comes first */
    int first_bad;                    /* of those, the earliest that is known to be bad */
    kz_words suspects; /* its id, and those of the skipped commits that may be the first instead */
} kz_bisection;

/* KZ_BAD_INPUT if the bad commit is no worse than the good one, or either cannot be measured. Free
 * the bisection whatever this returns. */
kz_status kz_bisect(kz_bisection *bisection, const char *good, const char *bad);
void kz_free_bisection(kz_bisection *bisection);

/* Writes the first bad commit. KZ_FAILED if skipped commits leave several suspects. */
kz_status kz_write_bisection(const kz_bisection *bisection, const kz_streams *streams);

#endif

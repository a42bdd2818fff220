/* The search for the first slow or wrong commit. Git picks the commits, from our own list of good
 * and bad ones, so a `git bisect` of the user's is not disturbed. */
#ifndef KZOO_REVISIONS_BISECTION_H
#define KZOO_REVISIONS_BISECTION_H

#include "revisions/judge.h"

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
    kz_tested_commit *tested; /* the bad commit comes first */
    int tested_count;
    int first_bad;     /* of those, the earliest that is known to be bad */
    kz_words suspects; /* its id, and those of the skipped commits that may be the first instead */
} kz_bisection;

/* KZ_BAD_INPUT if the bad commit is no worse than the good one, or either cannot be measured. Free
 * the bisection whatever this returns. */
kz_status kz_bisect(kz_bisection *bisection, const char *good, const char *bad);
void kz_free_bisection(kz_bisection *bisection);

/* Writes the first bad commit. KZ_FAILED if skipped commits leave several suspects. */
kz_status kz_write_bisection(const kz_bisection *bisection, const kz_streams *streams);

#endif

/* Two sets of runs, case by case. */
#ifndef KZOO_COMPARISON_H
#define KZOO_COMPARISON_H

#include "history/kernels.h"
#include "history/ratio.h"
#include "history/series.h"
#include "history/streams.h"

/* A or B: the runs that a word on the command line stands for. */
typedef struct {
    kz_database db;
    const char *kind;      /* file, run, commit, label or device */
    const char *name;      /* the word, without any "kind:" */
    const char *condition; /* SQL over `run`, with the name as ?1 */
    const char *label;     /* or NULL, for any */
    char commit[1024];     /* in full, if only the runs' results of this commit count */
} kz_side;

/* In the order in which they are listed. */
typedef enum {
    KZ_BROKEN, /* it fails and did not before, or it passed and now is skipped or unverified */
    KZ_SLOWER,
    KZ_FASTER,
    KZ_FIXED,
    KZ_SAME,
    KZ_INCOMPARABLE, /* neither passes, only one is timed, or the methods differ */
    KZ_ONLY_A,
    KZ_ONLY_B,
    KZ_CHANGES
} kz_change;

/* How one side did on a case. Its texts are empty if it lacks the case. */
typedef struct {
    const char *device, *device_uuid, *status, *detail, *precision;
    double median_us;
    int runs; /* that timed it */
    /* Another tool's result counts as a pass. One that kzoo itself left unverified does not. */
    bool passed;
} kz_side_outcome;

typedef struct {
    kz_stored_trial trial;
    const char *mode;
    kz_side_outcome sides[2];
    kz_change change;
    kz_ratio ratio;   /* 0 if there is none */
    const char *note; /* why there is none; or empty */
    bool methods_differ, fails_on_both;
    int position;
    kz_kernel_change kernel; /* of one that is slower or faster */
} kz_compared;

/* Set the first two fields, and zero the rest. */
typedef struct {
    kz_selection selection;
    double threshold; /* 0.02 for 2% */

    kz_side sides[2];
    KZ_LIST(kz_compared) rows; /* in the order of their changes */
    int counts[KZ_CHANGES];
    void *pairs, *texts; /* search trees, which hold what the rows point to */
} kz_comparison;

/* A word that is no file is looked up in the database at `path`. KZ_BAD_INPUT if it stands for
 * nothing, or could stand for two things. Free the comparison whatever this returns. */
kz_status kz_compare_sides(kz_comparison *comparison, const char *const words[2], const char *path,
                           const char *label);

/* KZ_FAILED if a case is broken or slower. KZ_BAD_INPUT, with the reason, if none was compared. */
kz_status kz_conclude_comparison(const kz_comparison *comparison);

void kz_free_comparison(kz_comparison *comparison);

/* Markdown has the verdict, and as many of the cases that changed or fail as fit in a comment. */
kz_status kz_write_comparison(const kz_comparison *comparison, const kz_streams *streams);

#endif

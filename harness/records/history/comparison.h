/* Two sets of runs, case by case. */
#ifndef KZOO_COMPARISON_H
#define KZOO_COMPARISON_H

#include "history/ratio.h"
#include "history/selection.h"
#include "history/sides.h"

/* In the order in which they are listed. */
typedef enum {
    KZ_BROKEN, /* it fails and did not before, or it passed and now is skipped */
    KZ_SLOWER,
    KZ_FASTER,
    KZ_FIXED,
    KZ_SAME,
    KZ_INCOMPARABLE, /* neither passes, only one is timed, or the methods differ */
    KZ_ONLY_A,
    KZ_ONLY_B,
    KZ_CHANGES
} kz_change;

typedef struct {
    kz_subject subject;
    const char *mode;
    struct {
        const char *device, *device_uuid, *status, *detail; /* empty if the side lacks the case */
        const char *precision;                              /* empty if unknown */
        double median_us;
        int runs; /* that timed it */
    } sides[2];
    kz_change change;
    kz_ratio ratio;   /* 0 if there is none */
    const char *note; /* why there is none; or empty */
    bool methods_differ, fails_on_both;
    int position;
} kz_compared;

/* Set the first three fields, and zero the rest. */
typedef struct {
    const kz_side *sides;
    kz_selection selection;
    double threshold; /* 0.02 for 2% */

    kz_compared *rows;
    int count, counts[KZ_CHANGES];
    void *cases;
} kz_comparison;

/* Free the comparison whatever this returns. */
kz_status kz_compare_sides(kz_comparison *comparison);

/* KZ_FAILED if a case is broken or slower. KZ_BAD_INPUT, with the reason, if none was compared. */
kz_status kz_conclude_comparison(const kz_comparison *comparison);

void kz_free_comparison(kz_comparison *comparison);

#endif

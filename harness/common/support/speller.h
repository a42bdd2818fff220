/* Suggestions for a name that was mistyped. */
#ifndef KZOO_SUPPORT_SPELLER_H
#define KZOO_SUPPORT_SPELLER_H

#include <kzoo/base.h>

/* Collects the valid names nearest to one that is not. */
typedef struct {
    const char *typed;
    struct {
        char name[96];
        int distance;
    } nearest[5];
    int count;
} kz_speller;

void kz_speller_offer(kz_speller *speller, const char *name);

/* KZ_BAD_INPUT, with "unknown <what> '<typed>'; nearest: ...". */
kz_status kz_speller_fail(const kz_speller *speller, const char *what);

#endif

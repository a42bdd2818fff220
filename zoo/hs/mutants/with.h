#ifndef KZOO_HS_MUTANTS_WITH_H
#define KZOO_HS_MUTANTS_WITH_H

#include "../hs.h"

/* A mutant's whole body: runs the right code on arguments with one field changed. */
#define WITH(op, change)                                                                           \
    kz_hs_##op##_args changed = *args;                                                             \
    changed.change;                                                                                \
    return kz_hs_##op(&changed, context)

#endif

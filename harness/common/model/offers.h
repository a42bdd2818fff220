/* The ops, variants, axes and knobs that a word which is partly typed may become, a line each. */
#ifndef KZOO_OFFERS_H
#define KZOO_OFFERS_H

#include "model/query.h"

#include <stdio.h>

/* The word so far. Its first `kept` bytes are settled, and offers continue from there. */
typedef struct {
    FILE *out;
    const char *text;
    int kept;
} kz_stem;

void kz_offer(kz_stem s, const char *ending);

/* The list ends with NULL, and may be NULL itself. */
void kz_offer_each(kz_stem s, const char *const *endings);

/* The command's usage says which kinds of argument it takes. */
void kz_offer_arguments(const kz_registry *registry, const char *usage, const kz_query *query,
                        kz_stem s);

#endif

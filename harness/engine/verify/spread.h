/* Where a buffer's wrong elements lie. The shape of a fault is often its diagnosis. */
#ifndef KZOO_SPREAD_H
#define KZOO_SPREAD_H

#include <kzoo/layout.h>

/* Starts as zeros. Elements may be added, and spreads merged, in any order. */
typedef struct {
    int64_t count;
    int64_t first, last, first_column, last_column;
    int64_t period;    /* the greatest common divisor of their distances */
    int64_t unwritten; /* those that still hold the poison */
} kz_spread;

void kz_spread_add(kz_spread *spread, const kz_view *view, int64_t element, bool unwritten);
void kz_spread_merge(kz_spread *spread, const kz_spread *other);

/* Appends, for instance, "6 of 20 wrong: the last 3 columns of every row". */
void kz_describe_spread(const kz_spread *spread, const kz_view *view, char *text, size_t size);

#endif

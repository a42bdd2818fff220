/* The overview's sparklines. One series speaks for an op on a card: its worst regression, else its
 * largest speed-up, else the fastest variant on its longest-running case. */
#ifndef KZOO_SPARKLINES_H
#define KZOO_SPARKLINES_H

#include "report/track.h"

/* Offers the tracks of one case. The ops must come in their order. */
void kz_offer_sparklines(kz_site *site, const kz_timed_op *op, const char *params,
                         const kz_track *tracks, int count);

void kz_write_sparklines(kz_site *site, sqlite3_str *page);

#endif

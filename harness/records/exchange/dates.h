/* Dates as people and spreadsheets write them. One without a zone is in UTC. */
#ifndef KZOO_DATES_H
#define KZOO_DATES_H

#include "support/text.h"

/* A set of the ways to read 01/02/03. */
enum { KZ_DMY = 1, KZ_MDY = 2, KZ_YMD = 4, KZ_ANY_ORDER = 7 };

/* The orders in which the text is a date. */
int kz_date_orders(const char *text);

/* Gives the store's form. Fails if the orders disagree about it. */
kz_status kz_parse_date(const char *text, int orders, kz_word *date);

#endif

/* Lengths of time as they are typed: 90s, 30m or 1h30m. */
#ifndef KZOO_DURATIONS_H
#define KZOO_DURATIONS_H

#include <kzoo/base.h>

enum { KZ_LONGEST_BUDGET = 30 * 24 * 3600 };

/* In seconds, above 0 and up to that. */
kz_status kz_parse_duration(const char *option, const char *text, double *duration);

#endif

/* A chart's axis: its range, and ticks at round values. */
#ifndef KZOO_SCALE_H
#define KZOO_SCALE_H

#include "support/text.h"

#include <math.h>

typedef struct {
    double low, high;
} kz_limits;

#define KZ_NO_LIMITS ((kz_limits){INFINITY, -INFINITY})

/* Takes in a value, if it is one that kz_is_drawable. */
void kz_widen_limits(kz_limits *span, double value);

/* Positive, and far enough from a double's limits for any scale's arithmetic. */
static inline bool kz_is_drawable(double value) {
    return value > 1e-30 && value < 1e30;
}

enum { KZ_MAX_TICKS = 12 };

typedef struct {
    double at;
    kz_word text; /* the program's own, with no quote or percent sign */
} kz_tick;

typedef struct {
    double from, to; /* at the left and right, or the bottom and top */
    bool logarithmic;
    const char *label; /* with the unit, unless the ticks have it */
    int tick_count;
    kz_tick ticks[KZ_MAX_TICKS];
    bool gridless;
} kz_scale;

typedef enum { KZ_NUMBERS, KZ_MICROSECONDS, KZ_BYTES } kz_quantity;

/* Exactly the span, which has a width. */
kz_scale kz_linear_scale(kz_limits span, int most_ticks, const char *label);

/* The span, with room around it. */
kz_scale kz_log_scale(kz_limits span, int most_ticks, kz_quantity quantity, const char *label);

/* From 0 at `from` to 1 at `to`. */
double kz_fraction_of(const kz_scale *scale, double value);
double kz_value_at(const kz_scale *scale, double fraction);

#endif

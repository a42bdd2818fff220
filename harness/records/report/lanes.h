/* The time axis of a history. Beside a variant that is 50 times slower, a step of 3% would not
 * show. So the axis is logarithmic, and the stretches where no line runs are cut out. What is left
 * is lanes, which all have one scale: a step of 3% is as tall in each. */
#ifndef KZOO_LANES_H
#define KZOO_LANES_H

#include "report/track.h"

enum { KZ_MAX_LANES = 8 };

typedef struct {
    kz_limits us;
    double bottom, top; /* in pixels above the frame's foot, which are the axis's unit */
} kz_lane;

typedef struct {
    kz_lane lanes[KZ_MAX_LANES]; /* the fastest first */
    int count;
    kz_scale scale;
} kz_lanes;

kz_lanes kz_make_lanes(kz_site *site, const kz_track *tracks, int count);

const kz_lane *kz_lane_of(const kz_lanes *lanes, const kz_track *track);

/* A time outside the lane is put at its edge. */
double kz_height_in(const kz_lane *lane, double us);

#endif

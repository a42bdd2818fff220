/* The timer. The launches take turns, one sample each a round, so that drift hits all alike. */
#ifndef KZOO_TIMER_H
#define KZOO_TIMER_H

#include "devices/device.h"
#include "model/statistics.h"

/* Raised whenever the method changes, so that history does not take that for a regression. */
enum { KZ_TIMER_VERSION = 2 };

typedef enum { KZ_COLD, KZ_HOT } kz_mode;

extern const char *const kz_mode_names[]; /* ends with NULL */

/* In microseconds. With a count of 0, nothing was timed. */
typedef struct {
    int count;
    bool gated;
    kz_summary summary;
    double enqueue_us; /* the median time that the host took to queue a launch */
    float samples[KZ_MAX_SAMPLES];
} kz_timing;

typedef struct {
    kz_launch prepare; /* before each launch, and not timed; optional */
    kz_launch launch;
    kz_launch finish; /* once the launch has ended; optional */
    void *closure;
    bool blocks;
    kz_launch stopped; /* queued straight after the clock's end; optional */

    bool withdrawn;
    kz_timing timing;
    float enqueue_samples[KZ_MAX_SAMPLES];
    double seconds_spent;
    int expiries; /* of the gate, in a row */
} kz_timed;

typedef struct {
    kz_mode mode;
    double budget_seconds; /* for each launch that takes turns, flushes included */
    /* Optional. Called once, between two rounds picked at random; it may withdraw launches. */
    kz_launch between_rounds;
    void *closure;
} kz_timer_options;

/* Fills in the timing of each launch, and the worst readings that were seen meanwhile. */
kz_status kz_time_in_turns(kz_device *device, kz_timed *launches, int count,
                           kz_timer_options options, kz_readings *readings);

/* The shortest sample. */
double kz_quickest(const kz_timing *timing);

#endif

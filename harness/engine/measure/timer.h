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
    double dropped_us; /* the quickest sample of one that kz_drop_slow withdrew */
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
    int least_samples; /* whatever the budget, if that is more than KZ_MIN_SAMPLES */
} kz_timer_options;

/* Fills in the timing of each launch, and the worst readings that were seen meanwhile. */
kz_status kz_time_in_turns(kz_device *device, kz_timed *launches, int count,
                           kz_timer_options options, kz_readings *readings);

/* How a search departs from a benchmark's timing. Zeros are no departure. */
typedef struct {
    double budget_seconds;
    double best_us; /* a launch that is far slower than this, or than another, is dropped */
    int least_samples;
} kz_effort;

/* Withdraws such launches after two or three samples. Those before `first` only warm the device. */
kz_status kz_drop_slow(kz_device *device, kz_timed *launches, int first, int count, kz_mode mode,
                       double best_us);

/* One more sample, by the same steps, that counts for nothing. A gate that expires is given up. */
kz_status kz_sample_apart(kz_device *device, const kz_timed *timed, kz_mode mode, bool *gated);

/* The shortest sample. */
double kz_quickest(const kz_timing *timing);

#endif

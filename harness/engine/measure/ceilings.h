/* The limits that a device shows under kzoo's own timer. */
#ifndef KZOO_CEILINGS_H
#define KZOO_CEILINGS_H

#include "measure/timer.h"

typedef struct kz_copier kz_copier;

typedef struct {
    kz_copier *copier;
    kz_copy_method method;
} kz_copy_turn;

/* Copies whose reads and writes add up to a given traffic. */
struct kz_copier {
    kz_device *device;
    void *from, *to;
    int64_t bytes;
    kz_copy_turn turns[KZ_COPY_METHODS];
};

/* Fills the source with random floats, since zeros can be faster, and verifies each method. Close
 * the copier whatever this returns. */
kz_status kz_open_copier(kz_copier *copier, kz_device *device, int64_t traffic_bytes);
void kz_close_copier(kz_copier *copier);

/* The first writes KZ_COPY_METHODS launches to time. The second then gives the least median. */
void kz_timed_copies(kz_copier *copier, kz_timed *launches);
double kz_fastest_copy(const kz_timed *launches);

kz_status kz_measure_ceilings(kz_device *device, kz_ceilings *ceilings);

/* Heavy work drives a card into its power cap, which would be held against the next case. */
void kz_cool_down(kz_device *device);

/* A rate, in GB/s, that this device's memory cannot reach. It rests on the best that a copy has
 * done: the run's large one, or any sample of these. */
double kz_unreachable_gbps(const kz_device_info *device, const kz_ceilings *ceilings,
                           const kz_timed *copies, int64_t traffic_bytes);

#endif

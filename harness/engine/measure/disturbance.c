#include "measure/disturbance.h"

#include <math.h>

/* How much longer than it should a copy may take on a device that is left alone. A CPU's includes
 * waking its threads. */
static bool is_late(const kz_device_info *device, double us, double expected_us) {
    return device->kind == KZ_DEVICE_CPU ? us > 2 * expected_us + 200 : us > 1.15 * expected_us + 3;
}

/* One late sample says nothing of a median. */
static bool is_spread_out(const kz_device_info *device, const kz_timing *timing) {
    double quickest = kz_quickest(timing);
    int late = 0;
    for (int i = 0; i < timing->count; i++)
        late += is_late(device, timing->samples[i], quickest);
    return 4 * late > timing->count;
}

bool kz_were_copies_unsteady(const kz_device_info *device, const kz_ceilings *ceilings,
                             const kz_timed *copies, int64_t traffic_bytes) {
    for (int method = 0; method < KZ_COPY_METHODS; method++)
        if (is_spread_out(device, &copies[method].timing))
            return true;
    return ceilings->copy_gbps > 0 &&
           is_late(device, kz_fastest_copy(copies),
                   ceilings->launch_us + (double)traffic_bytes / ceilings->copy_gbps / 1e3);
}

/* Processes share a device in slices of a millisecond or more. A short copy fits within one, and
 * so cannot speak for a variant that spans many. */
kz_disturbance kz_disturbance_of(kz_readings readings, double copy_us, double median_us) {
    if (readings.throttle != 0 || readings.other_processes > 0 || readings.copies_unsteady)
        return KZ_DISTURBED;
    bool seen_alone = readings.known && readings.other_processes == 0;
    return seen_alone || median_us <= fmax(20 * copy_us, 1000) ? KZ_UNDISTURBED : KZ_NO_EVIDENCE;
}

/* Whether anything else was at work on the device during a timing. The evidence is what the driver
 * reports, and the times of the copies that took turns with the variants. */
#ifndef KZOO_DISTURBANCE_H
#define KZOO_DISTURBANCE_H

#include "measure/ceilings.h"

/* The copies' times were spread out, or longer than the run's ceilings predict. */
bool kz_were_copies_unsteady(const kz_device_info *device, const kz_ceilings *ceilings,
                             const kz_timed *copies, int64_t traffic_bytes);

typedef enum { KZ_UNDISTURBED, KZ_DISTURBED, KZ_NO_EVIDENCE } kz_disturbance;

kz_disturbance kz_disturbance_of(kz_readings readings, double copy_us, double median_us);

#endif

/* Energy, from a counter that covers the whole card and moves only some ten times a second. */
#ifndef KZOO_ENERGY_H
#define KZOO_ENERGY_H

#include "devices/device.h"

typedef struct {
    double joules; /* of one step */
    double watts;  /* during the loop */
} kz_energy;

/* Repeats a step that takes about `step_us` for a second, back to back. Both functions give
 * KZ_UNSUPPORTED, with the reason, if the device has no counter that moves. */
kz_status kz_measure_energy(kz_device *device, kz_launch step, void *closure, double step_us,
                            kz_energy *energy);

/* Of a device that is open, and does nothing. */
kz_status kz_measure_idle_power(kz_device *device, double *watts);

#endif

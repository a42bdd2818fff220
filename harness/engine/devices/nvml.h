/* Read-only access to NVML, which is optional and loaded on demand. */
#ifndef KZOO_NVML_H
#define KZOO_NVML_H

#include "devices/device.h"

/* The two differ under MIG. Both are NULL without NVML, or if it does not know the card. */
typedef struct {
    void *whole, *instance;
} kz_nvml_card;

/* Finds the card by its UUID, since NVML's numbering is not CUDA's, and adds the driver's version,
 * the power limit and the ECC state to `info`. */
kz_nvml_card kz_nvml_attach(kz_device_info *info);

kz_readings kz_nvml_sense(kz_nvml_card found);

/* As a device's `read_joules`. KZ_UNSUPPORTED without a counter. */
kz_status kz_nvml_joules(kz_nvml_card found, double *joules);

/* "power cap, thermal", or nothing. */
kz_word kz_throttle_text(uint64_t throttle);

#endif

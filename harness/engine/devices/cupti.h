/* What ran on a GPU, from CUPTI, which is optional and loaded on demand.
 *
 * Even idle, CUPTI slows launches, and a process can have only one client of it. So it is attached
 * for a few launches at a time, and never while another tool is watching. */
#ifndef KZOO_CUPTI_H
#define KZOO_CUPTI_H

#include "devices/device.h"

/* KZOO_CUPTI names the library, or is 0 for none. Otherwise it is the one that the process has
 * already, or that of this major version of CUDA. KZ_UNSUPPORTED, with the reason, if it cannot be
 * used. All of these need an idle device. */
kz_status kz_attach_cupti(int cuda_major);

/* As a device's `read_trace`. Kernels named kzoo_clock_start and kzoo_clock_stop are the stamps. */
kz_status kz_read_cupti(kz_trace *trace);

void kz_detach_cupti(void);

#endif

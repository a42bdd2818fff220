/* From a trace of some launches to the time of each kernel in one. */
#ifndef KZOO_MEASURE_KERNELS_H
#define KZOO_MEASURE_KERNELS_H

#include "measure/timer.h"

/* With a count of 0, nothing is known. */
typedef struct {
    int count;
    double total_us; /* for which any of them was running */
    kz_kernel items[KZ_MAX_KERNELS];
} kz_kernel_list;

/* Takes a few samples of a launch that has been timed, on a device that is tracing. They leave its
 * timing as it is. KZ_UNSUPPORTED if the trace is not whole. */
kz_status kz_time_kernels(kz_device *device, const kz_timed *timed, kz_mode mode,
                          kz_kernel_list *kernels);

/* The medians over the trace's last `samples` intervals. It sorts the trace. */
kz_status kz_summarize_trace(kz_trace *trace, int samples, const kz_multiprocessor *limits,
                             kz_kernel_list *kernels);

/* The share of a multiprocessor's warps that blocks like this one can fill; 0 if unknown. */
double kz_occupancy(const kz_multiprocessor *limits, const kz_traced *kernel);

/* A symbol as its source spells it, less its result, parameters and unnamed namespaces. */
void kz_name_kernel(const char *symbol, char name[KZ_KERNEL_NAME_SIZE]);

#endif

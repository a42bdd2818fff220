/* The harness's own kernels. Each function queues one launch. */
#ifndef KZOO_KERNELS_H
#define KZOO_KERNELS_H

#include "devices/bounds.h"

#include <cuda_runtime_api.h>
#include <kzoo/base.h>

KZ_BEGIN_C
#include "devices/device.h"

/* ---- regions.cu ---- */

/* Starts as zeros. The first position is kept inverted, so that atomicMax finds it. */
typedef struct {
    unsigned long long count, inverted_first;
} kz_tally;

/* A `from` or `b` that starts at NULL stands for `byte` everywhere. */
cudaError_t kz_launch_set(cudaStream_t stream, kz_region to, kz_region from, uint8_t byte);
cudaError_t kz_launch_compare(cudaStream_t stream, kz_region a, kz_region b, uint8_t byte,
                              kz_tally *tally);

/* Adds the region's terms to the tally's count. */
cudaError_t kz_launch_digest(cudaStream_t stream, kz_region region, int number, kz_tally *tally);

/* Adds the number of elements outside their ranges to the tally's count. */
cudaError_t kz_launch_count_outside(cudaStream_t stream, kz_ranged_region ranged, kz_tally *tally);

/* Raises the tally's count to the bits of the worst ratio, a double. */
cudaError_t kz_launch_worst_ratio(cudaStream_t stream, kz_bounded_output output, kz_tally *tally);

/* Loading a kernel on first use may wait for the device, which must not happen behind the gate. */
cudaError_t kz_load_region_kernels(void);

/* ---- timing.cu ---- */

typedef struct {
    unsigned opened, expired; /* the last ticket of each kind */
} kz_gate;

/* Spins until the host opens this ticket, or the time is up. */
cudaError_t kz_launch_gate(cudaStream_t stream, volatile kz_gate *gate, unsigned ticket,
                           uint64_t nanoseconds);
cudaError_t kz_launch_empty(cudaStream_t stream);

/* Does nothing but show in a trace, as the clock's start (0) or its stop (1). */
cudaError_t kz_launch_stamp(cudaStream_t stream, int which);

/* Reads zeros, in a multiple of 16 bytes. */
cudaError_t kz_launch_read(cudaStream_t stream, void *zeros, int64_t bytes);

/* Both buffers are aligned to 16 bytes. */
cudaError_t kz_launch_copy(cudaStream_t stream, void *to, const void *from, int64_t bytes);
cudaError_t kz_launch_fp32(cudaStream_t stream, int multiprocessors, float *scratch, double *flops);

KZ_END_C
#endif

/* The state that the parts of the CUDA device share. */
#ifndef KZOO_GPU_H
#define KZOO_GPU_H

#include "devices/cuda/kernels.h"
#include "devices/nvml.h"

enum { KZ_STAGING_BYTES = 32 << 20 };

typedef struct {
    kz_device device; /* first, so that a kz_device pointer is a kz_gpu pointer */
    cudaStream_t stream;
    kz_nvml_card nvml;

    kz_tally *tallies; /* on the device, one for each pair that is compared */
    char *staging[2];  /* pinned */
    cudaEvent_t staged[2];

    cudaEvent_t stamps[2];
    bool running; /* between the stamps */
    bool tracing;
    volatile kz_gate *gate; /* pinned, and mapped into the device */
    unsigned ticket;
    int blocked_gates; /* in a row, whose own launch did not return until they expired */
    char *eviction;
    size_t set_aside; /* of L2, as the context began */
} kz_gpu;

static inline kz_gpu *kz_gpu_of(kz_device *device) {
    return (kz_gpu *)device;
}

/* For the harness's own calls: any error but a full card means that the context is beyond use. */
kz_status kz_gpu_status(cudaError_t error);

#define KZ_CUDA(call) KZ_TRY(kz_gpu_status(call))

/* Each sets up its part, and fills in its functions of the device. */
kz_status kz_gpu_attach_memory(kz_gpu *gpu);
kz_status kz_gpu_attach_timer(kz_gpu *gpu);
void kz_gpu_attach_libraries(kz_gpu *gpu);
void kz_gpu_attach_persistence(kz_gpu *gpu);

/* One matrix product on the tensor cores, within KZ_SCRATCH_BYTES. */
kz_status kz_gpu_product(kz_gpu *gpu, kz_workload work, void *scratch, double *flops);

/* NULL if there is no cuBLAS, or it lacks the function. */
void *kz_find_in_cublas(const char *function);

/* Puts cuBLAS's handle back as it was made. */
void kz_gpu_reset_libraries(kz_gpu *gpu);

/* Puts L2's set-aside, and the stream's window onto it, back as they were. */
kz_status kz_gpu_reset_persistence(kz_gpu *gpu);

kz_status kz_gpu_inspect(kz_device *device, kz_launch launch, void *closure, kz_resources *used);

#endif

/* Makes the GPU answer as an older card would, in a build with AS_SM. The linker sends these calls
 * of the CUDA runtime here, from the harness, the dispatcher and the kernels' launchers alike. */
#include <cuda_runtime_api.h>

#include <stdio.h>
#include <string.h>

/* The most shared memory that one block may have, from the CUDA programming guide. */
#if AS_SM == 75
#define SHARED_LIMIT (64 << 10)
#elif AS_SM == 80
#define SHARED_LIMIT (163 << 10)
#elif AS_SM == 86 || AS_SM == 89
#define SHARED_LIMIT (99 << 10)
#endif

/* The name is expanded first, since CUDA 12's header adds a version to one of them. */
#define JOINED(first, second) first##second
#define REAL(call) JOINED(__real_, call)
#define OLDER(call) JOINED(__wrap_, call)

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
__typeof__(cudaDeviceGetAttribute) REAL(cudaDeviceGetAttribute);
__typeof__(cudaGetDeviceProperties) REAL(cudaGetDeviceProperties);
__typeof__(cudaFuncSetAttribute) REAL(cudaFuncSetAttribute);

cudaError_t OLDER(cudaDeviceGetAttribute)(int *value, enum cudaDeviceAttr wanted, int device) {
    cudaError_t error = REAL(cudaDeviceGetAttribute)(value, wanted, device);
    if (error != cudaSuccess)
        return error;
    if (wanted == cudaDevAttrComputeCapabilityMajor)
        *value = AS_SM / 10;
    else if (wanted == cudaDevAttrComputeCapabilityMinor)
        *value = AS_SM % 10;
    else if (wanted == cudaDevAttrMaxSharedMemoryPerBlockOptin && *value > SHARED_LIMIT)
        *value = SHARED_LIMIT;
    return cudaSuccess;
}

/* Another name keeps these results out of the real card's history and winners. */
cudaError_t OLDER(cudaGetDeviceProperties)(struct cudaDeviceProp *card, int device) {
    cudaError_t error = REAL(cudaGetDeviceProperties)(card, device);
    if (error != cudaSuccess)
        return error;
    size_t length = strlen(card->name);
    snprintf(card->name + length, sizeof card->name - length, " as sm_%d", AS_SM);
    card->major = AS_SM / 10;
    card->minor = AS_SM % 10;
    return cudaSuccess;
}

/* A launch with over 48 KiB of shared memory must ask here first, so this is where the older card
 * would refuse it. */
cudaError_t OLDER(cudaFuncSetAttribute)(const void *kernel, enum cudaFuncAttribute set, int value) {
    if (set == cudaFuncAttributeMaxDynamicSharedMemorySize) {
        struct cudaFuncAttributes compiled;
        cudaError_t error = cudaFuncGetAttributes(&compiled, kernel);
        if (error != cudaSuccess)
            return error;
        if (value > SHARED_LIMIT - (int)compiled.sharedSizeBytes)
            return cudaErrorInvalidValue;
    }
    return REAL(cudaFuncSetAttribute)(kernel, set, value);
}
/* NOLINTEND(bugprone-reserved-identifier) */

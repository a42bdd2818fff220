/* Stands in for the CUDA runtime on a card of sm_90, whose every kernel declares 1 KiB. */
#include <cuda_runtime_api.h>

cudaError_t cudaGetDevice(int *device) {
    *device = 0;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error) {
    return "an error";
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device) {
    *value = attr == cudaDevAttrComputeCapabilityMajor         ? 9
             : attr == cudaDevAttrMultiProcessorCount          ? 132
             : attr == cudaDevAttrMaxSharedMemoryPerBlockOptin ? 227 << 10
                                                               : 0;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device) {
    *prop = (struct cudaDeviceProp){.name = "Hopper", .major = 9};
    return cudaSuccess;
}

cudaError_t cudaFuncGetAttributes(struct cudaFuncAttributes *attr, const void *func) {
    *attr = (struct cudaFuncAttributes){.sharedSizeBytes = 1 << 10};
    return cudaSuccess;
}

cudaError_t cudaFuncSetAttribute(const void *func, enum cudaFuncAttribute attr, int value) {
    return value <= 226 << 10 ? cudaSuccess : cudaErrorInvalidValue;
}

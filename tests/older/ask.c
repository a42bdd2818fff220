/* Prints what the dispatcher, the harness and a kernel's launcher learn of the GPU. */
#include <kzoo/context.h>
#include <kzoo/tuned.h>

#include <cuda_runtime_api.h>
#include <stdio.h>

int main(void) {
    kz_context context = {.size = sizeof context, .device = KZ_DEVICE_CUDA};
    struct cudaDeviceProp card;
    int limit, granted = 0;
    if (kz_complete_context(&context) != KZ_OK || cudaGetDeviceProperties(&card, 0) ||
        cudaDeviceGetAttribute(&limit, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0))
        return 1;
    while (!cudaFuncSetAttribute(NULL, cudaFuncAttributeMaxDynamicSharedMemorySize, granted + 1))
        granted++;
    printf("%s; %d.%d; sm_%d; %d multiprocessors; %d bytes, %d dynamic\n",
           kz_model_of(KZ_DEVICE_CUDA), card.major, card.minor, context.capability,
           context.multiprocessors, limit, granted);
    return 0;
}

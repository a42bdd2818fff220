/* Asks the device what the variants need to know of it. */
#include <kzoo/context.h>

#ifdef _OPENMP
#include <omp.h>
#endif

#ifdef KZ_WITH_CUDA
#include <cuda_runtime_api.h>

static kz_status describe_gpu(kz_context *context) {
    static const enum cudaDeviceAttr wanted[] = {cudaDevAttrComputeCapabilityMajor,
                                                 cudaDevAttrComputeCapabilityMinor,
                                                 cudaDevAttrMultiProcessorCount};
    int gpu, values[KZ_COUNT(wanted)] = {0};
    cudaError_t error = cudaGetDevice(&gpu);
    for (int i = 0; i < KZ_COUNT(wanted) && error == cudaSuccess; i++)
        error = cudaDeviceGetAttribute(&values[i], wanted[i], gpu);
    if (error != cudaSuccess)
        return kz_fail(KZ_ENVIRONMENT, "no GPU answers: %s", cudaGetErrorString(error));
    context->capability = 10 * values[0] + values[1];
    context->multiprocessors = values[2];
    return KZ_OK;
}
#else
static kz_status describe_gpu(kz_context *context) {
    return kz_fail(KZ_UNSUPPORTED, "this libkzoo was built without CUDA");
}
#endif

kz_status kz_complete_context(kz_context *context) {
    if (!context || context->size < offsetof(kz_context, stream))
        return kz_fail(KZ_BAD_INPUT, "the context's `size` must be its sizeof");
    if (context->device == KZ_DEVICE_CUDA)
        return describe_gpu(context);
    if (context->device != KZ_DEVICE_CPU)
        return kz_fail(KZ_BAD_INPUT, "the device must be KZ_DEVICE_CPU or KZ_DEVICE_CUDA");
    context->capability = 0;
#ifdef _OPENMP
    context->multiprocessors = omp_get_max_threads();
#else
    context->multiprocessors = 1;
#endif
    return KZ_OK;
}

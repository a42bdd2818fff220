/* What the launcher of every CUDA variant needs. */
#ifndef KZOO_LAUNCH_CUH
#define KZOO_LAUNCH_CUH

#include <cuda_runtime.h>
#include <kzoo/variant.h>

/* The most blocks along a grid's first dimension. */
constexpr int64_t KZ_MAX_GRID = INT32_MAX;

inline cudaStream_t kz_stream(const kz_context *context) {
    return static_cast<cudaStream_t>(context->stream);
}

inline kz_status kz_cuda_status(cudaError_t error) {
    if (error == cudaSuccess)
        return KZ_OK;
    return kz_fail(error == cudaErrorNoKernelImageForDevice ? KZ_UNSUPPORTED : KZ_FAILED, "%s",
                   cudaGetErrorString(error));
}

/* The status of the launches since the last call. */
inline kz_status kz_launched() {
    return kz_cuda_status(cudaGetLastError());
}

#endif

/* From sm_80 on, a launch can set part of L2 aside and pin lines there. All of that outlasts it,
 * and would speed its own next cold sample, or slow another variant. These are settings of this
 * process's context, not of the card. */
#include "devices/cuda/gpu.h"

static kz_status unpin(kz_device *device) {
    return kz_gpu_status(cudaCtxResetPersistingL2Cache());
}

kz_status kz_gpu_reset_persistence(kz_gpu *gpu) {
    if (!gpu->device.unpin)
        return KZ_OK;
    size_t set_aside;
    cudaStreamAttrValue window;
    KZ_CUDA(cudaDeviceGetLimit(&set_aside, cudaLimitPersistingL2CacheSize));
    if (set_aside != gpu->set_aside)
        KZ_CUDA(cudaDeviceSetLimit(cudaLimitPersistingL2CacheSize, gpu->set_aside));
    KZ_CUDA(cudaStreamGetAttribute(gpu->stream, cudaStreamAttributeAccessPolicyWindow, &window));
    if (window.accessPolicyWindow.num_bytes == 0)
        return KZ_OK;
    window.accessPolicyWindow = (struct cudaAccessPolicyWindow){0};
    return kz_gpu_status(
        cudaStreamSetAttribute(gpu->stream, cudaStreamAttributeAccessPolicyWindow, &window));
}

/* Older cards, and MIG instances, have none. */
void kz_gpu_attach_persistence(kz_gpu *gpu) {
    int most = 0;
    cudaDeviceGetAttribute(&most, cudaDevAttrMaxPersistingL2CacheSize, gpu->device.info.index);
    if (most > 0 &&
        cudaDeviceGetLimit(&gpu->set_aside, cudaLimitPersistingL2CacheSize) == cudaSuccess &&
        cudaCtxResetPersistingL2Cache() == cudaSuccess)
        gpu->device.unpin = unpin;
    cudaGetLastError();
}

/* What a launcher asks of the card that it runs on. */
#ifndef KZOO_COMMON_CARD_CUH
#define KZOO_COMMON_CARD_CUH

#include <kzoo/launch.cuh>

namespace card {

/* At least 1, whatever the context says. */
inline int64_t multiprocessors(const kz_context *context) {
    return kz_max(context->multiprocessors, 1);
}

/* The most shared memory that a block may ask for on the current card. */
inline int64_t shared_limit() {
    int device = 0, bytes = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    return bytes;
}

/* KZ_UNSUPPORTED if a block on the current card cannot have this much shared memory. */
inline kz_status fits_shared_memory(int bytes) {
    int device = 0, most = 0;
    KZ_TRY(kz_cuda_status(cudaGetDevice(&device)));
    KZ_TRY(kz_cuda_status(
        cudaDeviceGetAttribute(&most, cudaDevAttrMaxSharedMemoryPerBlockOptin, device)));
    if (bytes > most)
        return kz_fail(KZ_UNSUPPORTED, "needs %d bytes of shared memory, and this card has %d",
                       bytes, most);
    return KZ_OK;
}

template <typename Kernel>
kz_status allow_shared_memory(Kernel kernel, int bytes) {
    return kz_cuda_status(
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
}

} // namespace card

#endif

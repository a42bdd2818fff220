/* A chain of short kernels spends much of its time between them. From sm_90 on, a kernel can be set
 * up while the one before it runs, and wait only where it needs that one's results. */
#ifndef KZOO_CHAIN_CUH
#define KZOO_CHAIN_CUH

#include "card.cuh"

namespace chain {

/* Lets the next kernel start, once every block of this one has said so. */
__device__ inline void release_next() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;");
#endif
}

/* Waits until the kernel before has ended, and then releases the next. */
__device__ inline void await_previous() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
    release_next();
}

struct grid {
    dim3 blocks;
    int threads;
    int64_t shared_bytes;
    bool cooperative;
};

/* For a kernel that calls await_previous. The driver never starts a cooperative one early. */
template <typename... Parameters, typename... Arguments>
kz_status launch(void (*kernel)(Parameters...), grid g, const kz_context *context,
                 Arguments... arguments) {
    cudaFuncAttributes compiled{};
    KZ_TRY(kz_cuda_status(cudaFuncGetAttributes(&compiled, kernel)));
    /* All that the card allows, so that no other thread's launch can lower it. */
    if (g.shared_bytes > compiled.maxDynamicSharedSizeBytes)
        KZ_TRY(kz_cuda_status(
            cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 int(card::shared_limit() - compiled.sharedSizeBytes))));
    cudaLaunchAttribute attributes[2] = {
        {.id = cudaLaunchAttributeCooperative},
        {.id = cudaLaunchAttributeProgrammaticStreamSerialization}};
    attributes[0].val.cooperative = g.cooperative;
    attributes[1].val.programmaticStreamSerializationAllowed = 1;
    bool early = compiled.ptxVersion >= 90 && !g.cooperative;
    cudaLaunchConfig_t config = {g.blocks,
                                 dim3(unsigned(g.threads)),
                                 size_t(g.shared_bytes),
                                 kz_stream(context),
                                 attributes,
                                 early ? 2U : 1U};
    cudaLaunchKernelEx(&config, kernel, arguments...);
    return kz_launched();
}

} // namespace chain

#endif

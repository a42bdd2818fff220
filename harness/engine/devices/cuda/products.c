/* The matrix products behind the tensor cores' ceilings. */
#include "devices/cuda/gpu.h"

#include <cublasLt.h>

enum { N = 4096, WORKSPACE_BYTES = 32 << 20 };

/* An N by K matrix, transposed, times a K by N one. The two take 128 MiB at the most. */
static const struct product {
    int least_capability, depth, size;
    cudaDataType in, out;
    cublasComputeType_t arithmetic;
} products[] = {
    [KZ_WORK_TF32] = {80, 4096, 4, CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32},
    [KZ_WORK_BF16] = {80, 8192, 2, CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F},
    [KZ_WORK_FP16] = {70, 8192, 2, CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F},
    [KZ_WORK_FP8] = {89, 16384, 1, CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F}};

_Static_assert((128 << 20) + 2 * N * N + WORKSPACE_BYTES <= KZ_SCRATCH_BYTES, "a product must fit");

static const float one = 1, zero = 0;

/* cuBLAS brings cuBLASLt with it. Both return 0 on success; this gives 1 for a missing function. */
#define CALL(name, ...)                                                                            \
    (kz_find_in_cublas(#name) ? (int)((__typeof__(&name))kz_find_in_cublas(#name))(__VA_ARGS__) : 1)

/* Only cuBLASLt multiplies 8-bit floats. A handle of cuBLAS's serves as one of its own. */
static bool multiply_with_lt(kz_gpu *gpu, const struct product *p, char *a, char *b, char *c) {
    const int32_t transposed = CUBLAS_OP_T;
    const int8_t fast = 1;
    cublasLtMatmulDesc_t how = NULL;
    cublasLtMatrixLayout_t in = NULL, out = NULL;
    bool failed = CALL(cublasLtMatmulDescCreate, &how, p->arithmetic, CUDA_R_32F) ||
                  CALL(cublasLtMatmulDescSetAttribute, how, CUBLASLT_MATMUL_DESC_TRANSA,
                       &transposed, sizeof transposed) ||
                  CALL(cublasLtMatmulDescSetAttribute, how, CUBLASLT_MATMUL_DESC_FAST_ACCUM, &fast,
                       sizeof fast) ||
                  CALL(cublasLtMatrixLayoutCreate, &in, p->in, (uint64_t)p->depth, N, p->depth) ||
                  CALL(cublasLtMatrixLayoutCreate, &out, p->out, N, N, N) ||
                  CALL(cublasLtMatmul, gpu->device.context.cublas, how, &one, a, in, b, in, &zero,
                       c, out, c, out, NULL, c + (size_t)2 * N * N, WORKSPACE_BYTES, gpu->stream);
    if (out)
        (void)CALL(cublasLtMatrixLayoutDestroy, out);
    if (in)
        (void)CALL(cublasLtMatrixLayoutDestroy, in);
    if (how)
        (void)CALL(cublasLtMatmulDescDestroy, how);
    return !failed;
}

static bool multiply(kz_gpu *gpu, const struct product *p, char *a, char *b, char *c) {
    return CALL(cublasGemmEx, gpu->device.context.cublas, CUBLAS_OP_T, CUBLAS_OP_N, N, N, p->depth,
                &one, a, p->in, p->depth, b, p->in, p->depth, &zero, c, p->out, N, p->arithmetic,
                CUBLAS_GEMM_DEFAULT) == 0;
}

kz_status kz_gpu_product(kz_gpu *gpu, kz_workload work, void *scratch, double *flops) {
    const struct product *p = &products[work];
    if (gpu->device.info.capability < p->least_capability)
        return kz_fail(KZ_UNSUPPORTED, "the product needs sm_%d or newer", p->least_capability);
    KZ_TRY(gpu->device.load_libraries(&gpu->device, KZ_CUBLAS));
    size_t bytes = (size_t)N * (size_t)p->depth * (size_t)p->size;
    char *a = scratch, *b = a + bytes, *c = b + bytes;
    if (!(work == KZ_WORK_FP8 ? multiply_with_lt : multiply)(gpu, p, a, b, c))
        return kz_fail(KZ_UNSUPPORTED, "cuBLAS refused the product");
    *flops = 2.0 * N * N * p->depth;
    return KZ_OK;
}

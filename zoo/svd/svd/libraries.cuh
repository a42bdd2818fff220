/* cuBLAS's and cuSOLVER's functions, found when they are first called. Linking them would load half
 * a gigabyte into every program that uses libkzoo, and fail on a host that lacks them. */
#ifndef KZOO_SVD_LIBRARIES_CUH
#define KZOO_SVD_LIBRARIES_CUH

#include "matrix.h"

#include <cublas_v2.h>
#include <cusolverDn.h>
#include <dlfcn.h>
#include <kzoo/launch.cuh>

#define SVD_TEXT_OF(name) #name
#define SVD_TEXT(name) SVD_TEXT_OF(name)

/* Calls a function with its header's own types, and gives a kz_status. */
#define SVD_CALL(file, type, function, ...)                                                        \
    [&] {                                                                                          \
        static const auto svd_symbol =                                                             \
            reinterpret_cast<type>(svd::find(file, SVD_TEXT(function)));                           \
        return svd_symbol ? svd::library_status(int(svd_symbol(__VA_ARGS__)), SVD_TEXT(function))  \
                          : kz_fail(KZ_UNSUPPORTED, "needs %s from %s", SVD_TEXT(function), file); \
    }()

#define SVD_CUBLAS_FILE "libcublas.so." SVD_TEXT(CUBLAS_VER_MAJOR)
#define SVD_CUBLAS(function, ...)                                                                  \
    SVD_CALL(SVD_CUBLAS_FILE, decltype(&(function)), function, __VA_ARGS__)
#define SVD_CUSOLVER(function, ...)                                                                \
    SVD_CALL("libcusolver.so." SVD_TEXT(CUSOLVER_VER_MAJOR), decltype(&(function)), function,      \
             __VA_ARGS__)

namespace svd {

inline void *find(const char *file, const char *function) {
    void *library = dlopen(file, RTLD_LAZY);
    return library ? dlsym(library, function) : nullptr;
}

inline kz_status library_status(int status, const char *function) {
    return status == 0 ? KZ_OK : kz_fail(KZ_FAILED, "%s returned status %d", function, status);
}

inline cublasHandle_t cublas(const kz_context *context) {
    return static_cast<cublasHandle_t>(context->cublas);
}

inline kz_status supports_library(const kz_svd_args *args) {
    if (args->type != KZ_F32 || args->scales)
        return kz_fail(KZ_UNSUPPORTED, "reads float32 only");
    if (svd_stride(args) > args->n && svd_stride(args) > INT32_MAX / int64_t(sizeof(float)))
        return kz_fail(KZ_UNSUPPORTED, "cannot copy rows that lie 2 GiB apart");
    return KZ_OK;
}

/* Copies a call's one float32 matrix, without its gaps. */
inline kz_status copy_matrix(const kz_svd_args *one, float *to, const kz_context *context) {
    size_t row_bytes = sizeof(float) * one->n;
    return kz_cuda_status(
        svd_stride(one) == one->n
            ? cudaMemcpyAsync(to, one->a, row_bytes * one->m, cudaMemcpyDeviceToDevice,
                              kz_stream(context))
            : cudaMemcpy2DAsync(to, row_bytes, one->a, sizeof(float) * svd_stride(one), row_bytes,
                                one->m, cudaMemcpyDeviceToDevice, kz_stream(context)));
}

/* Runs work() with the handle in a math mode and taking scalars from the host, and then gives the
 * handle back as it was. */
template <typename Work>
kz_status with_math_mode(const kz_context *context, cublasMath_t mode, Work work) {
    cublasHandle_t handle = cublas(context);
    cublasMath_t old_mode{};
    cublasPointerMode_t old_pointers{};
    auto set = [&](cublasMath_t math, cublasPointerMode_t pointers) {
        KZ_TRY(SVD_CUBLAS(cublasSetMathMode, handle, math));
        return SVD_CUBLAS(cublasSetPointerMode, handle, pointers);
    };
    KZ_TRY(SVD_CUBLAS(cublasGetMathMode, handle, &old_mode));
    KZ_TRY(SVD_CUBLAS(cublasGetPointerMode, handle, &old_pointers));
    KZ_TRY(set(mode, CUBLAS_POINTER_MODE_HOST));
    kz_status status = work(), restored = set(old_mode, old_pointers);
    return status != KZ_OK ? status : restored;
}

} // namespace svd

#endif

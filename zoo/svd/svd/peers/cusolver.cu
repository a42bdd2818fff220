/* cuSOLVER's randomised SVD, gesvdr, on one matrix at a time. It has no test of convergence, so it
 * makes a fixed number of rounds, and gets no time where those fall short of the contract.
 *
 * It is column-major, so it is given A' as it lies, and its U is our v. It overwrites its input,
 * and so works on a copy. Only the k vectors of each side are transposed. */
#include "../libraries.cuh"
#include "../sketch.h"

#include <cmath>
#include <vector>

namespace {

/* Each takes milliseconds. */
constexpr int64_t MOST_MATRICES = 64;

struct Work {
    float *copy, *values, *left, *right;
    int *info;
    void *device;
    size_t device_bytes, host_bytes;
};

cusolverDnHandle_t solver(const kz_context *context) {
    return static_cast<cusolverDnHandle_t>(context->cusolver);
}

/* The default options. */
cusolverDnParams_t options() {
    static cusolverDnParams_t defaults = nullptr;
    if (!defaults)
        SVD_CUSOLVER(cusolverDnCreateParams, &defaults);
    return defaults;
}

const kz_knob knobs[] = {{"niter", 0, 0, KZ_SVD_MAX_ITERS, 0,
                          "for `iters=auto`; 0 is 4, and 4 more for each digit of the tolerance"},
                         {}};

int64_t rounds_of(const kz_svd_args *args, const kz_context *context) {
    double digits = 1 + std::log10(KZ_SVD_TOLERANCE / svd_tolerance(args));
    return svd_rounds(args, context->knobs[0] ? context->knobs[0]
                                              : std::lround(int(SVD_ROUNDS) * digits));
}

/* The arguments that gesvdr and its query share. */
#define PROBLEM(args, w)                                                                           \
    solver(context), options(), 'S', 'S', (args)->n, (args)->m, (args)->k,                         \
        svd_vector_count(args) - (args)->k, rounds_of(args, context), CUDA_R_32F, (w).copy,        \
        (args)->n, CUDA_R_32F, (w).values, CUDA_R_32F, (w).right, (args)->n, CUDA_R_32F, (w).left, \
        (args)->m, CUDA_R_32F

/* The outputs have room for a whole thin SVD, as cuSOLVER's manual asks. */
kz_status take_work(svd_arena *arena, const kz_svd_args *args, const kz_context *context, Work *w) {
    auto floats = [&](int64_t size) {
        return static_cast<float *>(svd_take(arena, size, sizeof(float)));
    };
    int64_t rank = kz_min(args->m, args->n);
    *w = {floats(args->m * args->n), floats(rank), floats(args->m * rank), floats(args->n * rank),
          static_cast<int *>(svd_take(arena, 1, sizeof(int)))};
    /* The query reads no matrix, and is made before there are any. */
    alignas(256) float absent = 0;
    Work asked = {&absent, &absent, &absent, &absent};
    KZ_TRY(SVD_CUSOLVER(cusolverDnXgesvdr_bufferSize, PROBLEM(args, asked), &w->device_bytes,
                        &w->host_bytes));
    w->device = svd_take(arena, int64_t(w->device_bytes), 1);
    return KZ_OK;
}

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    KZ_TRY(svd::supports_library(args));
    if (svd_batch(args) > MOST_MATRICES)
        return kz_fail(KZ_UNSUPPORTED, "would take seconds for this batch");
    svd_arena arena{};
    Work w{};
    if (take_work(&arena, args, context, &w) != KZ_OK)
        return kz_fail(KZ_UNSUPPORTED, "cuSOLVER refuses this shape: %s", kz_message());
    return KZ_OK;
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    Work w{};
    take_work(&arena, args, context, &w);
    return arena.used;
}

kz_status to_row_major(const float *from, int64_t rows, int64_t k, float *to,
                       const kz_context *context) {
    const float one = 1, zero = 0;
    return SVD_CUBLAS(cublasSgeam, svd::cublas(context), CUBLAS_OP_T, CUBLAS_OP_N, int(k),
                      int(rows), &one, from, int(rows), &zero, to, int(k), to, int(k));
}

kz_status decompose(const kz_svd_args *args, const kz_context *context) {
    cudaStream_t stream = kz_stream(context);
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Work w{};
    KZ_TRY(take_work(&arena, args, context, &w));
    std::vector<char> host(w.host_bytes); /* a context has no workspace on the host */
    KZ_TRY(svd::copy_matrix(args, w.copy, context));
    if (SVD_CUSOLVER(cusolverDnXgesvdr, PROBLEM(args, w), w.device, w.device_bytes, host.data(),
                     w.host_bytes, w.info) != KZ_OK)
        return kz_fail(KZ_UNSUPPORTED, "cuSOLVER refuses this matrix: %s", kz_message());
    KZ_TRY(to_row_major(w.left, args->m, args->k, args->u, context));
    KZ_TRY(to_row_major(w.right, args->n, args->k, args->v, context));
    KZ_TRY(kz_cuda_status(cudaMemcpyAsync(args->s, w.values, sizeof(float) * args->k,
                                          cudaMemcpyDeviceToDevice, stream)));
    int info = 0;
    float largest = 0;
    KZ_TRY(kz_cuda_status(
        cudaMemcpyAsync(&largest, w.values, sizeof largest, cudaMemcpyDeviceToHost, stream)));
    KZ_TRY(kz_cuda_status(
        cudaMemcpyAsync(&info, w.info, sizeof info, cudaMemcpyDeviceToHost, stream)));
    KZ_TRY(kz_cuda_status(cudaStreamSynchronize(stream)));
    if (!std::isfinite(largest))
        return kz_fail(KZ_UNSUPPORTED, "gesvdr finds no finite values for this matrix");
    return info == 0 ? KZ_OK : kz_fail(KZ_UNSUPPORTED, "gesvdr gives up, with info = %d", info);
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    for (int64_t index = 0; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        KZ_TRY(decompose(&one, context));
    }
    return KZ_OK;
}

} // namespace

KZ_VARIANT(svd, cusolver, .role = KZ_PEER, .idea = "cusolverDnXgesvdr", .run = run,
           .supports = supports, .workspace = workspace, .knobs = knobs, .blocks = true,
           .libraries = KZ_CUBLAS | KZ_CUSOLVER, .excused = true);

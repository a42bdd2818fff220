/* One triplet at a time through cuBLAS: power iteration on a working copy of A, from which each
 * triplet is then subtracted. A small SVD in the space found sorts out values that lie close.
 *
 * TF32 math mode is on, and does nothing: a matrix times a vector has no use for tensor cores. The
 * limit is 41 passes over A for each vector, with a trip to the host after every one. */
#include "subspace.cuh"

#include <cmath>

namespace {

constexpr int64_t ROUNDS = 20;

/* A random vector lies outside the span of the earlier ones almost surely; the bound is for NaN. */
constexpr int MOST_RESTARTS = 4;

const float one = 1, minus_one = -1, zero = 0;

/* The vectors found so far on one side of A, and the one being sought. */
struct Side {
    svd::Panel found;
    float *vector;
};

struct Work {
    Side left, right;
    float *rest, *overlaps;
    svd::Scratch scratch;
};

Work take_work(svd_arena *arena, const kz_svd_args *args, const kz_context *context) {
    int count = int(svd_vector_count(args));
    auto floats = [&](int64_t size) {
        return static_cast<float *>(svd_take(arena, size, sizeof(float)));
    };
    return {{svd::take_panel(arena, args->m, count), floats(args->m)},
            {svd::take_panel(arena, args->n, count), floats(args->n)},
            floats(args->m * args->n),
            floats(count),
            svd::take_scratch(arena, count, context)};
}

__global__ void svd_random_vector(float *vector, int64_t size, int draw, int index) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < size)
        vector[i] = svd_random(draw, i, index);
}

kz_status restart(Side side, int draw, int index, const kz_context *context) {
    svd_random_vector<<<unsigned(kz_divide_up(side.found.rows, 256)), 256, 0, kz_stream(context)>>>(
        side.vector, side.found.rows, draw, index);
    return kz_launched();
}

/* A vector too short to divide by is left alone, and given a length of 0. */
kz_status normalise(Side side, float *length, cublasHandle_t blas) {
    KZ_TRY(SVD_CUBLAS(cublasSnrm2, blas, int(side.found.rows), side.vector, 1, length));
    float factor = 1 / *length;
    if (std::isinf(factor)) {
        *length = 0;
        return KZ_OK;
    }
    return SVD_CUBLAS(cublasSscal, blas, int(side.found.rows), &factor, side.vector, 1);
}

/* Makes the vector orthogonal to the earlier ones, and stores it as column `index`. If the second
 * projection still takes half of it, what the first one left was rounding noise. */
kz_status adopt(Side side, int index, float *overlaps, const kz_context *context) {
    cublasHandle_t blas = svd::cublas(context);
    svd::Panel found = side.found;
    for (int attempt = 1;; attempt++) {
        float length = 0;
        for (int pass = 0; pass < 2; pass++) {
            if (index > 0) {
                KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, CUBLAS_OP_N, index, int(found.rows), &one,
                                  found.data, found.pitch, side.vector, 1, &zero, overlaps, 1));
                KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, CUBLAS_OP_T, index, int(found.rows),
                                  &minus_one, found.data, found.pitch, overlaps, 1, &one,
                                  side.vector, 1));
            }
            KZ_TRY(normalise(side, &length, blas));
        }
        if (length > 0.5F || attempt > MOST_RESTARTS)
            break;
        KZ_TRY(restart(side, attempt, index, context));
    }
    return SVD_CUBLAS(cublasScopy, blas, int(found.rows), side.vector, 1, &found.data[index],
                      found.pitch);
}

kz_status find_triplet(const kz_svd_args *args, Work w, int index, const kz_context *context) {
    cublasHandle_t blas = svd::cublas(context);
    int m = int(args->m), n = int(args->n);
    float length = 0;
    /* cuBLAS is column-major, and so sees A'. */
    auto multiply = [&](cublasOperation_t operation, Side from, Side to) {
        KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, operation, n, m, &one, w.rest, n, from.vector, 1,
                          &zero, to.vector, 1));
        return normalise(to, &length, blas);
    };
    KZ_TRY(restart(w.right, 0, index, context));
    for (int64_t round = 0; round < svd_rounds(args, ROUNDS); round++) {
        KZ_TRY(multiply(CUBLAS_OP_T, w.right, w.left));
        KZ_TRY(multiply(CUBLAS_OP_N, w.left, w.right));
    }
    KZ_TRY(adopt(w.right, index, w.overlaps, context));
    KZ_TRY(multiply(CUBLAS_OP_T, w.right, w.left));
    float minus_sigma = -length;
    KZ_TRY(SVD_CUBLAS(cublasSger, blas, n, m, &minus_sigma, w.right.vector, 1, w.left.vector, 1,
                      w.rest, n));
    return adopt(w.left, index, w.overlaps, context);
}

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    return svd::supports_panels(svd_vector_count(args));
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    take_work(&arena, args, context);
    return arena.used;
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Work w = take_work(&arena, args, context);
    svd::Panel basis = w.left.found, image = w.right.found;
    KZ_TRY(kz_cuda_status(cudaMemcpyAsync(w.rest, args->a, sizeof(float) * args->m * args->n,
                                          cudaMemcpyDeviceToDevice, kz_stream(context))));
    KZ_TRY(kz_cuda_status(cudaMemsetAsync(basis.data, 0, sizeof(float) * basis.rows * basis.pitch,
                                          kz_stream(context))));
    auto find_all = [&] {
        for (int index = 0; index < basis.count; index++)
            KZ_TRY(find_triplet(args, w, index, context));
        return KZ_OK;
    };
    KZ_TRY(svd::with_math_mode(context, CUBLAS_TF32_TENSOR_OP_MATH, find_all));
    KZ_TRY(
        svd::multiply_with_cublas({args, true, basis, image, true}, CUBLAS_DEFAULT_MATH, context));
    return svd::extract_triplets(basis, image, {args->u, args->s, args->v, int(args->k)}, w.scratch,
                                 context);
}

} // namespace

KZ_VARIANT(svd, naive, .role = KZ_NAIVE, .idea = "power iteration and deflation, by cuBLAS's gemv",
           .run = run, .supports = supports, .workspace = workspace, .blocks = true,
           .libraries = KZ_CUBLAS);

/* One triplet at a time through cuBLAS: power iteration on a working copy of A, from which each
 * triplet is then subtracted. A small SVD in the space found sorts out values that lie close. If
 * the test of stopping.h fails, it all starts again with twice the rounds.
 *
 * TF32 math mode is on, and does nothing: a matrix times a vector has no use for tensor cores. The
 * limit is 41 passes over A for each vector, with a trip to the host after every one. */
#include "libraries.cuh"
#include "stopping.h"
#include "subspace.cuh"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace {

constexpr int ROUNDS = 20, MOST_ROUNDS = 128 * ROUNDS;

/* The rounds grow as 1 / tolerance, and each vector of each matrix takes milliseconds. */
constexpr double LEAST_TOLERANCE = 0.01;
constexpr int64_t MOST_BATCH_VECTORS = 256;

/* A random vector lies outside the span of the earlier ones almost surely. */
constexpr int MOST_RESTARTS = 4;

/* cuBLAS may add a sum's terms one by one, and past this many, float32 can miss its 1e-5. */
constexpr int64_t LONGEST_SUM = 4096;

const float one = 1, minus_one = -1, zero = 0;

/* The vectors found so far on one side of A, as the columns of `found`, and the one being sought.
 */
struct Side {
    float *found, *vector;
    int length, count;
};

struct Work {
    Side left, right;
    float *rest, *overlaps, *turns;
    kz_context inner; /* for the small SVD */
};

/* The SVD of A'Q, where Q is the left vectors. With every vector, it needs no rounds. */
kz_svd_args small_problem(const kz_svd_args *args, const Work &w) {
    return {sizeof *args, args->n, w.left.count, args->k,     w.right.found,
            args->v,      args->s, w.turns,      KZ_SVD_NONE, w.left.count};
}

Work take_work(svd_arena *arena, const kz_svd_args *args, const kz_context *context) {
    int count = int(svd_vector_count(args));
    auto floats = [&](int64_t size) {
        return static_cast<float *>(svd_take(arena, size, sizeof(float)));
    };
    Work w = {{floats(args->m * count), floats(args->m), int(args->m), count},
              {floats(args->n * count), floats(args->n), int(args->n), count},
              floats(args->m * args->n),
              floats(count),
              floats(count * args->k),
              *context};
    kz_svd_args small = small_problem(args, w);
    w.inner.workspace =
        svd_take(arena, svd::subspace_workspace(&small, KZ_PRECISION_F32, context), 1);
    return w;
}

__global__ void svd_random_vector(float *vector, int64_t size, int index) {
    int64_t i = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
    float entries[4];
    svd_gaussians(i, index, entries);
    if (i < size)
        vector[i] = entries[0];
}

__global__ void svd_write_report(kz_svd_args args, int rounds, bool converged, float error) {
    svd_report(&args, rounds, converged, error);
}

__global__ void svd_write_nan(kz_svd_args args) {
    svd_answer_nan(&args, int(threadIdx.x), int(blockDim.x));
}

kz_status restart(Side side, int draw, int index, const kz_context *context) {
    svd_random_vector<<<unsigned(kz_divide_up(side.length, 256)), 256, 0, kz_stream(context)>>>(
        side.vector, side.length, draw * side.count + index);
    return kz_launched();
}

/* A vector too short to divide by is left alone, and given a length of 0. */
kz_status normalise(Side side, float *length, cublasHandle_t blas) {
    KZ_TRY(SVD_CUBLAS(cublasSnrm2, blas, side.length, side.vector, 1, length));
    float factor = 1 / *length;
    if (std::isinf(factor)) {
        *length = 0;
        return KZ_OK;
    }
    return SVD_CUBLAS(cublasSscal, blas, side.length, &factor, side.vector, 1);
}

/* Makes the vector orthogonal to the earlier ones, and stores it as column `index`. If the second
 * projection still takes half of it, what the first one left was rounding noise. */
kz_status adopt(Side side, int index, float *overlaps, const kz_context *context) {
    cublasHandle_t blas = svd::cublas(context);
    for (int attempt = 1;; attempt++) {
        float length = 0;
        for (int pass = 0; pass < 2; pass++) {
            if (index > 0) {
                KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, CUBLAS_OP_N, index, side.length, &one,
                                  side.found, side.count, side.vector, 1, &zero, overlaps, 1));
                KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, CUBLAS_OP_T, index, side.length, &minus_one,
                                  side.found, side.count, overlaps, 1, &one, side.vector, 1));
            }
            KZ_TRY(normalise(side, &length, blas));
        }
        if (length > 0.5F || attempt > MOST_RESTARTS)
            break;
        KZ_TRY(restart(side, attempt, index, context));
    }
    return SVD_CUBLAS(cublasScopy, blas, side.length, side.vector, 1, &side.found[index],
                      side.count);
}

/* What the host learns of the vectors, for A divided by its norm. */
struct Found {
    float norm;
    std::vector<float> squares;
    std::vector<double> logs; /* of what the rounds made of each vector's length */
};

kz_status find_triplet(Work w, int index, int rounds, Found &found, const kz_context *context) {
    cublasHandle_t blas = svd::cublas(context);
    int m = w.left.length, n = w.right.length;
    float length = 0;
    double logarithm = 0;
    /* cuBLAS is column-major, and so sees A'. */
    auto multiply = [&](cublasOperation_t operation, Side from, Side to) {
        KZ_TRY(SVD_CUBLAS(cublasSgemv, blas, operation, n, m, &one, w.rest, n, from.vector, 1,
                          &zero, to.vector, 1));
        KZ_TRY(normalise(to, &length, blas));
        logarithm += std::log(std::fmax(length / found.norm, 1e-15));
        return KZ_OK;
    };
    KZ_TRY(restart(w.right, 0, index, context));
    for (int round = 0; round < rounds; round++) {
        KZ_TRY(multiply(CUBLAS_OP_T, w.right, w.left));
        KZ_TRY(multiply(CUBLAS_OP_N, w.left, w.right));
    }
    KZ_TRY(adopt(w.right, index, w.overlaps, context));
    KZ_TRY(multiply(CUBLAS_OP_T, w.right, w.left));
    found.logs.push_back(logarithm + (rounds == 0 ? std::log(n) / 2 : 0));
    found.squares.push_back(length / found.norm * (length / found.norm));
    float minus_sigma = -length;
    KZ_TRY(SVD_CUBLAS(cublasSger, blas, n, m, &minus_sigma, w.right.vector, 1, w.left.vector, 1,
                      w.rest, n));
    return adopt(w.left, index, w.overlaps, context);
}

/* cuBLAS counts in an int, so the norm is taken in pieces. */
kz_status find_norm(const float *x, int64_t count, float *norm, cublasHandle_t blas) {
    *norm = 0;
    for (int64_t first = 0; first < count; first += 1 << 30) {
        float piece = 0;
        KZ_TRY(SVD_CUBLAS(cublasSnrm2, blas, int(kz_min(count - first, 1 << 30)), &x[first], 1,
                          &piece));
        *norm = std::hypot(*norm, piece);
    }
    return KZ_OK;
}

kz_status solve_small_problem(const kz_svd_args *args, Work w, const kz_context *context) {
    cublasHandle_t blas = svd::cublas(context);
    int count = w.left.count, k = int(args->k);
    for (int64_t first = 0; first < args->m; first += LONGEST_SUM)
        KZ_TRY(SVD_CUBLAS(cublasSgemm, blas, CUBLAS_OP_N, CUBLAS_OP_T, count, int(args->n),
                          int(kz_min(LONGEST_SUM, args->m - first)), &one,
                          &w.left.found[first * count], count, &args->a[first * args->a_stride],
                          int(args->a_stride), first > 0 ? &one : &zero, w.right.found, count));
    kz_svd_args small = small_problem(args, w);
    KZ_TRY(svd::iterate_subspace(&small, KZ_PRECISION_F32, &w.inner));
    return SVD_CUBLAS(cublasSgemm, blas, CUBLAS_OP_N, CUBLAS_OP_N, k, int(args->m), count, &one,
                      w.turns, k, w.left.found, count, &zero, args->u, k);
}

/* Says whether the rounds sufficed, and reports on them. A vector that is subtracted before it has
 * converged shields what is left of its value from the later ones. So the test cannot vouch for
 * less than the tolerance, and that is the error reported. */
kz_status judge(const kz_svd_args *args, int rounds, Found &found, bool *converged,
                const kz_context *context) {
    int64_t count = int64_t(found.squares.size());
    std::sort(found.squares.begin(), found.squares.end(), std::greater<>());
    found.squares.push_back(0);
    svd_filter filter = {.plain_rounds = rounds, .count = 1, .gains = {1}, .ends = {rounds}};
    svd_progress p = {&filter,
                      rounds,
                      count == kz_min(args->m, args->n) && (rounds > 0 || count == args->m),
                      svd_log_weight(found.logs.data(), count),
                      found.squares.data(),
                      int(args->k),
                      found.squares[0] > 0 ? 1.0F : 0.0F,
                      float(svd_tolerance(args)),
                      SVD_F32_EPSILON};
    *converged = !svd_picks_rounds(args) || svd_has_converged(&p, 1);
    bool is_bounded = svd_picks_rounds(args) && *converged;
    float error = p.complete ? 0 : is_bounded ? svd_allowed_error(&p) : 1;
    svd_write_report<<<1, 1, 0, kz_stream(context)>>>(*args, rounds, *converged,
                                                      svd_relative_error(&p, error));
    return kz_launched();
}

kz_status decompose(const kz_svd_args *args, Work w, const kz_context *context) {
    bool converged = false;
    for (int rounds = int(svd_rounds(args, ROUNDS)); !converged && rounds <= MOST_ROUNDS;
         rounds *= 2) {
        Found found = {};
        KZ_TRY(svd::copy_matrix(args, w.rest, context));
        KZ_TRY(find_norm(w.rest, args->m * args->n, &found.norm, svd::cublas(context)));
        if (!std::isfinite(found.norm)) {
            svd_write_nan<<<1, 256, 0, kz_stream(context)>>>(*args);
            return kz_launched();
        }
        found.norm = found.norm > 0 ? found.norm : 1;
        for (int index = 0; index < w.left.count; index++)
            KZ_TRY(find_triplet(w, index, rounds, found, context));
        KZ_TRY(judge(args, rounds, found, &converged, context));
    }
    return svd::with_math_mode(context, CUBLAS_DEFAULT_MATH,
                               [&] { return solve_small_problem(args, w, context); });
}

kz_status supports(const kz_svd_args *args, const kz_context *context) {
    KZ_TRY(svd::supports_library(args));
    if (svd_picks_rounds(args) && svd_tolerance(args) < LEAST_TOLERANCE)
        return kz_fail(KZ_UNSUPPORTED, "would need thousands of rounds for this tolerance");
    if (svd_batch(args) > 1 && svd_batch(args) * svd_vector_count(args) > MOST_BATCH_VECTORS)
        return kz_fail(KZ_UNSUPPORTED, "would take seconds for this batch");
    return svd::supports_subspace(args, context);
}

int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena{};
    take_work(&arena, args, context);
    return arena.used;
}

kz_status run(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {static_cast<char *>(context->workspace)};
    Work w = take_work(&arena, args, context);
    return svd::with_math_mode(context, CUBLAS_TF32_TENSOR_OP_MATH, [&] {
        for (int64_t index = 0; index < svd_batch(args); index++) {
            kz_svd_args matrix = svd_one_of(args, index);
            KZ_TRY(decompose(&matrix, w, context));
        }
        return KZ_OK;
    });
}

} // namespace

KZ_VARIANT(svd, naive, .role = KZ_NAIVE, .idea = "power iteration and deflation, by cuBLAS's gemv",
           .run = run, .supports = supports, .workspace = workspace, .blocks = true,
           .libraries = KZ_CUBLAS);

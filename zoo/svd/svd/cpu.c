/* Subspace iteration with OpenMP, as subspace.cuh lays it out. The passes over A are float32, and
 * the rest is float64 and plain: Gram-Schmidt, and one-sided Jacobi for the small SVD.
 *
 * It calls no BLAS, so that it runs on a bare host and shares nothing with the reference. The limit
 * is the passes, which are multiplies and adds without contraction. */
#include "sketch.h"

#include <math.h>
#include <string.h>

/* A block of outputs that fits the sixteen AVX2 registers, and the terms that stay in the L1. */
enum { BLOCK_ROWS = 4, BLOCK_COLUMNS = 16, BAND_ROWS = 64, TERMS = 128 };

/* Work below this many multiplications is not worth waking the threads for. */
enum { PARALLEL_FROM = 1 << 20 };

/* `count` vectors of `length`, one after another. */
typedef struct {
    double *data;
    int64_t length, count;
} vectors;

typedef struct {
    vectors tall, stubby, image, rotation, small;
    float *packed; /* a product's right-hand side, row-major */
    double *lengths;
} workspace_parts;

static int64_t packed_pitch(int64_t count) {
    return kz_divide_up(count, BLOCK_COLUMNS) * BLOCK_COLUMNS;
}

static vectors take_vectors(svd_arena *arena, int64_t length, int64_t count) {
    return (vectors){svd_take(arena, length * count, sizeof(double)), length, count};
}

static workspace_parts take_parts(svd_arena *arena, const kz_svd_args *args) {
    int64_t count = svd_vector_count(args), longer = kz_max(args->m, args->n);
    workspace_parts w;
    w.tall = take_vectors(arena, longer, count);
    w.stubby = take_vectors(arena, kz_min(args->m, args->n), count);
    w.image = take_vectors(arena, w.stubby.length, count);
    w.rotation = take_vectors(arena, count, count);
    w.small = take_vectors(arena, count, count);
    w.packed = svd_take(arena, longer * packed_pitch(count), sizeof(float));
    w.lengths = svd_take(arena, count, sizeof(double));
    return w;
}

static double *vector(vectors v, int64_t index) {
    return v.data + index * v.length;
}

/* ---- Passes over A ---- */

/* A or its transpose. */
typedef struct {
    const float *data;
    int64_t row_stride, term_stride;
} strided;

/* Adds some terms to a block of `to`. Rows past the end repeat the last, and are dropped. */
KZ_WIDE_SIMD static void add_block(strided a, const float *packed, int64_t first, int64_t terms,
                                   vectors to, int64_t top, int64_t left) {
    float sums[BLOCK_ROWS][BLOCK_COLUMNS] = {{0}};
    const float *rows[BLOCK_ROWS];
    int64_t pitch = packed_pitch(to.count);
    for (int i = 0; i < BLOCK_ROWS; i++)
        rows[i] = a.data + kz_min(top + i, to.length - 1) * a.row_stride;
    for (int64_t t = first; t < first + terms; t++)
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK_ROWS; i++)
#pragma omp simd
            for (int j = 0; j < BLOCK_COLUMNS; j++)
                sums[i][j] += rows[i][t * a.term_stride] * packed[t * pitch + left + j];
    for (int j = 0; j < kz_min(BLOCK_COLUMNS, to.count - left); j++)
        for (int i = 0; i < kz_min(BLOCK_ROWS, to.length - top); i++)
            vector(to, left + j)[top + i] += sums[i][j];
}

static void multiply(strided a, vectors from, vectors to, float *packed) {
    int64_t pitch = packed_pitch(from.count);
    for (int64_t t = 0; t < from.length; t++)
        for (int64_t j = 0; j < pitch; j++)
            packed[t * pitch + j] = j < from.count ? (float)vector(from, j)[t] : 0;
    memset(to.data, 0, sizeof *to.data * (size_t)(to.length * to.count));
#pragma omp parallel for if (to.length * from.length > PARALLEL_FROM / pitch)
    for (int64_t band = 0; band < to.length; band += BAND_ROWS)
        for (int64_t first = 0; first < from.length; first += TERMS)
            for (int64_t top = band; top < kz_min(band + BAND_ROWS, to.length); top += BLOCK_ROWS)
                for (int64_t left = 0; left < to.count; left += BLOCK_COLUMNS)
                    add_block(a, packed, first, kz_min(TERMS, from.length - first), to, top, left);
}

/* ---- Orthonormalisation ---- */

KZ_WIDE_SIMD static double dot(const double *x, const double *y, int64_t length) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

KZ_WIDE_SIMD static void remove_along(double *x, const double *unit, int64_t length) {
    double along = dot(x, unit, length);
    for (int64_t i = 0; i < length; i++)
        x[i] -= along * unit[i];
}

/* Returns the length that x had. */
static double normalise(double *x, int64_t length) {
    double norm = sqrt(dot(x, x, length)), factor = norm > 0 ? 1 / norm : 0;
    for (int64_t i = 0; i < length; i++)
        x[i] *= factor;
    return norm;
}

static void randomise(vectors v, int64_t index, int draw) {
    for (int64_t i = 0; i < v.length; i++)
        vector(v, index)[i] = svd_random(draw, i, index);
}

/* Modified Gram-Schmidt. A vector that loses most of its length is done again, and one that keeps
 * losing it is rounding noise, and is drawn anew. The bound on the tries is for NaN. */
static void orthonormalise(vectors v) {
    enum { MOST_TRIES = 8 };
    for (int64_t j = 0; j < v.count; j++)
        normalise(vector(v, j), v.length);
    for (int64_t j = 0; j < v.count; j++) {
        double *x = vector(v, j), kept = normalise(x, v.length);
        for (int tries = 1; kept < 1e-3 && tries < MOST_TRIES; tries++) {
            if (kept == 0 || tries > 2)
                randomise(v, j, tries);
            for (int64_t earlier = 0; earlier < j; earlier++)
                remove_along(x, vector(v, earlier), v.length);
            kept = normalise(x, v.length);
        }
#pragma omp parallel for if ((v.count - j) * v.length > PARALLEL_FROM / 8)
        for (int64_t later = j + 1; later < v.count; later++)
            remove_along(vector(v, later), x, v.length);
    }
}

/* ---- The small SVD ---- */

KZ_WIDE_SIMD static void rotate(vectors v, int64_t p, int64_t q, double cosine, double sine) {
    double *x = vector(v, p), *y = vector(v, q);
#pragma omp simd
    for (int64_t i = 0; i < v.length; i++) {
        double old = x[i];
        x[i] = cosine * old - sine * y[i];
        y[i] = sine * old + cosine * y[i];
    }
}

/* Follows a rotation's change to a squared length. One that mostly cancels is measured again. */
static void update_square(vectors v, int64_t index, double change, double *squares) {
    const double *x = vector(v, index);
    squares[index] = change > -0.9 * squares[index] ? squares[index] + change : dot(x, x, v.length);
}

/* Rotates pairs of `small` until all are orthogonal, and gathers the rotations. */
static void jacobi(vectors small, vectors rotation, double *squares) {
    enum { MOST_SWEEPS = 40 };
    for (int64_t i = 0; i < rotation.count * rotation.count; i++)
        rotation.data[i] = i % (rotation.count + 1) == 0;
    bool settled = false;
    for (int sweep = 0; sweep < MOST_SWEEPS && !settled; sweep++) {
        settled = true;
        for (int64_t p = 0; p < small.count; p++)
            squares[p] = dot(vector(small, p), vector(small, p), small.length);
        for (int64_t p = 0; p < small.count; p++)
            for (int64_t q = p + 1; q < small.count; q++) {
                double xx = squares[p], yy = squares[q];
                double xy = dot(vector(small, p), vector(small, q), small.length);
                if (!(fabs(xy) > 1e-10 * sqrt(xx) * sqrt(yy)))
                    continue;
                double cotangent = (yy - xx) / (2 * xy);
                double tangent = copysign(1, cotangent) / (fabs(cotangent) + hypot(1, cotangent));
                double cosine = 1 / sqrt(1 + tangent * tangent);
                rotate(small, p, q, cosine, cosine * tangent);
                rotate(rotation, p, q, cosine, cosine * tangent);
                update_square(small, p, -tangent * xy, squares);
                update_square(small, q, tangent * xy, squares);
                settled = false;
            }
    }
}

/* Column j of `out` [length, k] is the combination of `basis` that weights[j] gives. */
static void combine(vectors basis, vectors weights, int64_t k, float *out) {
#pragma omp parallel for if (basis.length * basis.count > PARALLEL_FROM / k)
    for (int64_t top = 0; top < basis.length; top += BAND_ROWS)
        for (int64_t j = 0; j < k; j++) {
            int64_t rows = kz_min(BAND_ROWS, basis.length - top);
            double sums[BAND_ROWS] = {0};
            for (int64_t t = 0; t < basis.count; t++)
                for (int64_t i = 0; i < rows; i++)
                    sums[i] += vector(weights, j)[t] * vector(basis, t)[top + i];
            for (int64_t i = 0; i < rows; i++)
                out[(top + i) * k + j] = (float)sums[i];
        }
}

/* Selection sort of the triplets, longest first. A rotation by a right angle swaps a pair. */
static void sort_triplets(workspace_parts w) {
    int64_t count = w.small.count;
    for (int64_t j = 0; j < count; j++)
        w.lengths[j] = sqrt(dot(vector(w.small, j), vector(w.small, j), count));
    for (int64_t j = 0; j < count; j++)
        for (int64_t later = j + 1; later < count; later++)
            if (w.lengths[later] > w.lengths[j]) {
                double shorter = w.lengths[j];
                w.lengths[j] = w.lengths[later];
                w.lengths[later] = shorter;
                rotate(w.small, j, later, 0, 1);
                rotate(w.rotation, j, later, 0, 1);
            }
}

static int64_t workspace(const kz_svd_args *args, const kz_context *context) {
    svd_arena arena = {0};
    take_parts(&arena, args);
    return arena.used;
}

static kz_status run(const kz_svd_args *args, const kz_context *context) {
    if (!context->workspace)
        return kz_fail(KZ_BAD_INPUT, "context->workspace is NULL");
    svd_arena arena = {context->workspace};
    workspace_parts w = take_parts(&arena, args);
    bool wide = args->m < args->n;
    strided plain = {args->a, args->n, 1}, transposed = {args->a, 1, args->n};
    strided forward = wide ? transposed : plain, back = wide ? plain : transposed;
    int64_t count = w.tall.count;

    for (int64_t j = 0; j < count; j++)
        randomise(w.stubby, j, 0);
    multiply(forward, w.stubby, w.tall, w.packed);
    for (int64_t round = 0; round < svd_rounds(args, SVD_ROUNDS); round++) {
        for (int64_t j = 0; j < count; j++)
            normalise(vector(w.tall, j), w.tall.length);
        multiply(back, w.tall, w.stubby, w.packed);
        orthonormalise(w.stubby);
        multiply(forward, w.stubby, w.tall, w.packed);
    }
    orthonormalise(w.tall);
    multiply(back, w.tall, w.stubby, w.packed);

    /* The image is P R, with P orthonormal, so only R needs an SVD. */
    memcpy(w.image.data, w.stubby.data, sizeof(double) * (size_t)(w.image.length * count));
    orthonormalise(w.stubby);
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < count; i++)
            vector(w.small, j)[i] = dot(vector(w.stubby, i), vector(w.image, j), w.image.length);
    jacobi(w.small, w.rotation, w.lengths);
    sort_triplets(w);
    orthonormalise(w.small);
    for (int64_t j = 0; j < args->k; j++)
        args->s[j] = isfinite(w.lengths[0]) ? (float)w.lengths[j] : NAN;
    combine(w.tall, w.rotation, args->k, wide ? args->v : args->u);
    combine(w.stubby, w.small, args->k, wide ? args->u : args->v);
    return KZ_OK;
}

KZ_VARIANT(svd, cpu, .role = KZ_CPU, .idea = "subspace iteration with OpenMP", .run = run,
           .workspace = workspace, .deterministic = true);

/* Subspace iteration with OpenMP, as subspace.cuh lays it out. The passes over A are float32, and
 * the rest is float64 and plain: Gram-Schmidt, and one-sided Jacobi for the small SVD.
 *
 * It calls no BLAS, so that it runs on a bare host and shares nothing with the reference. The limit
 * is the passes, which are multiplies and adds without contraction. */
#include "stopping.h"

#include <stdlib.h>
#include <string.h>

/* A block of outputs that fits the sixteen AVX2 registers, and the terms that stay in the L1. */
enum { BLOCK_ROWS = 4, BLOCK_COLUMNS = 16, BAND_ROWS = 64, TERMS = KZ_SVD_BLOCK };

/* Work below this many multiplications is not worth waking the threads for. */
enum { PARALLEL_FROM = 1 << 20 };

/* `count` vectors of `length`, one after another. Each is followed by `carried` entries, which go
 * through every combination of the vectors but do not count towards their lengths. */
typedef struct {
    double *data;
    int64_t length, count, carried;
} vectors;

typedef struct {
    vectors stubby; /* carries the vectors of the round before */
    vectors tall, basis, image, rotation, small;
    float *packed; /* a product's right-hand side, row-major */
    double *lengths;
    double *logs; /* of what the filter has made of each vector's length */
    float *squares;
} workspace_parts;

static int64_t packed_pitch(int64_t count) {
    return kz_divide_up(count, BLOCK_COLUMNS) * BLOCK_COLUMNS;
}

static vectors take_vectors(svd_arena *arena, int64_t length, int64_t count, int64_t carried) {
    return (vectors){svd_take(arena, (length + carried) * count, sizeof(double)), length, count,
                     carried};
}

static workspace_parts take_parts(svd_arena *arena, const kz_svd_args *args) {
    int64_t count = svd_vector_count(args);
    int64_t longer = kz_max(args->m, args->n), shorter = kz_min(args->m, args->n);
    workspace_parts w;
    w.stubby = take_vectors(arena, shorter, count, shorter);
    w.tall = take_vectors(arena, longer, count, 0);
    w.basis = take_vectors(arena, longer, count, 0);
    w.image = take_vectors(arena, shorter, count, 0);
    w.rotation = take_vectors(arena, count, count, 0);
    w.small = take_vectors(arena, count, count, 0);
    w.packed = svd_take(arena, longer * packed_pitch(count), sizeof(float));
    w.lengths = svd_take(arena, count, sizeof(double));
    w.logs = svd_take(arena, count, sizeof(double));
    w.squares = svd_take(arena, count + 1, sizeof(float));
    return w;
}

static double *vector(vectors v, int64_t index) {
    return v.data + index * (v.length + v.carried);
}

/* ---- Passes over A ---- */

/* A or its transpose, times a power of two that brings its norm near 1. */
typedef struct {
    const kz_svd_args *args;
    bool transposed;
    float gain;
} operand;

KZ_WIDE_SIMD static double row_energy(const kz_svd_args *args, int64_t row) {
    double sum = 0;
    for (int64_t first = 0; first < args->n; first += KZ_SVD_BLOCK) {
        float span[KZ_SVD_BLOCK] = {0};
        int64_t count = kz_min(KZ_SVD_BLOCK, args->n - first);
        svd_read_span(args, row, first, count, span);
#pragma omp simd reduction(+ : sum)
        for (int64_t i = 0; i < count; i++)
            sum += (double)span[i] * span[i];
    }
    return sum;
}

/* The rows' sums are added in order, so that the bits do not depend on the threads. */
static double energy_of(const kz_svd_args *args, double *rows) {
#pragma omp parallel for if (args->m * args->n > PARALLEL_FROM / 8)
    for (int64_t row = 0; row < args->m; row++)
        rows[row] = row_energy(args, row);
    double sum = 0;
    for (int64_t row = 0; row < args->m; row++)
        sum += rows[row];
    return sum;
}

/* Some terms of a band of rows, as floats. */
typedef struct {
    float entries[BAND_ROWS * TERMS];
    int64_t rows, terms, row_stride, term_stride;
} tile;

KZ_WIDE_SIMD static void read_tile(operand a, int64_t band, int64_t first, tile *t) {
    int64_t pitch = a.transposed ? BAND_ROWS : TERMS, count = a.transposed ? t->rows : t->terms;
    t->row_stride = a.transposed ? 1 : pitch;
    t->term_stride = a.transposed ? pitch : 1;
    for (int64_t line = 0; line < (a.transposed ? t->terms : t->rows); line++) {
        float *span = t->entries + line * pitch;
        svd_read_span(a.args, (a.transposed ? first : band) + line, a.transposed ? band : first,
                      count, span);
        for (int64_t i = 0; i < count; i++)
            span[i] *= a.gain;
    }
}

/* Adds a tile's terms to a block of `to`. Rows past the end repeat the last, and are dropped. */
KZ_WIDE_SIMD static void add_block(const tile *a, const float *packed, vectors to, int64_t band,
                                   int64_t top, int64_t left) {
    float sums[BLOCK_ROWS][BLOCK_COLUMNS] = {{0}};
    const float *rows[BLOCK_ROWS];
    int64_t pitch = packed_pitch(to.count);
    for (int i = 0; i < BLOCK_ROWS; i++)
        rows[i] = a->entries + kz_min(top + i, a->rows - 1) * a->row_stride;
    for (int64_t t = 0; t < a->terms; t++)
#pragma GCC unroll 4
        for (int i = 0; i < BLOCK_ROWS; i++)
#pragma omp simd
            for (int j = 0; j < BLOCK_COLUMNS; j++)
                sums[i][j] += rows[i][t * a->term_stride] * packed[t * pitch + left + j];
    for (int j = 0; j < kz_min(BLOCK_COLUMNS, to.count - left); j++)
        for (int i = 0; i < kz_min(BLOCK_ROWS, a->rows - top); i++)
            vector(to, left + j)[band + top + i] += sums[i][j];
}

/* Entries of `from` that are far below any that matter would become slow subnormals. */
static void multiply(operand a, vectors from, vectors to, float *packed) {
    int64_t pitch = packed_pitch(from.count);
    for (int64_t t = 0; t < from.length; t++)
        for (int64_t j = 0; j < pitch; j++) {
            double entry = j < from.count ? vector(from, j)[t] : 0;
            packed[t * pitch + j] = fabs(entry) < 1e-24 ? 0 : (float)entry;
        }
    memset(to.data, 0, sizeof *to.data * (size_t)(to.length * to.count));
#pragma omp parallel for if (to.length * from.length > PARALLEL_FROM / pitch)
    for (int64_t band = 0; band < to.length; band += BAND_ROWS)
        for (int64_t first = 0; first < from.length; first += TERMS) {
            tile t;
            t.rows = kz_min(BAND_ROWS, to.length - band);
            t.terms = kz_min(TERMS, from.length - first);
            read_tile(a, band, first, &t);
            for (int64_t top = 0; top < t.rows; top += BLOCK_ROWS)
                for (int64_t left = 0; left < to.count; left += BLOCK_COLUMNS)
                    add_block(&t, packed + first * pitch, to, band, top, left);
        }
}

/* ---- Orthonormalisation ---- */

KZ_WIDE_SIMD static double dot(const double *x, const double *y, int64_t length) {
    double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
    for (int64_t i = 0; i < length; i++)
        sum += x[i] * y[i];
    return sum;
}

KZ_WIDE_SIMD static void remove_along(vectors v, int64_t index, int64_t earlier) {
    double *x = vector(v, index);
    const double *unit = vector(v, earlier);
    double along = dot(x, unit, v.length);
    for (int64_t i = 0; i < v.length + v.carried; i++)
        x[i] -= along * unit[i];
}

/* Returns the length that the vector had. */
static double normalise(vectors v, int64_t index) {
    double *x = vector(v, index), norm = sqrt(dot(x, x, v.length));
    double factor = norm > 0 ? 1 / norm : 0;
    for (int64_t i = 0; i < v.length + v.carried; i++)
        x[i] *= factor;
    return norm;
}

static void randomise(vectors v, int64_t index, int draw) {
    for (int64_t i = 0; i < v.length + v.carried; i++)
        vector(v, index)[i] = i < v.length ? svd_random(draw, i, index) : 0;
}

/* Modified Gram-Schmidt. A vector that loses most of its length is done again, and one that keeps
 * losing it is rounding noise, and is drawn anew. `kept` gets what was new of each length. */
static void orthonormalise(vectors v, double *kept) {
    enum { MOST_TRIES = 8 };
    for (int64_t j = 0; j < v.count; j++)
        kept[j] = normalise(v, j);
    for (int64_t j = 0; j < v.count; j++) {
        double share = normalise(v, j);
        kept[j] *= share;
        for (int tries = 1; share < 1e-3 && tries < MOST_TRIES; tries++) {
            if (share == 0 || tries > 2)
                randomise(v, j, tries);
            for (int64_t earlier = 0; earlier < j; earlier++)
                remove_along(v, j, earlier);
            share = normalise(v, j);
        }
#pragma omp parallel for if ((v.count - j) * v.length > PARALLEL_FROM / 8)
        for (int64_t later = j + 1; later < v.count; later++)
            remove_along(v, later, j);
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

/* The image A P is Q R, with Q orthonormal, so only R needs an SVD. */
static void find_values(workspace_parts w) {
    int64_t count = w.tall.count;
    memcpy(w.basis.data, w.tall.data, sizeof(double) * (size_t)(w.tall.length * count));
    orthonormalise(w.basis, w.lengths);
    for (int64_t j = 0; j < count; j++)
        for (int64_t i = 0; i < count; i++)
            vector(w.small, j)[i] = dot(vector(w.basis, i), vector(w.tall, j), w.tall.length);
    jacobi(w.small, w.rotation, w.lengths);
    sort_triplets(w);
    for (int64_t j = 0; j < count; j++)
        w.squares[j] = (float)(w.lengths[j] * w.lengths[j]);
}

/* ---- The iteration ---- */

static void draw_start(vectors v) {
#pragma omp parallel for if (v.length * v.count > PARALLEL_FROM / 64)
    for (int64_t i = 0; i < v.length; i++)
        for (int64_t first = 0; first < v.count; first += 4) {
            float entries[4];
            svd_gaussians(i, first / 4, entries);
            for (int64_t j = first; j < kz_min(first + 4, v.count); j++)
                vector(v, j)[i] = entries[j - first];
        }
}

/* Takes the vectors a step along the filter, given their image under A'A. */
static void advance(workspace_parts w, svd_step step) {
    for (int64_t j = 0; j < w.stubby.count; j++) {
        double *x = vector(w.stubby, j), *before = x + w.stubby.length;
        const double *image = vector(w.image, j);
        for (int64_t i = 0; i < w.stubby.length; i++) {
            double now = step.shift > 0 ? x[i] : 0;
            x[i] = step.gain * image[i] - step.shift * now - (step.looks_back ? before[i] : 0);
            before[i] = now;
        }
    }
    orthonormalise(w.stubby, w.lengths);
    for (int64_t j = 0; j < w.stubby.count; j++)
        w.logs[j] += log(fmax(w.lengths[j], 1e-15));
}

static int descending(const void *a, const void *b) {
    return (*(const float *)a < *(const float *)b) - (*(const float *)a > *(const float *)b);
}

static void find_quotients(workspace_parts w) {
    for (int64_t j = 0; j < w.tall.count; j++)
        w.squares[j] = (float)dot(vector(w.tall, j), vector(w.tall, j), w.tall.length);
    qsort(w.squares, (size_t)w.tall.count, sizeof *w.squares, descending);
    w.squares[w.tall.count] = 0;
}

typedef enum { FINISHED, GAVE_UP, BLIND } outcome;

/* Leaves the small SVD in the workspace, unless the filter has a blind spot. */
static outcome iterate(const kz_svd_args *args, float gain, workspace_parts w, svd_filter *filter,
                       svd_progress *p) {
    operand forward = {args, args->m < args->n, gain}, back = {args, args->m >= args->n, gain};
    bool is_automatic = svd_picks_rounds(args);
    int64_t count = w.tall.count;
    draw_start(w.tall);
    memset(w.logs, 0, sizeof *w.logs * (size_t)count);
    for (p->rounds = 0;; p->rounds++) {
        multiply(back, w.tall, w.image, w.packed);
        advance(w, p->rounds > 0 ? svd_step_after(filter, p->rounds - 1, filter->count - 1)
                                 : (svd_step){1});
        multiply(forward, w.stubby, w.tall, w.packed);
        if (!svd_is_due(filter, args, p->rounds))
            continue;
        find_quotients(w);
        float largest = w.squares[0], least = w.squares[count - 1];
        p->log_weight = svd_log_weight(w.logs, count);
        bool is_last = p->rounds == svd_most_rounds(filter, args);
        bool may_stop = is_automatic && (p->rounds > 0 || p->complete);
        if (is_last || (may_stop && svd_has_converged(p, SVD_FORECAST))) {
            find_values(w);
            if (!is_automatic || svd_has_converged(p, 1))
                return FINISHED;
            if (is_last)
                return GAVE_UP;
        }
        if (svd_has_blind_spot(p))
            return BLIND;
        svd_extend(filter, largest, least, p->epsilon);
    }
}

static void decompose(const kz_svd_args *args, workspace_parts w) {
    double energy = energy_of(args, w.tall.data);
    if (!isfinite(energy)) {
        svd_answer_nan(args, 0, 1);
        return;
    }
    float gain = energy > 0 ? ldexpf(1, (int)kz_max(-126, kz_min(-ilogb(energy) / 2, 126))) : 1;
    svd_filter filter;
    svd_begin(&filter, args);
    svd_progress p = {.filter = &filter,
                      .complete = w.stubby.count == w.stubby.length,
                      .squares = w.squares,
                      .k = (int)args->k,
                      .energy = (float)(energy * gain * gain),
                      .tolerance = (float)svd_tolerance(args),
                      .epsilon = SVD_F32_EPSILON};
    outcome end;
    while ((end = iterate(args, gain, w, &filter, &p)) == BLIND)
        svd_begin_again(&filter, p.rounds);
    bool wide = args->m < args->n;
    svd_report(args, filter.spent + p.rounds, end == FINISHED,
               svd_relative_error(&p, svd_least_error(&p, sqrtf(p.energy))));
    for (int64_t j = 0; j < args->k; j++)
        args->s[j] = (float)(w.lengths[j] / gain);
    orthonormalise(w.small, w.lengths);
    combine(w.basis, w.small, args->k, wide ? args->v : args->u);
    combine(w.stubby, w.rotation, args->k, wide ? args->u : args->v);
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
    for (int64_t index = 0; index < svd_batch(args); index++) {
        kz_svd_args one = svd_one_of(args, index);
        decompose(&one, w);
    }
    return KZ_OK;
}

KZ_VARIANT(svd, cpu, .role = KZ_CPU, .idea = "subspace iteration with OpenMP", .run = run,
           .workspace = workspace, .deterministic = true);

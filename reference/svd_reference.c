#include "svd_reference.h"

#include "svd_simd.h"

#include <math.h>
#include <stdlib.h>

/* ---- Products ----
 * A tile of sums fits the registers, and a band of rows shares each reading of a strip. */

enum { TILE_ROWS = 4, STRIP = 8, BAND_ROWS = 32, PARALLEL_FROM = 1000000 };

typedef double tile[TILE_ROWS][STRIP];

/* Room for a matrix [terms, columns] that is cut into strips of columns, and padded with zeros. */
static double *new_strips(int64_t terms, int64_t columns) {
    return calloc((size_t)(terms * (columns + STRIP)), sizeof(double));
}

static int64_t in_strips(int64_t terms, int64_t term, int64_t column) {
    return column / STRIP * STRIP * terms + term * STRIP + column % STRIP;
}

/* The first rows of x [rows, terms], times one strip. Rows past the end repeat the last. */
SVD_WIDE_SIMD static void multiply(const float *x, int64_t rows, int64_t terms, const double *strip,
                                   tile product) {
    tile sums = {{0}};
    const float *row[TILE_ROWS];
    for (int i = 0; i < TILE_ROWS; i++)
        row[i] = x + (i < rows ? i : rows - 1) * terms;
    for (int64_t t = 0; t < terms; t++)
#pragma GCC unroll 4
        for (int i = 0; i < TILE_ROWS; i++)
#pragma omp simd
            for (int j = 0; j < STRIP; j++)
                sums[i][j] += row[i][t] * strip[t * STRIP + j];
    for (int i = 0; i < TILE_ROWS; i++)
        for (int j = 0; j < STRIP; j++)
            product[i][j] = sums[i][j];
}

/* diag(s) v' in strips, or NULL if there is no memory. */
static double *new_right_factor(const float *s, const float *v, int64_t n, int64_t k) {
    double *sv = new_strips(k, n);
    for (int64_t j = 0; sv && j < n; j++)
        for (int64_t t = 0; t < k; t++)
            sv[in_strips(k, t, j)] = (double)s[t] * v[j * k + t];
    return sv;
}

bool kz_svd_reference_product(const float *u, const float *s, const float *v, int64_t m, int64_t n,
                              int64_t k, float *a) {
    double *sv = new_right_factor(s, v, n, k);
    if (!sv)
        return false;
#pragma omp parallel for if (m * n > PARALLEL_FROM / k)
    for (int64_t band = 0; band < m; band += BAND_ROWS)
        for (int64_t left = 0; left < n; left += STRIP)
            for (int64_t top = band; top < band + BAND_ROWS && top < m; top += TILE_ROWS) {
                tile usv;
                multiply(u + top * k, m - top, k, sv + left * k, usv);
                for (int64_t i = 0; i < TILE_ROWS && top + i < m; i++)
                    for (int64_t j = 0; j < STRIP && left + j < n; j++)
                        a[(top + i) * n + left + j] = (float)usv[i][j];
            }
    free(sv);
    return true;
}

/* ---- The figures ---- */

double kz_svd_reference_residual(const float *a, const float *u, const float *s, const float *v,
                                 int64_t m, int64_t n, int64_t k) {
    double *sv = new_right_factor(s, v, n, k), squares = 0;
    if (!sv)
        return NAN;
#pragma omp parallel for reduction(+ : squares) if (m * n > PARALLEL_FROM / k)
    for (int64_t band = 0; band < m; band += BAND_ROWS)
        for (int64_t left = 0; left < n; left += STRIP)
            for (int64_t top = band; top < band + BAND_ROWS && top < m; top += TILE_ROWS) {
                tile usv;
                multiply(u + top * k, m - top, k, sv + left * k, usv);
                for (int64_t i = 0; i < TILE_ROWS && top + i < m; i++)
                    for (int64_t j = 0; j < STRIP && left + j < n; j++) {
                        double difference = a[(top + i) * n + left + j] - usv[i][j];
                        squares += difference * difference;
                    }
            }
    free(sv);
    return sqrt(squares);
}

/* x [rows, terms] times a matrix in strips, into `product` [rows, columns], in strips too. */
static void multiply_all(const float *x, const double *right, int64_t rows, int64_t terms,
                         int64_t columns, double *product) {
    int64_t bands = (rows + BAND_ROWS - 1) / BAND_ROWS, strips = (columns + STRIP - 1) / STRIP;
#pragma omp parallel for collapse(2) if (rows * terms > PARALLEL_FROM / columns)
    for (int64_t band = 0; band < bands; band++)
        for (int64_t strip = 0; strip < strips; strip++)
            for (int64_t top = band * BAND_ROWS; top < (band + 1) * BAND_ROWS && top < rows;
                 top += TILE_ROWS) {
                tile part;
                multiply(x + top * terms, rows - top, terms, right + strip * STRIP * terms, part);
                for (int64_t i = 0; i < TILE_ROWS && top + i < rows; i++)
                    for (int64_t j = 0; j < STRIP; j++)
                        product[in_strips(rows, top + i, strip * STRIP + j)] = part[i][j];
            }
}

/* The vectors of one side [rows, k]: in strips, transposed, and their products with each other. */
typedef struct {
    double *strips, *gram;
    float *transposed;
} side;

static bool make_side(const float *x, int64_t rows, int64_t k, side *s) {
    *s = (side){new_strips(rows, k), new_strips(k, k), malloc(sizeof(float) * (size_t)(rows * k))};
    if (!s->strips || !s->gram || !s->transposed)
        return false;
#pragma omp parallel for if (rows * k > PARALLEL_FROM / 8)
    for (int64_t first = 0; first < k; first += STRIP)
        for (int64_t i = 0; i < rows; i++)
            for (int64_t t = first; t < first + STRIP && t < k; t++)
                s->strips[in_strips(rows, i, t)] = s->transposed[t * rows + i] = x[i * k + t];
    multiply_all(s->transposed, s->strips, k, rows, k, s->gram);
    return true;
}

static void free_side(side s) {
    free(s.strips);
    free(s.gram);
    free(s.transposed);
}

/* The first of the largest entries of |square - diag(diagonal)|. NULL stands for ones. */
static kz_svd_entry furthest(const double *square, const float *diagonal, int64_t k) {
    kz_svd_entry worst = {0};
    for (int64_t i = 0; i < k; i++)
        for (int64_t j = 0; j < k; j++) {
            double want = i != j ? 0 : diagonal ? diagonal[i] : 1;
            double error = fabs(square[in_strips(k, i, j)] - want);
            worst = error > worst.error ? (kz_svd_entry){error, i, j} : worst;
        }
    return worst;
}

double kz_svd_reference_energy(const float *a, int64_t count) {
    double energy = 0;
#pragma omp parallel for simd reduction(+ : energy) if (parallel : count > PARALLEL_FROM / 8)
    for (int64_t i = 0; i < count; i++)
        energy += (double)a[i] * a[i];
    return energy;
}

/* The squared residual is |a|^2 - 2 <a, u s v'> + |u s v'|^2, which needs no further product with
 * a. One that is mostly cancellation is summed directly. */
bool kz_svd_reference_figures(const float *a, const float *u, const float *s, const float *v,
                              int64_t m, int64_t n, int64_t k, kz_svd_figures *figures) {
    side left = {0}, right = {0};
    double *av = new_strips(m, k), *uav = new_strips(k, k);
    *figures = (kz_svd_figures){.residual = NAN};
    if (av && uav && make_side(u, m, k, &left) && make_side(v, n, k, &right)) {
        multiply_all(a, right.strips, m, n, k, av);
        multiply_all(left.transposed, av, k, m, k, uav);
        double energy = kz_svd_reference_energy(a, m * n), square = energy;
        for (int64_t i = 0; i < k; i++) {
            square -= 2 * (double)s[i] * uav[in_strips(k, i, i)];
            for (int64_t j = 0; j < k; j++)
                square +=
                    left.gram[in_strips(k, i, j)] * s[i] * s[j] * right.gram[in_strips(k, i, j)];
        }
        *figures = (kz_svd_figures){
            square > 1e-4 * energy ? sqrt(square) : kz_svd_reference_residual(a, u, s, v, m, n, k),
            furthest(left.gram, NULL, k), furthest(right.gram, NULL, k), furthest(uav, s, k)};
    }
    free_side(left);
    free_side(right);
    free(av);
    free(uav);
    return !isnan(figures->residual);
}

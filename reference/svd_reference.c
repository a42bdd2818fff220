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

/* Whatever the order in which threads find them, the same entry wins. */
static void keep_worse(kz_svd_entry *worst, kz_svd_entry entry) {
    if (entry.error > worst->error ||
        (entry.error == worst->error &&
         (entry.row < worst->row || (entry.row == worst->row && entry.column < worst->column))))
        *worst = entry;
}

static void multiply_all(const float *a, const double *right, int64_t m, int64_t n, int64_t k,
                         double *product) {
#pragma omp parallel for if (m * n > PARALLEL_FROM / k)
    for (int64_t band = 0; band < m; band += BAND_ROWS)
        for (int64_t left = 0; left < k; left += STRIP)
            for (int64_t top = band; top < band + BAND_ROWS && top < m; top += TILE_ROWS) {
                tile part;
                multiply(a + top * n, m - top, n, right + left * n, part);
                for (int64_t i = 0; i < TILE_ROWS && top + i < m; i++)
                    for (int64_t j = 0; j < STRIP; j++)
                        product[in_strips(m, top + i, left + j)] = part[i][j];
            }
}

kz_svd_entry kz_svd_reference_belonging(const float *a, const float *u, const float *s,
                                        const float *v, int64_t m, int64_t n, int64_t k) {
    double *right = new_strips(n, k), *av = new_strips(m, k), *uav = new_strips(k, k);
    float *left = malloc(sizeof *left * (size_t)(k * m));
    kz_svd_entry worst = {.error = NAN};
    if (right && av && uav && left) {
        for (int64_t j = 0; j < n; j++)
            for (int64_t t = 0; t < k; t++)
                right[in_strips(n, j, t)] = v[j * k + t];
        for (int64_t i = 0; i < m; i++)
            for (int64_t t = 0; t < k; t++)
                left[t * m + i] = u[i * k + t];
        multiply_all(a, right, m, n, k, av);
        multiply_all(left, av, k, m, k, uav);
        worst.error = 0;
        for (int64_t i = 0; i < k; i++)
            for (int64_t j = 0; j < k; j++) {
                double error = fabs(uav[in_strips(k, i, j)] - (i == j ? s[i] : 0));
                keep_worse(&worst, (kz_svd_entry){error, i, j});
            }
    }
    free(right);
    free(av);
    free(uav);
    free(left);
    return worst;
}

kz_svd_entry kz_svd_reference_orthogonality(const float *x, int64_t rows, int64_t k) {
    enum { COLUMNS = 64 };
    kz_svd_entry worst = {0};
#pragma omp parallel for schedule(dynamic) if (rows * k * k > PARALLEL_FROM)
    for (int64_t i = 0; i < k; i++)
        for (int64_t first = i; first < k; first += COLUMNS) {
            int64_t count = k - first < COLUMNS ? k - first : COLUMNS;
            double dots[COLUMNS] = {0};
            for (int64_t row = 0; row < rows; row++)
                for (int64_t j = 0; j < count; j++)
                    dots[j] += (double)x[row * k + i] * x[row * k + first + j];
#pragma omp critical
            for (int64_t j = 0; j < count; j++)
                keep_worse(&worst, (kz_svd_entry){fabs(dots[j] - (i == first + j)), i, first + j});
        }
    return worst;
}

#include "svd_reference.h"

#include <math.h>

double kz_svd_reference_residual(const float *a, const float *u, const float *s, const float *v,
                                 int64_t m, int64_t n, int64_t k) {
    /* Rows are taken a few at a time, so that each reading of v serves them all. */
    enum { ROWS = 8 };
    double squares = 0;
#pragma omp parallel for reduction(+ : squares) if (m * n * k > 1000000)
    for (int64_t top = 0; top < m; top += ROWS)
        for (int64_t j = 0; j < n; j++)
            for (int64_t i = top; i < top + ROWS && i < m; i++) {
                double entry = 0;
#pragma omp simd reduction(+ : entry)
                for (int64_t t = 0; t < k; t++)
                    entry += (double)u[i * k + t] * s[t] * v[j * k + t];
                squares += (a[i * n + j] - entry) * (a[i * n + j] - entry);
            }
    return sqrt(squares);
}

kz_svd_entry kz_svd_reference_orthogonality(const float *x, int64_t rows, int64_t k) {
    enum { COLUMNS = 64 };
    kz_svd_entry worst = {0};
#pragma omp parallel for schedule(dynamic) if (rows * k * k > 1000000)
    for (int64_t i = 0; i < k; i++)
        for (int64_t first = i; first < k; first += COLUMNS) {
            int64_t count = k - first < COLUMNS ? k - first : COLUMNS;
            double dots[COLUMNS] = {0};
            for (int64_t row = 0; row < rows; row++)
                for (int64_t j = 0; j < count; j++)
                    dots[j] += (double)x[row * k + i] * x[row * k + first + j];
#pragma omp critical
            for (int64_t j = 0; j < count; j++) {
                double error = fabs(dots[j] - (i == first + j));
                if (error > worst.error || (error == worst.error && i < worst.row))
                    worst = (kz_svd_entry){error, i, first + j};
            }
        }
    return worst;
}

/* The figures by which a truncated SVD is judged, in float64. Matrices are row-major. */
#ifndef KZOO_SVD_REFERENCE_H
#define KZOO_SVD_REFERENCE_H

#include <stdint.h>

typedef enum {
    KZ_SVD_FOUND,
    KZ_SVD_NO_LAPACK,
    KZ_SVD_NO_MEMORY,
    KZ_SVD_NO_CONVERGENCE
} kz_svd_outcome;

/* All min(m, n) singular values of a finite matrix, descending, from LAPACK. */
kz_svd_outcome kz_svd_reference_values(const float *a, int64_t m, int64_t n, double *sigma);

/* |a - u diag(s) v'|_F */
double kz_svd_reference_residual(const float *a, const float *u, const float *s, const float *v,
                                 int64_t m, int64_t n, int64_t k);

typedef struct {
    double error;
    int64_t row, column;
} kz_svd_entry;

/* The largest entry of |x'x - I|, for a finite x [rows, k]. */
kz_svd_entry kz_svd_reference_orthogonality(const float *x, int64_t rows, int64_t k);

#endif

/* The figures by which a truncated SVD is judged, in float64. Matrices are row-major. */
#ifndef KZOO_SVD_REFERENCE_H
#define KZOO_SVD_REFERENCE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    KZ_SVD_FOUND,
    KZ_SVD_NO_LAPACK,
    KZ_SVD_NO_MEMORY,
    KZ_SVD_NO_CONVERGENCE
} kz_svd_outcome;

/* All min(m, n) singular values of a finite matrix, descending, from LAPACK. */
kz_svd_outcome kz_svd_reference_values(const float *a, int64_t m, int64_t n, double *sigma);

/* a = u diag(s) v', rounded once. False if there is no memory. */
bool kz_svd_reference_product(const float *u, const float *s, const float *v, int64_t m, int64_t n,
                              int64_t k, float *a);

/* |a - u diag(s) v'|_F, or NaN if there is no memory. */
double kz_svd_reference_residual(const float *a, const float *u, const float *s, const float *v,
                                 int64_t m, int64_t n, int64_t k);

typedef struct {
    double error;
    int64_t row, column;
} kz_svd_entry;

/* That residual, and the largest entries of |u'u - I|, |v'v - I| and |u'a v - diag(s)|. */
typedef struct {
    double residual;
    kz_svd_entry u_skew, v_skew, belonging;
} kz_svd_figures;

/* For finite arguments. False if there is no memory. */
bool kz_svd_reference_figures(const float *a, const float *u, const float *s, const float *v,
                              int64_t m, int64_t n, int64_t k, kz_svd_figures *figures);

/* The sum of the squares. */
double kz_svd_reference_energy(const float *a, int64_t count);

/* ---- What an iteration reaches ----
 * A Gaussian start looks the same from every basis, so an iteration fares on a matrix as it does on
 * the diagonal of its singular values, where it costs next to nothing. */

typedef struct {
    const double *sigma; /* descending; the first `width` are positive unless `rounds` is 0 */
    int64_t rank, k, width, rounds;
} kz_svd_iteration;

/* A start is Gaussian matrix number `draw`, but for the singular vectors [first, end). Either it
 * has overlaps[i] of each, apart from what it has of those before i. Or, if that is NULL, it has
 * `share` of what it would of them all, apart from what it has of those before `first`. */
typedef struct {
    int draw;
    const double *overlaps;
    int64_t first, end;
    double share;
} kz_svd_start;

/* Each gives the sum of the first k squared values, less that of the k which it finds; or NaN if
 * there is no memory. Deflation iterates one vector at a time, from an ordinary start. */
double kz_svd_reference_subspace(kz_svd_iteration iteration, kz_svd_start start);
double kz_svd_reference_deflation(kz_svd_iteration iteration, int draw);

#endif

/* The SVD's test matrices. */
#ifndef KZOO_SVD_MATRICES_H
#define KZOO_SVD_MATRICES_H

#include <kzoo/op.h>

/* The values of the `spectrum` axis. */
extern const char *const kz_svd_spectra[];

/* Whether the case's matrix is made without a NaN or an infinity. */
bool kz_svd_is_finite(const kz_case *c);

/* Fills the case's matrix [m, n]. */
kz_status kz_svd_generate(const kz_case *c, float *a);

/* Fills in its min(m, n) singular values, descending, if they are known by construction. Rounding
 * the matrix to float32 moves them by at most 2^-24 of its norm. */
bool kz_svd_known_values(const kz_case *c, double *sigma);

#endif

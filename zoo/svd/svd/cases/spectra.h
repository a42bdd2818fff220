/* The kinds of test matrix, and the singular values of those that are built from them. */
#ifndef KZOO_SVD_SPECTRA_H
#define KZOO_SVD_SPECTRA_H

#include <kzoo/op.h>

/* The values of the `spectrum` axis. */
extern const char *const kz_svd_spectra[];

/* Whether all of the case's matrices are made without a NaN or an infinity. */
bool kz_svd_is_finite(const kz_case *c);

/* Fills in the min(m, n) singular values of the batch's matrix `index`, descending, if they are
 * known by construction. Rounding the matrix to float32 moves them by at most 2^-24 of its norm. */
bool kz_svd_known_values(const kz_case *c, int64_t index, double *sigma);

#endif

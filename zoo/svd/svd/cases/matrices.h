/* The SVD's test matrices, in float32. */
#ifndef KZOO_SVD_MATRICES_H
#define KZOO_SVD_MATRICES_H

#include "spectra.h"

/* Fills the batch's matrix `index` [m, n]. */
kz_status kz_svd_generate(const kz_case *c, int64_t index, float *a);

#endif

/* The SVD's probe: a matrix on which no start is unlucky. */
#ifndef KZOO_SVD_PROBE_H
#define KZOO_SVD_PROBE_H

#include <kzoo/op.h>

/* 0 if the case needs no probe. */
int64_t kz_svd_probe_rank(const kz_case *c);

/* Fills the probe's matrix [m, n] for place `index` of the batch. */
kz_status kz_svd_generate_probe(const kz_case *c, int64_t index, float *a);

/* Fills in its singular values, descending, as far as its rank. */
void kz_svd_probe_values(const kz_case *c, double *sigma);

/* Property 7. */
void kz_svd_require_range(const kz_case *c, const float *s, double epsilon, kz_findings *findings);

#endif

/* How an SVD is judged: the descriptor's `study` and `properties`. */
#ifndef KZOO_SVD_PROPERTIES_H
#define KZOO_SVD_PROPERTIES_H

#include <kzoo/op.h>

/* Finds the matrix's true singular values, the least residual, and what the rounds asked for
 * should reach. */
kz_status kz_svd_study(const kz_case *c, const kz_buffers *inputs, void **facts);

kz_status kz_svd_properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings);

#endif

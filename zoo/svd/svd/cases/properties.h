/* How an SVD is judged: the descriptor's `properties`. */
#ifndef KZOO_SVD_PROPERTIES_H
#define KZOO_SVD_PROPERTIES_H

#include <kzoo/op.h>

kz_status kz_svd_properties(const kz_case *c, const kz_evidence *evidence, kz_findings *findings);

#endif

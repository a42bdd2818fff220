/* Subspace iteration on a GPU, for the variants that differ only in the precision that they keep.
 *
 * With B the tall one of A and A', and G random:
 *
 *     P = orthonormalise(B'G),  Y = B P
 *     each round:   P = orthonormalise(a step of the filter, from B'Y),  Y = B P
 *     the SVD of Y, from its Gram matrix
 *
 * stopping.h has the filter, and the test that ends the rounds. A round orthonormalises once, and
 * on the short side. That is enough because Cholesky QR works through the columns in order: column
 * j tends to singular vector j, so a small value has a column of its own, and is rounded relative
 * to its own size. All of it is one kernel, whose parts are in gpu/. */
#ifndef KZOO_SVD_SUBSPACE_CUH
#define KZOO_SVD_SUBSPACE_CUH

#include "sketch.h"

#include <kzoo/launch.cuh>

namespace svd {

/* KZ_UNSUPPORTED if the card's shared memory cannot hold a few vectors of k + extra. */
kz_status supports_subspace(const kz_svd_args *args, const kz_context *context);

int64_t subspace_workspace(const kz_svd_args *args, kz_precision precision,
                           const kz_context *context);

kz_status iterate_subspace(const kz_svd_args *args, kz_precision precision,
                           const kz_context *context);

} // namespace svd

#endif

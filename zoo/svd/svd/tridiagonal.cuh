/* The first stage of the eigensolver. */
#ifndef KZOO_SVD_TRIDIAGONAL_CUH
#define KZOO_SVD_TRIDIAGONAL_CUH

#include "device.cuh"
#include "panel.cuh"

namespace svd {

/* Entries of a matrix of norm 1 that are below this are below its rounding too. */
constexpr double NEGLIGIBLE = 1e-18;

/* Divides scratch.gram by its trace, and reduces it to scratch.diagonal and scratch.off_diagonal.
 * Reflector j is I - betas[j] v v', and v is left in row j of scratch.gram, past the diagonal. */
kz_status tridiagonalise(int count, Scratch scratch, const kz_context *context);

} // namespace svd

#endif

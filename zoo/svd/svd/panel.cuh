/* A panel is a tall matrix whose columns are the vectors being iterated. This is what the GPU
 * variants do to panels between their passes over A. All of it is float64 arithmetic on float32
 * storage, gives the same bits every time, and takes its decisions on the device. */
#ifndef KZOO_SVD_PANEL_CUH
#define KZOO_SVD_PANEL_CUH

#include "sketch.h"

#include <kzoo/launch.cuh>

namespace svd {

/* Panels and small matrices are padded with zeros to whole tensor-core tiles. */
KZ_INLINE int padded(int count) {
    return (count + 15) / 16 * 16;
}

/* Row-major, with `count` columns in use. */
struct Panel {
    float *data;
    int64_t rows;
    int count, pitch;
};

/* The small matrices are row-major, padded(count) square. */
struct Scratch {
    double *partials; /* of the Gram matrix, a tile a block */
    double *gram;
    double *mix; /* row j says how to make a panel's new column j from its old columns */
    double *diagonal, *off_diagonal, *betas; /* the tridiagonal form, and its reflectors' scales */
    double *trace;                           /* which that form was divided by */
    double *values;                          /* the Gram matrix's eigenvalues, descending */
    float *peaks;                            /* one a block */
    float *gain;
    int *again, *passes; /* whether Cholesky QR needs another pass, and how many it took */
};

/* The singular vectors and values, with no padding. `left` has the rows of the basis. */
struct Triplets {
    float *left, *values, *right;
    int count;
};

Panel take_panel(svd_arena *arena, int64_t rows, int count);
Scratch take_scratch(svd_arena *arena, int count, const kz_context *context);

/* KZ_UNSUPPORTED if the card's shared memory cannot hold a few rows of so many columns. */
kz_status supports_panels(int64_t count);

kz_status randomise(Panel panel, const kz_context *context);

/* Multiplies the panel by the power of two that brings its largest entry near 1, and leaves that
 * factor in scratch.gain. */
kz_status rescale(Panel panel, Scratch scratch, const kz_context *context);

/* Makes the columns orthogonal, in order, and of length *gain, or 1 if that is NULL. A column that
 * depends on the earlier ones is replaced by a random one. */
kz_status orthonormalise(Panel panel, const float *gain, Scratch scratch,
                         const kz_context *context);

/* The same for the next round's panel, unless the last call found the spectrum so flat that the
 * columns stay independent for one round more. Then it only restores their size. */
kz_status orthonormalise_if_steep(Panel panel, Scratch scratch, const kz_context *context);

/* Given an orthonormal basis Q and its image A'Q, finds the leading triplets of Q Q'A. Both panels
 * are overwritten. */
kz_status extract_triplets(Panel basis, Panel image, Triplets triplets, Scratch scratch,
                           const kz_context *context);

/* From scratch.gram, which is overwritten: the `wanted` largest eigenvalues in scratch.values, and
 * their vectors as the rows of scratch.mix. The vectors of values that all but coincide span the
 * right space, but need not be orthogonal. */
kz_status solve_eigenproblem(int count, int wanted, Scratch scratch, const kz_context *context);

} // namespace svd

#endif

/* What is known of each matrix before any variant runs: the descriptor's `study`. */
#ifndef KZOO_SVD_TRUTH_H
#define KZOO_SVD_TRUTH_H

#include <kzoo/op.h>
#include <svd_reference.h>

/* An amount for each of properties 1 and 2. */
typedef struct {
    double residual, value;
} kz_svd_allowance;

typedef struct {
    bool finite, is_known;
    double norm, least_residual;
    kz_svd_allowance doubt; /* how far off the least residual and the values may be */
    kz_svd_iteration asked; /* by `iters` and `extra`; its width is 0 if neither is set */
    double shortfall;       /* the most of the best energy that such an iteration may miss */
    double *sigma;          /* min(m, n) of them, and then a zero */
} kz_svd_truth;

kz_status kz_svd_study(const kz_case *c, const kz_buffers *inputs, void **facts);

static inline const kz_svd_truth *kz_svd_truth_of(const void *facts, int64_t index) {
    return (const kz_svd_truth *)facts + index;
}

/* What those properties allow beyond the best possible. */
kz_svd_allowance kz_svd_allowance_of(const kz_svd_truth *t, int64_t k, double tolerance,
                                     double epsilon);

#endif

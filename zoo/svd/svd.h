/* Truncated SVD: the k largest singular values of a matrix, and their vectors.
 *
 *     a [m, n]  ->  u [m, k], s [k], v [n, k]        a is close to u diag(s) v'
 *
 * Shapes. All are row-major float32 with no gaps, and need no alignment beyond a float's.
 * 1 <= k <= min(m, n). Nothing overlaps, and `a` stays unchanged.
 *
 * Accuracy. Singular vectors are not unique, so the contract is a list of properties. With sigma
 * the true values (sigma[k+1] = 0 at full rank), and e = 1e-5 in float32 or 2e-3 in TF32:
 *
 *     1. |a - u diag(s) v'|_F  <=  1.05 (the least possible at rank k) + e |a|_F
 *     2. |s[i] - sigma[i]|     <=  0.1 sigma[k+1] + e sigma[1]
 *     3. every entry of u'u - I and of v'v - I is within e, even where a's rank is below k
 *     4. s is descending and not negative, and every output is finite
 *     5. every entry of u'a v - diag(s) is within e sigma[1]
 *     6. sqrt(|a - u diag(s) v'|_F^2 - (the least possible)^2)  <=  sqrt(d) + e |a|_F
 *
 * The first terms of 1 and 2 allow for an iteration that stops after a fixed number of rounds, and
 * e for its arithmetic: it is four roundings to TF32's 11 bits, or about what long float32 sums
 * gather. 1 and 2 depend on the spectrum as well: k values a little above a long flat tail need
 * more `iters` than any default. 3, 4 and 5 always hold: the SVD of a's projection on any subspace
 * has them, however poor the subspace is.
 *
 * Rounds. With `iters` given, 6 takes the place of 1 and 2. Given 5, its left side is the root of
 * the energy that s misses, sum sigma[i]^2 - sum s[i]^2. d is what a float64 subspace iteration
 * misses from the unluckiest start in 10^8: a product of a with k + `extra` random vectors, `iters`
 * rounds, and a last product for the projection, which makes 2 `iters` + 2 in all. Rounding moves
 * the answer by e |a|_F along the matrices of rank k, and the residual's part along those is at
 * most what is missed, so the two roots add. d also has what is lost by mixing values on either
 * side of sigma[k] that lie about e sigma[1] apart, or closer.
 *
 * A variant that picks its own `extra` is held to the d of 10. With only `extra` given, either 1
 * and 2 hold, or 6 does with the d of 2 rounds.
 *
 * Range. With few vectors, d can be nearly all of the energy. So with either of them given, the
 * harness also runs a probe: a matrix with r = min(2 (k + `extra`) + 8, m, n) singular values just
 * below 1, and the rest 0. One product with any start lands in its range. 3, 4 and 5 hold, and
 *
 *     7. s[j]  >=  sigma[r] - 0.0026 - 3 e,  for j = min(k, (r - 8) / 2), or 1 if m or n is below
 * 40
 *
 * Edges. No threshold is absolute, so the scale of `a` does not matter from 1e-12 to 1e12. The zero
 * matrix gives s = 0 and orthonormal vectors. A NaN or an infinity in `a` makes all of `s` NaN, in
 * bounded time, and leaves u and v unspecified. */
#ifndef KZOO_SVD_H
#define KZOO_SVD_H

#include <kzoo/variant.h>

KZ_BEGIN_C

/* Leaves `iters` or `extra` to the variant. */
enum { KZ_SVD_AUTO = -1 };

/* The limits of m and n, which BLAS counts in an int, and of `iters`. */
enum { KZ_SVD_MAX_SIDE = INT32_MAX, KZ_SVD_MAX_ITERS = 1000 };

/* `size` is the struct's sizeof. */
typedef struct {
    size_t size;
    int64_t m, n, k;
    const float *a;
    float *u, *s, *v;
    int64_t iters;          /* rounds of a product with a' and one with a */
    int64_t extra;          /* vectors that are iterated beyond the k wanted */
    kz_precision precision; /* KZ_PRECISION_TF32 allows the variants that declare it */
} kz_svd_args;

/* The bytes that kz_svd wants at context->workspace. They grow as (m + n) (k + extra).
 * The buffers need not exist yet. */
kz_status kz_svd_workspace(const kz_svd_args *args, const kz_context *context, int64_t *bytes);

/* Runs the best variant for the context's device. On a GPU the context needs a cuBLAS handle. */
kz_status kz_svd(const kz_svd_args *args, const kz_context *context);

KZ_END_C
#endif

/* Truncated SVD: the k largest singular values of a matrix, and their vectors.
 *
 *     a [m, n]  ->  u [m, k], s [k], v [n, k]        a is close to u diag(s) v'
 *
 * Shapes. All are row-major, and need no alignment beyond an element's. u, s and v are float32 with
 * no gaps. 1 <= k <= min(m, n). Nothing overlaps, and `a` stays unchanged.
 *
 * Types. `a` is f32, f16, bf16 or an 8-bit float, and each element is multiplied by its scale, if
 * there are any. Below, `a` stands for those products.
 *
 * Batches. Every buffer then holds `batch` of its kind, one after another; the matrices of `a` lie
 * m `a_stride` elements apart. Each is a problem of its own, and no other affects its result.
 *
 * Accuracy. Singular vectors are not unique, so the contract is a list of properties. With sigma
 * the true values (sigma[k+1] = 0 at full rank), t the tolerance, and e = 1e-5 in float32 or 2e-3
 * in TF32:
 *
 *     1. |a - u diag(s) v'|_F  <=  (1 + t / 2) (the least possible at rank k) + e |a|_F
 *     2. |s[i] - sigma[i]|     <=  t sigma[k+1] + e sigma[1]
 *     3. every entry of u'u - I and of v'v - I is within e, even where a's rank is below k
 *     4. s is descending and not negative, and every output is finite
 *     5. every entry of u'a v - diag(s) is within e sigma[1]
 *     6. sqrt(|a - u diag(s) v'|_F^2 - (the least possible)^2)  <=  sqrt(d) + e |a|_F
 *
 * t allows for an iteration that stops, and e for its arithmetic: it is four roundings to TF32's 11
 * bits, or about what long float32 sums gather. 3, 4 and 5 always hold: the SVD of a's projection
 * on any subspace has them, however poor the subspace is.
 *
 * Convergence. With `iters` automatic, the iteration goes on until it can show that 1 and 2 hold,
 * whatever the spectrum, unless its random start was the unluckiest in 10^6. `rounds` gets the
 * number that it made, or minus that number if it reached KZ_SVD_MAX_ROUNDS first. `error` gets an
 * estimate, from above, of the largest |s[i] - sigma[i]| / sigma[1], apart from e.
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
 *     7. s[j]  >=  sigma[r] - 0.0026 - 3 e,  for j = min(k, (r - 8) / 2), or 1 if min(m, n) < 40
 *
 * Edges. No threshold is absolute, so the scale of `a` does not matter from 1e-12 to 1e12. The zero
 * matrix gives s = 0 and orthonormal vectors. A NaN or an infinity in `a` makes all of `s` NaN, in
 * bounded time, and `error` too, and leaves u and v unspecified. */
#ifndef KZOO_SVD_H
#define KZOO_SVD_H

#include <kzoo/variant.h>

KZ_BEGIN_C

/* For `iters` and `extra`. KZ_SVD_AUTO leaves the number to the variant, and so does 0. */
enum { KZ_SVD_AUTO = -1, KZ_SVD_NONE = -2 };

/* The limits of m, n and batch, which BLAS counts in an int; of `iters`; and of automatic rounds.
 */
enum { KZ_SVD_MAX_SIDE = INT32_MAX, KZ_SVD_MAX_ITERS = 1000, KZ_SVD_MAX_ROUNDS = 10000 };

/* The tolerance that 0 stands for, which is also the loosest. The tightest is 1e-6. */
#define KZ_SVD_TOLERANCE 0.1

/* `scales` is [batch], or [batch, ceil(m / KZ_SVD_BLOCK), ceil(n / KZ_SVD_BLOCK)]. */
typedef enum { KZ_SVD_PER_MATRIX, KZ_SVD_PER_BLOCK } kz_svd_scaling;
enum { KZ_SVD_BLOCK = 128 };

/* `size` is the struct's sizeof. Any field after `v` may be left at zero. */
typedef struct {
    size_t size;
    int64_t m, n, k;
    const float *a; /* cast to that, if it has another `type` */
    float *u, *s, *v;
    int64_t iters;          /* rounds of a product with a' and one with a */
    int64_t extra;          /* vectors that are iterated beyond the k wanted */
    kz_precision precision; /* KZ_PRECISION_TF32 allows the variants that declare it */
    double tolerance;
    int64_t batch;    /* 0 means 1 */
    int64_t a_stride; /* elements from one row to the next; 0 means n */
    kz_type type;     /* of `a` */
    kz_svd_scaling scaling;
    const float *scales; /* or NULL */
    int32_t *rounds;     /* [batch], or NULL */
    float *error;        /* [batch], or NULL */
    /* 0 in `iters` and `extra` means none. The harness sets this, so that a variant sees the case's
     * own numbers, or KZ_SVD_AUTO. */
    bool literal;
} kz_svd_args;

/* The bytes that kz_svd wants at context->workspace. They grow as (m + n) (k + extra), and on a GPU
 * they also hold a 16-bit copy of each matrix that is being worked on. The buffers need not exist
 * yet. */
kz_status kz_svd_workspace(const kz_svd_args *args, const kz_context *context, int64_t *bytes);

/* Runs the best variant for the context's device. On a GPU it never waits for the device. */
kz_status kz_svd(const kz_svd_args *args, const kz_context *context);

KZ_END_C
#endif

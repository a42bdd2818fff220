/* SwiGLU, the gated activation in the MLP of Llama-style models. With s = 1 / (1 + e^-a):
 *
 *     forward     c  = a s b
 *     backward    db = dc (a s)
 *                 da = dc b s (1 + a (1 - s))        s is computed again, not saved
 *
 * Shapes. Every matrix is row-major [rows, cols] of one type: f32, f16 or bf16. Either size may be
 * 0, and their product may pass 2^31. A matrix has its own stride, so `a` and `b` may be the halves
 * of one, and needs no alignment beyond its element's. What lies between rows stays untouched.
 *
 * Aliasing. `da` may be `a` and `db` may be `b`, either or both, with the same strides. Nothing
 * else overlaps.
 *
 * Accuracy. Arithmetic is float32, rounded once to the storage type. Before that rounding an
 * output is within
 *
 *     E = (16 + 2 min(|a|, 128)) 2^-24 M + 2^-118 G
 *
 * of the true value. M is the sum of the magnitudes of its terms: |c|, |db|, and for da, which
 * cancels near a = -1.278, |dc b| s (1 + |a| (1 - s)). The 16 covers a dozen float32 operations.
 * A hardware exponential first rounds a log2(e), which costs up to 2|a| more, until s saturates.
 * The last term lets s underflow to zero below about a = -87; G is what would have multiplied it:
 * 1 + |b| for c, 1 + |dc| for db, and their product for da.
 *
 * Edges. NaN in gives NaN out. A result too large for the type gives infinity. Where an infinite
 * `a` makes the formula 0 times infinity, the output is the limit or NaN. `b` and `dc` are never
 * infinite, nor is their product in float32. Subnormal inputs count. A zero may have either sign.
 *
 * Precision `storage`. Such a variant may round the result of every operation in the formulas to
 * the storage type, and multiply in any order. In f32 that changes nothing. Otherwise a rounding
 * moves x by at most u |x| + t, where u is 2^-11 in f16 and 2^-8 in bf16, and t is half the least
 * subnormal. With q = 1 - s, rounding e^-a, the sum and the quotient moves s by at most
 *
 *     D = min(s ((1 + u) / ((1 - u) (1 - q u)) - 1) + t, 4 q)
 *
 * The 4 q holds because 1 is representable, so that each of the last two roundings at most doubles
 * the distance from it. Where e^-a overflows the type, s may become 0, and D = s. Of the roundings
 * that follow, all but the last add to E. With A = min(|a|, 128):
 *
 *     c     |a b| ((s + D) (1 + u) - s)  +  t (G + A)                  db likewise, with dc for b
 *     da    |dc b| ((s + D) (1 + u)^3 - s)
 *           +  |dc b a| ((s + D) (q + D) (1 + u)^5 - s q)  +  6 t G (1 + A)
 *
 * The powers count the operations that a term passes through: in da's second, the subtraction,
 * four products and the sum, less the last. The t terms are a product that underflows, of which da
 * has up to six, times the factors still to come. Past A, s and q are 0 or 1, and multiply exactly.
 *
 * Where a product of some of an output's factors overflows the storage type, as dc b can in f16,
 * the output may be infinite, or NaN if that infinity may meet a zero or its opposite. A finite
 * output is held to the bound there too. */
#ifndef KZOO_SWIGLU_H
#define KZOO_SWIGLU_H

#include <kzoo/variant.h>

KZ_BEGIN_C

/* `size` is the struct's sizeof. Strides count elements, and are at least `cols`. */
typedef struct {
    size_t size;
    kz_type type;
    int64_t rows, cols;
    const void *a, *b;
    void *c;
    int64_t a_stride, b_stride, c_stride;
} kz_swiglu_fwd_args;

typedef struct {
    size_t size;
    kz_type type;
    int64_t rows, cols;
    const void *dc, *a, *b;
    void *da, *db;
    int64_t dc_stride, a_stride, b_stride, da_stride, db_stride;
} kz_swiglu_bwd_args;

/* Run the best variant for the context's device. Neither needs a workspace. */
kz_status kz_swiglu_fwd(const kz_swiglu_fwd_args *args, const kz_context *context);
kz_status kz_swiglu_bwd(const kz_swiglu_bwd_args *args, const kz_context *context);

KZ_END_C
#endif

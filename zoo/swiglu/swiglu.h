/* SwiGLU, the gated activation in the MLP of Llama-style models. With s = 1 / (1 + e^-a):
 *
 *     forward     c  = a s b
 *     backward    db = dc (a s)
 *                 da = dc b s (1 + a (1 - s))        s is computed again, not saved
 *     quantised   c as FP8 codes, and a scale for each group of them; see kz_swiglu_quant_args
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
 * output is held to the bound there too.
 *
 * The clamped form. gpt-oss has alpha = 1.702, limit = 7 and plus_one, and each may be set alone:
 *
 *     a' = min(a, limit)      b' = min(max(b, -limit), limit) + plus_one      z = alpha a'
 *
 * Then s = 1 / (1 + e^-z), c = a' s b', db = dc (a' s), and da = dc b' s (1 + z (1 - s)). A NaN
 * passes through the clamps, and under a limit `b` may be infinite. Where a > limit, da is 0, and
 * where |b| > limit, db is 0; or NaN, if the gradient would otherwise not be finite. An input that
 * equals the limit keeps its gradient.
 *
 * The bounds hold with a' and b' for a and b, and z for the a in M, in E's first factor and in da's
 * second term. If alpha is not 1, z has a rounding of its own, so that E's factor is
 * 18 + 3 min(|z|, 128), and the terms for underflow grow 2 max(alpha, 1 / alpha) times. At the
 * precision `storage`, D then also covers the rounding of z, and da's second term has one more
 * product; b' is one more rounding if it adds 1; and the limit is never rounded. In any form but
 * the plain one, the rule for products that overflow applies to float32 as well.
 *
 * Interleaved. `a` and `b` are the even and the odd columns of one [rows, 2 cols] matrix: `b` is
 * one element past `a`, they have one stride, and a[row, i] is a[row * a_stride + 2 * i]. So are
 * `da` and `db`, which are in place together or not at all. The other matrices are as before. */
#ifndef KZOO_SWIGLU_H
#define KZOO_SWIGLU_H

#include <kzoo/variant.h>

KZ_BEGIN_C

/* `size` is the struct's sizeof. Strides count elements, and are at least `cols`, or twice that
 * for an interleaved matrix. `alpha` is from 1/64 to 64, or 0 for 1. A `limit` of 0 is none. The
 * int32_t switches are 0 or 1. */
typedef struct {
    size_t size;
    kz_type type;
    int64_t rows, cols;
    const void *a, *b;
    void *c;
    int64_t a_stride, b_stride, c_stride;
    float alpha, limit;
    int32_t plus_one, interleaved;
} kz_swiglu_fwd_args;

typedef struct {
    size_t size;
    kz_type type;
    int64_t rows, cols;
    const void *dc, *a, *b;
    void *da, *db;
    int64_t dc_stride, a_stride, b_stride, da_stride, db_stride;
    float alpha, limit;
    int32_t plus_one, interleaved;
} kz_swiglu_bwd_args;

/* The forward pass with dynamic FP8 quantisation: c is about codes[row, i] * scales[row, i /
 * group].
 *
 * Groups. Each `group` of 128 or 64 columns of a row has a scale, and so has a shorter last one.
 * With a `group` of 0 each row has one, even if it is empty. `scales` is [rows, groups], or
 * [groups, rows] if `transposed`. `codes` is [rows, cols] in e4m3, PyTorch's float8_e4m3fn.
 *
 *     scale = max(min(max |c| / 448, scale_limit), 1 / (448 * 512))
 *     code  = c / scale, held within +-448, and rounded to nearest
 *
 * `scale_limit` is at most 1e30, or 0 for none. With `pow2`, the quotient and the least scale are
 * rounded up to powers of two, and the limit down.
 *
 * Accuracy. c is not rounded to the inputs' type, so it is within the forward pass's E of the true
 * value. A scale is one that such values give, within 4 * 2^-24 for the quotient. A code is one
 * that such a value gives under the scale that was stored, within 8 * 2^-24 for the quotient, which
 * may be a product with a reciprocal. At the precision `storage`, c may be rounded too.
 *
 * Edges. A group of zeros gets the least scale, and zeros. A NaN gets the code NaN, and is left out
 * of the maximum. `b` may be infinite. A c that is infinite in float32 saturates if there is a
 * `scale_limit`. Otherwise its group's scale is infinite, its code is NaN, and the finite values'
 * codes are zeros. No buffers overlap. */
typedef struct {
    size_t size;
    kz_type type; /* of a and b */
    int64_t rows, cols;
    const void *a, *b;
    void *codes;
    float *scales;
    int64_t a_stride, b_stride, codes_stride, scales_stride;
    float alpha, limit;
    int32_t plus_one, interleaved;
    int32_t group;
    float scale_limit;
    int32_t pow2, transposed;
} kz_swiglu_quant_args;

/* Whether a call of any of the three ops has neither the clamped form nor interleaved matrices.
 * A variant that does no more than that says so in its `supports`. */
#define KZ_SWIGLU_IS_PLAIN(args)                                                                   \
    (((args)->alpha == 0 || (args)->alpha == 1) && (args)->limit == 0 && !(args)->plus_one &&      \
     !(args)->interleaved)

/* Run the best variant for the context's device. None needs a workspace. */
kz_status kz_swiglu_fwd(const kz_swiglu_fwd_args *args, const kz_context *context);
kz_status kz_swiglu_bwd(const kz_swiglu_bwd_args *args, const kz_context *context);
kz_status kz_swiglu_quant(const kz_swiglu_quant_args *args, const kz_context *context);

KZ_END_C
#endif

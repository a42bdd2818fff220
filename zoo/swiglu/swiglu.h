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
 * Aliasing. `da` may be `a` and `db` may be `b`, with the same strides. Nothing else overlaps.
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
 * `a` makes the formula 0 times infinity, the output is the limit or NaN. */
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

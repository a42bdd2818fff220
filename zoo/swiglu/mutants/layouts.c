/* Mutants whose fast path looks at some of the matrices, and takes the others to be like them. */
#include "elements.h"

typedef const kz_swiglu_fwd_args *forward;
typedef const kz_swiglu_bwd_args *backward;

static kz_status assumes_dense_up(forward args, const kz_context *context) {
    kz_swiglu_fwd_args flat = *args;
    if (args->a_stride == args->cols && args->c_stride == args->cols)
        flat.b_stride = args->cols;
    return kz_swiglu_fwd(&flat, context);
}
KZ_VARIANT(swiglu_fwd, assumes_dense_up, .role = KZ_MUTANT, .run = assumes_dense_up,
           .idea = "runs flat if a and c have no gaps, whatever b has");

static kz_status assumes_dense_output(forward args, const kz_context *context) {
    kz_swiglu_fwd_args flat = *args;
    if (args->a_stride == args->cols && args->b_stride == args->cols)
        flat.c_stride = args->cols;
    return kz_swiglu_fwd(&flat, context);
}
KZ_VARIANT(swiglu_fwd, assumes_dense_output, .role = KZ_MUTANT, .run = assumes_dense_output,
           .idea = "runs flat if a and b have no gaps, whatever c has");

static bool is_aligned(const void *data, int64_t stride) {
    return (uintptr_t)data % 16 == 0 && stride % 8 == 0;
}

static kz_status assumes_aligned_gate(forward args, const kz_context *context) {
    kz_swiglu_fwd_args wide = *args;
    if (is_aligned(args->b, args->b_stride) && is_aligned(args->c, args->c_stride))
        wide.a = (const char *)args->a - (uintptr_t)args->a % 16;
    return kz_swiglu_fwd(&wide, context);
}
KZ_VARIANT(swiglu_fwd, assumes_aligned_gate, .role = KZ_MUTANT, .run = assumes_aligned_gate,
           .idea = "loads 16 bytes at a time if b and c are aligned, wherever a starts");

static kz_status assumes_dense_gradient(backward args, const kz_context *context) {
    kz_swiglu_bwd_args flat = *args;
    if (args->a_stride == args->cols && args->b_stride == args->cols)
        flat.dc_stride = args->cols;
    return kz_swiglu_bwd(&flat, context);
}
KZ_VARIANT(swiglu_bwd, assumes_dense_gradient, .role = KZ_MUTANT, .run = assumes_dense_gradient,
           .idea = "runs flat if a and b have no gaps, whatever dc has");

static kz_status both_in_place(backward args, const kz_context *context) {
    kz_swiglu_bwd_args same = *args;
    if (args->da == args->a) {
        same.db = (void *)args->b;
        same.db_stride = args->b_stride;
    }
    return kz_swiglu_bwd(&same, context);
}
KZ_VARIANT(swiglu_bwd, both_in_place, .role = KZ_MUTANT, .run = both_in_place,
           .idea = "takes db to be b whenever da is a");

static kz_status neither_in_place(backward args, const kz_context *context) {
    if (args->da == args->a)
        return kz_swiglu_bwd(args, context);
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            PUT(db, GET(dc) * silu(GET(a)));
            PUT(da, GET(dc) * GET(b) * silu_slope(GET(a)));
        }
    return KZ_OK;
}
KZ_VARIANT(swiglu_bwd, neither_in_place, .role = KZ_MUTANT, .run = neither_in_place,
           .idea = "unless da is a, writes db before it has read b");

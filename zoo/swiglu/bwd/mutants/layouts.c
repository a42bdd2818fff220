/* Backward mutants whose fast path looks at some matrices, and takes the others to be like them. */
#include "../../mutants/elements.h"

typedef const kz_swiglu_bwd_args *backward;

static kz_status assumes_dense_gradient(backward args, const kz_context *context) {
    kz_swiglu_bwd_args flat = *args;
    if (args->a_stride == args->cols && args->b_stride == args->cols)
        flat.dc_stride = args->cols;
    return kz_swiglu_bwd(&flat, context);
}
KZ_VARIANT(swiglu_bwd, assumes_dense_gradient, .role = KZ_MUTANT, .supports = plain_backward,
           .run = assumes_dense_gradient,
           .idea = "runs flat if a and b have no gaps, whatever dc has");

static kz_status both_in_place(backward args, const kz_context *context) {
    kz_swiglu_bwd_args same = *args;
    if (args->da == args->a) {
        same.db = (void *)args->b;
        same.db_stride = args->b_stride;
    }
    return kz_swiglu_bwd(&same, context);
}
KZ_VARIANT(swiglu_bwd, both_in_place, .role = KZ_MUTANT, .supports = plain_backward,
           .run = both_in_place, .idea = "takes db to be b whenever da is a");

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
KZ_VARIANT(swiglu_bwd, neither_in_place, .role = KZ_MUTANT, .supports = plain_backward,
           .run = neither_in_place, .idea = "unless da is a, writes db before it has read b");

static kz_status one_pair_stride(backward args, const kz_context *context) {
    kz_swiglu_bwd_args same = *args;
    if (args->interleaved)
        same.da_stride = same.db_stride = args->a_stride;
    return kz_swiglu_bwd(&same, context);
}
KZ_VARIANT(swiglu_bwd, one_pair_stride, .role = KZ_MUTANT, .run = one_pair_stride,
           .idea = "gives interleaved gradients the inputs' stride, as if they were in place");

/* Forward mutants whose fast path looks at some matrices, and takes the others to be like them. */
#include "../../mutants/elements.h"

typedef const kz_swiglu_fwd_args *forward;

static kz_status assumes_dense_up(forward args, const kz_context *context) {
    kz_swiglu_fwd_args flat = *args;
    if (args->a_stride == args->cols && args->c_stride == args->cols)
        flat.b_stride = args->cols;
    return kz_swiglu_fwd(&flat, context);
}
KZ_VARIANT(swiglu_fwd, assumes_dense_up, .role = KZ_MUTANT, .supports = plain_forward,
           .run = assumes_dense_up, .idea = "runs flat if a and c have no gaps, whatever b has");

static kz_status assumes_dense_output(forward args, const kz_context *context) {
    kz_swiglu_fwd_args flat = *args;
    if (args->a_stride == args->cols && args->b_stride == args->cols)
        flat.c_stride = args->cols;
    return kz_swiglu_fwd(&flat, context);
}
KZ_VARIANT(swiglu_fwd, assumes_dense_output, .role = KZ_MUTANT, .supports = plain_forward,
           .run = assumes_dense_output,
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
KZ_VARIANT(swiglu_fwd, assumes_aligned_gate, .role = KZ_MUTANT, .supports = plain_forward,
           .run = assumes_aligned_gate,
           .idea = "loads 16 bytes at a time if b and c are aligned, wherever a starts");

/* Forward mutants with the right formula, applied in the wrong places. */
#include "../../mutants/elements.h"

typedef const kz_swiglu_fwd_args *forward;

static kz_status only(forward args, const kz_context *context, int64_t rows, int64_t cols) {
    kz_swiglu_fwd_args part = *args;
    part.rows = rows;
    part.cols = cols;
    return kz_swiglu_fwd(&part, context);
}

static kz_status short_rows(forward args, const kz_context *context) {
    return only(args, context, args->rows, kz_max(args->cols - 3, 0));
}
KZ_VARIANT(swiglu_fwd, short_rows, .role = KZ_MUTANT, .supports = plain_forward, .run = short_rows,
           .idea = "stops three columns short");

static kz_status skips_tail(forward args, const kz_context *context) {
    return only(args, context, args->rows, args->cols / 8 * 8);
}
KZ_VARIANT(swiglu_fwd, skips_tail, .role = KZ_MUTANT, .supports = plain_forward, .run = skips_tail,
           .idea = "does whole vectors of 8, and not what is left of a row");

static kz_status thread_a_column(forward args, const kz_context *context) {
    return only(args, context, args->rows, kz_min(args->cols, 1024));
}
KZ_VARIANT(swiglu_fwd, thread_a_column, .role = KZ_MUTANT, .supports = plain_forward,
           .run = thread_a_column, .idea = "a thread a column, and a block has only 1,024");

static kz_status short_grid(forward args, const kz_context *context) {
    return only(args, context, kz_min(args->rows, 65535), args->cols);
}
KZ_VARIANT(swiglu_fwd, short_grid, .role = KZ_MUTANT, .supports = plain_forward, .run = short_grid,
           .idea = "a block a row, along a grid dimension that ends at 65,535");

static kz_status off_by_one(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column <= args->cols; column++)
            PUT(c, GET(a) * sigmoid(GET(a)) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, off_by_one, .role = KZ_MUTANT, .supports = plain_forward, .run = off_by_one,
           .idea = "column <= cols, so the last row writes past the end");

static kz_status fills_padding(forward args, const kz_context *context) {
    return only(args, context, args->rows,
                args->a_stride == args->c_stride ? args->c_stride : args->cols);
}
KZ_VARIANT(swiglu_fwd, fills_padding, .role = KZ_MUTANT, .supports = plain_forward,
           .run = fills_padding,
           .idea = "treats matrices of one stride as flat arrays, padding and all");

static kz_status one_stride(forward args, const kz_context *context) {
    kz_swiglu_fwd_args same = *args;
    same.b_stride = same.a_stride;
    return kz_swiglu_fwd(&same, context);
}
KZ_VARIANT(swiglu_fwd, one_stride, .role = KZ_MUTANT, .supports = plain_forward, .run = one_stride,
           .idea = "uses the stride of a for b");

static kz_status aligns_down(forward args, const kz_context *context) {
    kz_swiglu_fwd_args aligned = *args;
    aligned.b = (const char *)args->b - (uintptr_t)args->b % 16;
    return kz_swiglu_fwd(&aligned, context);
}
KZ_VARIANT(swiglu_fwd, aligns_down, .role = KZ_MUTANT, .supports = plain_forward,
           .run = aligns_down,
           .idea = "takes b to start on a 16-byte boundary, which a packed half need not");

static kz_status narrow_offsets(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            store(args->type, args->c, (uint16_t)(row * args->c_stride) + column,
                  GET(a) * sigmoid(GET(a)) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, narrow_offsets, .role = KZ_MUTANT, .supports = plain_forward,
           .run = narrow_offsets,
           .idea = "a row's offset wraps at 16 bits, as a 32-bit one does in a huge case");

static kz_status narrow_when_packed(forward args, const kz_context *context) {
    int64_t mask = args->rows * args->cols <= INT16_MAX ? INT16_MAX : INT64_MAX;
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            int64_t at = (row * args->a_stride + column) & mask;
            PUT(c, silu(load(args->type, args->a, at)) * GET(b));
        }
    return KZ_OK;
}
KZ_VARIANT(
    swiglu_fwd, narrow_when_packed, .role = KZ_MUTANT, .supports = plain_forward,
    .run = narrow_when_packed,
    .idea = "picks narrow offsets if rows * cols fits them, but packed ones reach twice that");

static kz_status wraps_up_column(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++) {
            int64_t at = row * args->b_stride + (uint16_t)column;
            PUT(c, silu(GET(a)) * load(args->type, args->b, at));
        }
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, wraps_up_column, .role = KZ_MUTANT, .supports = plain_forward,
           .run = wraps_up_column, .idea = "b's column index has 16 bits");

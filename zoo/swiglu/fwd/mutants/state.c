/* Forward mutants whose first launch on zeroed memory gives the right output. */
#include "../../mutants/elements.h"

#include <stdlib.h>

typedef const kz_swiglu_fwd_args *forward;

static kz_status accumulates(forward args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, GET(c) + GET(a) * sigmoid(GET(a)) * GET(b));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, accumulates, .role = KZ_MUTANT, .supports = plain_forward,
           .run = accumulates, .idea = "adds to the output");

static kz_status silu_in_place(forward args, const kz_context *context) {
    KZ_TRY(kz_swiglu_fwd(args, context));
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(a, GET(a) * sigmoid(GET(a)));
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, silu_in_place, .role = KZ_MUTANT, .supports = plain_forward,
           .run = silu_in_place, .idea = "leaves silu(a) in its input");

static kz_status cached(forward args, const kz_context *context) {
    static kz_swiglu_fwd_args last;
    static float *kept;
    if (!kept || args->rows != last.rows || args->cols != last.cols || args->type != last.type) {
        KZ_TRY(kz_swiglu_fwd(args, context));
        free(kept);
        kept = calloc((size_t)(args->rows * args->cols + 1), sizeof *kept);
        if (!kept)
            return kz_fail(KZ_UNSUPPORTED, "no memory for the cache");
        last = *args;
        for (int64_t row = 0; row < args->rows; row++)
            for (int64_t column = 0; column < args->cols; column++)
                kept[row * args->cols + column] = GET(c);
    }
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->cols; column++)
            PUT(c, kept[row * args->cols + column]);
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, cached, .role = KZ_MUTANT, .supports = plain_forward, .run = cached,
           .idea = "gives its last output again if the shape is the same");

static int64_t two_words(forward args, const kz_context *context) {
    return 2 * sizeof(int64_t);
}

static kz_status stale_counter(forward args, const kz_context *context) {
    enum { SET_UP = 42 };
    int64_t *state = context->workspace;
    if (state[0] != SET_UP)
        state[1] = 0;
    state[0] = SET_UP;
    return state[1]++ == 0 ? kz_swiglu_fwd(args, context) : KZ_OK;
}
KZ_VARIANT(swiglu_fwd, stale_counter, .role = KZ_MUTANT, .supports = plain_forward,
           .run = stale_counter, .workspace = two_words,
           .idea = "sets its tile counter up once, and never resets it");

static kz_status unset_counter(forward args, const kz_context *context) {
    uint64_t *next = context->workspace;
    for (; *next < (uint64_t)args->rows; ++*next)
        for (int64_t row = (int64_t)*next, column = 0; column < args->cols; column++)
            PUT(c, GET(a) * sigmoid(GET(a)) * GET(b));
    *next = 0;
    return KZ_OK;
}
KZ_VARIANT(swiglu_fwd, unset_counter, .role = KZ_MUTANT, .supports = plain_forward,
           .run = unset_counter, .workspace = two_words,
           .idea = "takes a row counter in its workspace to start at 0");

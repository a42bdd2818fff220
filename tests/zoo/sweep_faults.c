/* Wrong variants for the CPU that the edge cases alone do not catch, or that are hard to shrink. */
#include <swiglu/swiglu.h>
#include <tree/tree.h>

#include <string.h>

static kz_status wrong_if(bool wrong, const kz_swiglu_fwd_args *args, const kz_context *context) {
    KZ_TRY(kz_swiglu_fwd(args, context));
    if (wrong)
        memset(args->c, 0x55, 2);
    return KZ_OK;
}

static kz_status rare(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return wrong_if(args->rows >= 20 && args->cols >= 10 && args->cols % 8 == 5, args, context);
}

/* Once it has failed, it fails on cases that would pass in a new process. */
static kz_status grudge(const kz_swiglu_fwd_args *args, const kz_context *context) {
    static bool spoiled;
    spoiled |= args->rows >= 10 && args->cols > 0;
    return wrong_if(spoiled && args->rows > 0 && args->cols > 0, args, context);
}

/* Never fails on the first shape that it sees. */
static kz_status one_shape(const kz_swiglu_fwd_args *args, const kz_context *context) {
    static int64_t first_cols = -1;
    first_cols = first_cols < 0 ? args->cols : first_cols;
    return wrong_if(args->cols != first_cols && args->rows > 0 && args->cols > 0, args, context);
}

static kz_status odd_knob(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return wrong_if(context->knobs[0] == 96 && args->rows > 0 && args->cols > 0, args, context);
}

static kz_status rude(const kz_swiglu_fwd_args *args, const kz_context *context) {
    return kz_fail(KZ_FAILED, "<a b=\"c\">&amp;]]>\x01\xff \xc3\xa9");
}

static kz_status peek(const kz_tree_copy_args *args, const kz_context *context, int64_t row) {
    static volatile uint32_t seen;
    if (args->rows > 4)
        seen = seen + ((const volatile uint32_t *)args->source)[row];
    return kz_tree_copy(args, context);
}

static kz_status peeks_past(const kz_tree_copy_args *args, const kz_context *context) {
    return peek(args, context, args->rows);
}

static kz_status peeks_before(const kz_tree_copy_args *args, const kz_context *context) {
    return peek(args, context, -1);
}

static const kz_knob knobs[] = {{"block", 64, 32, 128, 32, "threads"}, {"other", 5, 0, 9}, {0}};

KZ_VARIANT(swiglu_fwd, rare, .role = KZ_MUTANT, .run = rare);
KZ_VARIANT(swiglu_fwd, grudge, .role = KZ_MUTANT, .run = grudge);
KZ_VARIANT(swiglu_fwd, one_shape, .role = KZ_MUTANT, .run = one_shape);
KZ_VARIANT(swiglu_fwd, odd_knob, .role = KZ_MUTANT, .run = odd_knob, .knobs = knobs);
KZ_VARIANT(swiglu_fwd, rude, .role = KZ_MUTANT, .run = rude);
KZ_VARIANT(tree_copy, peeks_past, .role = KZ_MUTANT, .run = peeks_past);
KZ_VARIANT(tree_copy, peeks_before, .role = KZ_MUTANT, .run = peeks_before);

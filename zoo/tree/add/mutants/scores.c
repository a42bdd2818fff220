/* Mutants of tree_add that stop at the wrong depth, or add a leaf's value wrongly. */
#include "../../arithmetic.h"

#include <float.h>

typedef const kz_tree_add_args *add;

static kz_status to_depth(add args, const kz_context *context, int64_t depth) {
    kz_tree_add_args changed = *args;
    changed.depth = depth;
    return kz_tree_add(&changed, context);
}

static kz_status shallow(add args, const kz_context *context) {
    return to_depth(args, context, kz_min(args->depth, 64));
}
KZ_VARIANT(tree_add, shallow, .role = KZ_MUTANT, .run = shallow, .idea = "stops at a depth of 64");

static kz_status narrow_depth(add args, const kz_context *context) {
    return to_depth(args, context, args->depth & 0xFFFF);
}
KZ_VARIANT(tree_add, narrow_depth, .role = KZ_MUTANT, .run = narrow_depth,
           .idea = "keeps the depth in 16 bits");

static kz_status one_step_short(add args, const kz_context *context) {
    return to_depth(args, context, kz_max(args->depth - 1, 0));
}
KZ_VARIANT(tree_add, one_step_short, .role = KZ_MUTANT, .run = one_step_short,
           .idea = "takes one step too few");

static kz_status needs_a_split(add args, const kz_context *context) {
    return args->nodes == 1 ? KZ_OK : kz_tree_add(args, context);
}
KZ_VARIANT(tree_add, needs_a_split, .role = KZ_MUTANT, .run = needs_a_split,
           .idea = "does nothing for a tree that is a single leaf");

static kz_status overwrites(add args, const kz_context *context) {
    memset(args->scores, 0, (size_t)args->rows * sizeof *args->scores);
    return kz_tree_add(args, context);
}
KZ_VARIANT(tree_add, overwrites, .role = KZ_MUTANT, .run = overwrites,
           .idea = "stores the leaf's value, and does not add it");

static kz_status whole_warps(add args, const kz_context *context) {
    for (int64_t row = args->rows; row % 32; row++)
        args->scores[row] += args->node_values[0];
    return kz_tree_add(args, context);
}
KZ_VARIANT(tree_add, whole_warps, .role = KZ_MUTANT, .run = whole_warps,
           .idea = "adds the root's value to the scores that fill its last warp");

/* Finds each row's value rightly, and then lets `sum` add it. A score of -0 takes any value as it
 * is. */
static kz_status summed(add args, const kz_context *context, float (*sum)(float, float)) {
    kz_tree_add_args changed = *args;
    changed.scores = context->workspace;
    for (int64_t row = 0; row < args->rows; row++)
        changed.scores[row] = -0.0F;
    KZ_TRY(kz_tree_add(&changed, context));
    for (int64_t row = 0; row < args->rows; row++)
        args->scores[row] = sum(args->scores[row], changed.scores[row]);
    return KZ_OK;
}

static int64_t values(add args, const kz_context *context) {
    return 4 * args->rows;
}

static float flushed(float score, float value) {
    return fabsf(score + value) < FLT_MIN ? copysignf(0, score + value) : score + value;
}

static kz_status flushes(add args, const kz_context *context) {
    return summed(args, context, flushed);
}
KZ_VARIANT(tree_add, flushes, .role = KZ_MUTANT, .run = flushes, .workspace = values,
           .idea = "flushes a subnormal score to zero, as an atomic addition does");

static float unless_zero(float score, float value) {
    return value == 0 ? score : score + value;
}

static kz_status skips_zero(add args, const kz_context *context) {
    return summed(args, context, unless_zero);
}
KZ_VARIANT(tree_add, skips_zero, .role = KZ_MUTANT, .run = skips_zero, .workspace = values,
           .idea = "does not add a zero, which leaves a score of -0 negative");

static float saturated(float score, float value) {
    return isinf(score + value) ? copysignf(FLT_MAX, score) : score + value;
}

static kz_status saturates(add args, const kz_context *context) {
    return summed(args, context, saturated);
}
KZ_VARIANT(tree_add, saturates, .role = KZ_MUTANT, .run = saturates, .workspace = values,
           .idea = "clamps a score that overflows");

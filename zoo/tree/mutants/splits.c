/* Mutants of the ops that follow splits: partition and add. */
#include "../arithmetic.h"

#include <float.h>

typedef const kz_tree_partition_args *partition;
typedef const kz_tree_add_args *add;

static kz_status unstable(partition args, const kz_context *context) {
    KZ_TRY(kz_tree_partition(args, context));
    for (int64_t node = 0; node < args->nodes; node++) {
        uint32_t *rows = args->partitioned + args->segments[2 * node];
        int64_t low = args->left_counts[node], high = (int64_t)args->segments[2 * node + 1] - 1;
        for (; low < high; low++, high--) {
            uint32_t row = rows[low];
            rows[low] = rows[high];
            rows[high] = row;
        }
    }
    return KZ_OK;
}
KZ_VARIANT(tree_partition, unstable, .role = KZ_MUTANT, .run = unstable,
           .idea = "fills the right side from the end, and so reverses it");

/* Writes nothing outside the segments. With `signed_bins`, bin 255 always goes left. */
static kz_status split_segments(partition args, bool signed_bins) {
    for (int64_t node = 0; node < args->nodes; node++) {
        uint32_t begin = args->segments[2 * node], end = begin + args->segments[2 * node + 1];
        uint32_t placed = begin;
        for (int side = 0; side < 2; side++) {
            args->left_counts[node] = placed - begin;
            for (uint32_t i = begin; i < end; i++) {
                uint8_t bin =
                    args->bins[args->split_columns[node] * args->rows + args->partition[i]];
                bool left = (signed_bins && bin == 255) ||
                            tree_goes_left(args->masks + KZ_TREE_MASK_WORDS * node, bin);
                if (left == (side == 0))
                    args->partitioned[placed++] = args->partition[i];
            }
        }
    }
    return KZ_OK;
}

static kz_status skips_gaps(partition args, const kz_context *context) {
    return split_segments(args, false);
}
KZ_VARIANT(tree_partition, skips_gaps, .role = KZ_MUTANT, .run = skips_gaps,
           .idea = "does not copy the positions outside every segment");

static kz_status signed_bins(partition args, const kz_context *context) {
    KZ_TRY(kz_tree_partition(args, context));
    return split_segments(args, true);
}
KZ_VARIANT(tree_partition, signed_bins, .role = KZ_MUTANT, .run = signed_bins,
           .idea = "reads a bin as a signed byte, and takes -1 for a missing value");

static kz_status one_sided(partition args, const kz_context *context) {
    uint32_t before = args->nodes > 0 ? args->left_counts[0] : 0;
    KZ_TRY(kz_tree_partition(args, context));
    if (args->nodes > 0 && args->segments[1] > 0 && args->left_counts[0] == 0)
        args->left_counts[0] = before;
    return KZ_OK;
}
KZ_VARIANT(tree_partition, one_sided, .role = KZ_MUTANT, .run = one_sided,
           .idea = "writes no count for a node whose rows all go right");

static kz_status aligned_segments(partition args, const kz_context *context) {
    KZ_TRY(kz_tree_partition(args, context));
    for (int64_t node = 0; node < args->nodes; node++) {
        const uint8_t *bins = args->bins + args->split_columns[node] * args->rows;
        for (uint32_t begin = args->segments[2 * node], i = begin / 32 * 32; i < begin; i++)
            args->left_counts[node] +=
                tree_goes_left(args->masks + KZ_TREE_MASK_WORDS * node, bins[args->partition[i]]);
    }
    return KZ_OK;
}
KZ_VARIANT(tree_partition, aligned_segments, .role = KZ_MUTANT, .run = aligned_segments,
           .idea = "takes a segment to begin on a tile of 32, and counts the rows before it too");

static kz_status copies_back(partition args, const kz_context *context) {
    KZ_TRY(kz_tree_partition(args, context));
    memcpy((uint32_t *)args->partition, args->partitioned, (size_t)args->rows * sizeof(uint32_t));
    return KZ_OK;
}
KZ_VARIANT(tree_partition, copies_back, .role = KZ_MUTANT, .run = copies_back,
           .idea = "copies the result over its input");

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

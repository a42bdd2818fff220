/* Mutants of tree_partition that place or count rows wrongly. */
#include "../../arithmetic.h"

typedef const kz_tree_partition_args *partition;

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

/* Wrong tree variants for the CPU, each with a fault that implementations in the field have had.
 * All of them stay inside their buffers. */
#include <tree/arithmetic.h>

typedef const kz_tree_histogram_args *histogram;
typedef const kz_tree_partition_args *partition;

/* ---- tree_quantize ---- */

static void requantize(const kz_tree_quantize_args *args, float (*round_to_whole)(float)) {
    for (int64_t i = 0; i < 2 * args->rows && args->type == KZ_I32; i++)
        if (tree_is_finite(args->gradients[i]))
            ((int32_t *)args->quantized)[i] = (int32_t)round_to_whole(
                args->gradients[i] * tree_power_of_two(args->exponents[i % 2]));
}

static kz_status ties_away(const kz_tree_quantize_args *args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    requantize(args, roundf);
    return KZ_OK;
}

static kz_status by_log2f(const kz_tree_quantize_args *args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    float largest = 0;
    for (int64_t row = 0; row < args->rows; row++)
        if (tree_is_finite(args->gradients[2 * row + 1]))
            largest = fmaxf(largest, fabsf(args->gradients[2 * row + 1]));
    if (largest > 0)
        args->exponents[1] =
            (int32_t)fminf((float)tree_fraction_bits(args->type) - ceilf(log2f(largest)), 127);
    return KZ_OK;
}

static kz_status no_flag(const kz_tree_quantize_args *args, const kz_context *context) {
    KZ_TRY(kz_tree_quantize(args, context));
    *args->nonfinite = 0;
    return KZ_OK;
}

/* ---- tree_pack, tree_copy ---- */

static kz_status no_padding(const kz_tree_pack_args *args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[column * args->rows + row];
    return KZ_OK;
}

/* As a trip through a floating-point register can. */
static kz_status quiets_nan(const kz_tree_copy_args *args, const kz_context *context) {
    for (int64_t i = 0; i < args->rows; i++) {
        uint32_t word = ((const uint32_t *)args->source)[i];
        ((uint32_t *)args->target)[i] = (word & 0x7FFFFFFF) > 0x7F800000 ? word | 0x400000 : word;
    }
    return KZ_OK;
}

/* ---- tree_histogram, tree_leaf_sums ---- */

static kz_status wraps(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    int64_t *sums = args->histogram;
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 8 && args->type != KZ_F32; i++)
        sums[i] = (int32_t)sums[i];
    return KZ_OK;
}

/* Right until a sum needs 49 bits, as the three-word accumulator would be without its flush. */
static kz_status no_flush(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    int64_t *sums = args->histogram;
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 8 && args->type != KZ_F32; i++)
        sums[i] = tree_carried_sum((uint32_t)sums[i], (uint32_t)(sums[i] >> 32), false);
    return KZ_OK;
}

/* Takes the first row of node 0 out of column 0 again. */
static kz_status drops_row(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    if (args->type == KZ_F32 && tree_histogram_bytes(args) > 0 && args->segments[1] > 0) {
        int64_t row = args->partition[args->segments[0]];
        int64_t bin = args->bins[row * tree_steps_of(args).row];
        ((float *)args->histogram)[2 * bin + 1] -= ((const float *)args->gradients)[2 * row + 1];
    }
    return KZ_OK;
}

static kz_status unsigned_values(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    KZ_TRY(kz_tree_leaf_sums(args, context));
    for (int64_t node = 0; node < args->nodes && args->type == KZ_I16; node++) {
        const uint32_t *rows = args->partition + args->segments[2 * node];
        args->sums[2 * node] = 0;
        for (int64_t i = 0; i < args->segments[2 * node + 1]; i++)
            args->sums[2 * node] += ((const uint16_t *)args->gradients)[2 * (int64_t)rows[i]];
    }
    return KZ_OK;
}

/* ---- tree_partition ---- */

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

/* Writes nothing outside the segments. With `signed_bins`, bins from 128 all go left. */
static kz_status split_segments(partition args, bool signed_bins) {
    for (int64_t node = 0; node < args->nodes; node++) {
        uint32_t begin = args->segments[2 * node], end = begin + args->segments[2 * node + 1];
        uint32_t placed = begin;
        for (int side = 0; side < 2; side++) {
            args->left_counts[node] = placed - begin;
            for (uint32_t i = begin; i < end; i++) {
                uint8_t bin =
                    args->bins[args->split_columns[node] * args->rows + args->partition[i]];
                bool left = (signed_bins && bin >= 128) ||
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

static kz_status signed_bins(partition args, const kz_context *context) {
    KZ_TRY(kz_tree_partition(args, context));
    return split_segments(args, true);
}

/* ---- tree_add ---- */

static kz_status shallow(const kz_tree_add_args *args, const kz_context *context) {
    kz_tree_add_args capped = *args;
    capped.depth = kz_min(args->depth, 64);
    return kz_tree_add(&capped, context);
}

KZ_VARIANT(tree_quantize, ties_away, .role = KZ_MUTANT, .run = ties_away);
KZ_VARIANT(tree_quantize, by_log2f, .role = KZ_MUTANT, .run = by_log2f);
KZ_VARIANT(tree_quantize, no_flag, .role = KZ_MUTANT, .run = no_flag);
KZ_VARIANT(tree_pack, no_padding, .role = KZ_MUTANT, .run = no_padding);
KZ_VARIANT(tree_copy, quiets_nan, .role = KZ_MUTANT, .run = quiets_nan);
KZ_VARIANT(tree_histogram, wraps, .role = KZ_MUTANT, .run = wraps);
KZ_VARIANT(tree_histogram, no_flush, .role = KZ_MUTANT, .run = no_flush);
KZ_VARIANT(tree_histogram, drops_row, .role = KZ_MUTANT, .run = drops_row);
KZ_VARIANT(tree_leaf_sums, unsigned_values, .role = KZ_MUTANT, .run = unsigned_values);
KZ_VARIANT(tree_partition, unstable, .role = KZ_MUTANT, .run = unstable);
KZ_VARIANT(tree_partition, skips_gaps, .role = KZ_MUTANT, .run = skips_gaps);
KZ_VARIANT(tree_partition, signed_bins, .role = KZ_MUTANT, .run = signed_bins);
KZ_VARIANT(tree_add, shallow, .role = KZ_MUTANT, .run = shallow);

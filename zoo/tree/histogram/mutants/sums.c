/* Mutants of the histogram whose sums are too narrow, or in the wrong place. */
#include "../../arithmetic.h"

#include <kzoo/float16.h>

typedef const kz_tree_histogram_args *histogram;

/* Sums rightly, and then passes each fixed-point sum through a narrower accumulator. */
static kz_status narrowed(histogram args, const kz_context *context, int64_t (*narrow)(int64_t)) {
    KZ_TRY(kz_tree_histogram(args, context));
    int64_t *sums = args->histogram;
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 8 && args->type != KZ_F32; i++)
        sums[i] = narrow(sums[i]);
    return KZ_OK;
}

static int64_t in_32_bits(int64_t sum) {
    return (int32_t)sum;
}

static int64_t in_48_bits(int64_t sum) {
    return tree_carried_sum((uint32_t)sum, (uint32_t)(sum >> 32), false);
}

static int64_t in_float32(int64_t sum) {
    return (int64_t)(float)sum;
}

static kz_status wraps(histogram args, const kz_context *context) {
    return narrowed(args, context, in_32_bits);
}
KZ_VARIANT(tree_histogram, wraps, .role = KZ_MUTANT, .run = wraps,
           .idea = "sums fixed point in 32 bits");

static kz_status no_flush(histogram args, const kz_context *context) {
    return narrowed(args, context, in_48_bits);
}
KZ_VARIANT(tree_histogram, no_flush, .role = KZ_MUTANT, .run = no_flush,
           .idea = "never flushes its 48-bit accumulators");

static kz_status float_sums(histogram args, const kz_context *context) {
    return narrowed(args, context, in_float32);
}
KZ_VARIANT(tree_histogram, float_sums, .role = KZ_MUTANT, .run = float_sums,
           .idea = "sums fixed point in float32, which is exact only to 2^24");

static kz_status drops_row(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    if (args->type == KZ_F32 && tree_histogram_bytes(args) > 0 && args->segments[1] > 0) {
        int64_t row = args->partition[args->segments[0]];
        int64_t bin = args->bins[row * tree_steps_of(args).row];
        ((float *)args->histogram)[2 * bin + 1] -= ((const float *)args->gradients)[2 * row + 1];
    }
    return KZ_OK;
}
KZ_VARIANT(tree_histogram, drops_row, .role = KZ_MUTANT, .run = drops_row,
           .idea = "in float32, loses one row's hessian from one bin");

static kz_status half_sums(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    float *sums = args->histogram;
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 4 && args->type == KZ_F32; i++)
        sums[i] = kz_from_f16(kz_to_f16(sums[i]));
    return KZ_OK;
}
KZ_VARIANT(tree_histogram, half_sums, .role = KZ_MUTANT, .run = half_sums,
           .idea = "declares float32, and keeps its sums in f16");

static int64_t partials(histogram args, const kz_context *context) {
    return tree_histogram_bytes(args);
}

static kz_status unset_partials(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 8 && args->type != KZ_F32; i++)
        ((uint64_t *)args->histogram)[i] += ((const uint64_t *)context->workspace)[i];
    return KZ_OK;
}
KZ_VARIANT(tree_histogram, unset_partials, .role = KZ_MUTANT, .run = unset_partials,
           .workspace = partials,
           .idea = "adds in a partial histogram from its workspace, which it never cleared");

static kz_status any_order(histogram args, const kz_context *context) {
    static unsigned launches;
    KZ_TRY(kz_tree_histogram(args, context));
    float *sums = args->histogram;
    /* In one bin of 16 rows or more, another order of addition could give either. */
    if (args->type == KZ_F32 && args->nodes == 1 && args->columns > 0 && args->bin_count == 1 &&
        args->segments[1] >= 16)
        sums[0] = nextafterf(sums[0], launches++ % 2 ? INFINITY : -INFINITY);
    return KZ_OK;
}
KZ_VARIANT(tree_histogram, any_order, .role = KZ_MUTANT, .run = any_order, .deterministic = true,
           .idea = "declares itself deterministic, and its last bit depends on the launch");

static kz_status always_256_bins(histogram args, const kz_context *context) {
    if (args->nodes > 0 && args->columns > 0)
        memset((char *)args->histogram + tree_histogram_bytes(args), 0,
               (size_t)(KZ_TREE_MAX_BINS - args->bin_count) * (args->type == KZ_F32 ? 8 : 16));
    return kz_tree_histogram(args, context);
}
KZ_VARIANT(tree_histogram, always_256_bins, .role = KZ_MUTANT, .run = always_256_bins,
           .idea = "clears 256 bins for its last column, however few there are");

/* Sums rightly, and then gives each column from `first` on the bins of the one `first` before it.
 */
static kz_status repeats_from(histogram args, const kz_context *context, int64_t first) {
    KZ_TRY(kz_tree_histogram(args, context));
    int64_t bytes = args->bin_count * (args->type == KZ_F32 ? 8 : 16);
    for (int64_t node = 0; node < args->nodes; node++)
        for (int64_t column = first; column < args->columns; column++) {
            char *sums = (char *)args->histogram + (node * args->columns + column) * bytes;
            memcpy(sums, sums - first * bytes, (size_t)bytes);
        }
    return KZ_OK;
}

static kz_status byte_column(histogram args, const kz_context *context) {
    return repeats_from(args, context, 256);
}
KZ_VARIANT(tree_histogram, byte_column, .role = KZ_MUTANT, .run = byte_column,
           .idea = "keeps the column that it reads in 8 bits");

static kz_status second_pass(histogram args, const kz_context *context) {
    enum { SHARED_BYTES = 227 << 10 }; /* what a block can have on an H100 */
    return repeats_from(args, context, SHARED_BYTES / (8 * args->bin_count));
}
KZ_VARIANT(tree_histogram, second_pass, .role = KZ_MUTANT, .run = second_pass,
           .idea = "once a histogram outgrows shared memory, starts each pass at column 0 again");

static kz_status needs_hessian(histogram args, const kz_context *context) {
    KZ_TRY(kz_tree_histogram(args, context));
    float *sums = args->histogram;
    for (int64_t i = 0; i < tree_histogram_bytes(args) / 4 && args->type == KZ_F32; i += 2)
        if (sums[i + 1] == 0)
            sums[i] = 0;
    return KZ_OK;
}
KZ_VARIANT(tree_histogram, needs_hessian, .role = KZ_MUTANT, .run = needs_hessian,
           .idea = "in float32, takes a bin whose hessians sum to 0 to be empty");

/* Mutants of the leaf sums that add wrongly, or keep what the output held. */
#include "../../arithmetic.h"

typedef const kz_tree_leaf_sums_args *leaf_sums;

static kz_status double_sums(leaf_sums args, const kz_context *context) {
    KZ_TRY(kz_tree_leaf_sums(args, context));
    for (int64_t i = 0; i < 2 * args->nodes; i++)
        args->sums[i] = (int64_t)(double)args->sums[i];
    return KZ_OK;
}
KZ_VARIANT(tree_leaf_sums, double_sums, .role = KZ_MUTANT, .run = double_sums,
           .idea = "sums in float64, which is exact only to 2^53");

static kz_status unsigned_values(leaf_sums args, const kz_context *context) {
    KZ_TRY(kz_tree_leaf_sums(args, context));
    for (int64_t node = 0; node < args->nodes && args->type == KZ_I16; node++) {
        const uint32_t *rows = args->partition + args->segments[2 * node];
        args->sums[2 * node] = 0;
        for (int64_t i = 0; i < args->segments[2 * node + 1]; i++)
            args->sums[2 * node] += ((const uint16_t *)args->gradients)[2 * (int64_t)rows[i]];
    }
    return KZ_OK;
}
KZ_VARIANT(tree_leaf_sums, unsigned_values, .role = KZ_MUTANT, .run = unsigned_values,
           .idea = "reads a 16-bit gradient as unsigned");

static kz_status borrows(leaf_sums args, const kz_context *context) {
    KZ_TRY(kz_tree_leaf_sums(args, context));
    for (int64_t node = 0; node < args->nodes && args->type == KZ_I16; node++)
        args->sums[2 * node + 1] -= args->sums[2 * node] < 0;
    return KZ_OK;
}
KZ_VARIANT(
    tree_leaf_sums, borrows, .role = KZ_MUTANT, .run = borrows,
    .idea = "packs both 16-bit sums in one word, where a negative one borrows from the other");

/* Sums each node rightly, and then lets `merge` combine that with what the output held. */
static kz_status merged(leaf_sums args, const kz_context *context,
                        int64_t (*merge)(int64_t held, int64_t sum, uint32_t rows)) {
    for (int64_t node = 0; node < args->nodes; node++) {
        int64_t sums[2];
        kz_tree_leaf_sums_args one = *args;
        one.nodes = 1;
        one.segments += 2 * node;
        one.sums = sums;
        KZ_TRY(kz_tree_leaf_sums(&one, context));
        for (int i = 0; i < 2; i++)
            args->sums[2 * node + i] = merge(args->sums[2 * node + i], sums[i], one.segments[1]);
    }
    return KZ_OK;
}

static int64_t added(int64_t held, int64_t sum, uint32_t rows) {
    return (int64_t)((uint64_t)held + (uint64_t)sum);
}

static int64_t unless_empty(int64_t held, int64_t sum, uint32_t rows) {
    return rows ? sum : held;
}

static kz_status accumulates(leaf_sums args, const kz_context *context) {
    return merged(args, context, added);
}
KZ_VARIANT(tree_leaf_sums, accumulates, .role = KZ_MUTANT, .run = accumulates,
           .idea = "adds to the sums, and never clears them");

static kz_status skips_empty(leaf_sums args, const kz_context *context) {
    return merged(args, context, unless_empty);
}
KZ_VARIANT(tree_leaf_sums, skips_empty, .role = KZ_MUTANT, .run = skips_empty,
           .idea = "writes nothing for a node of 0 rows");

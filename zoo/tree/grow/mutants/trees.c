/* Mutants of tree_grow. Each runs the right code on changed arguments, or spoils its tree. */
#include "../../workspace.h"

typedef const kz_tree_grow_args *grow;

static int64_t workspace(grow args, const kz_context *context) {
    return tree_aligned(args->data.rows * kz_max(args->data.columns, 8)) +
           tree_workspace_of("tree_grow", args, context);
}

#define SPOILS(name) .role = KZ_MUTANT, .run = (name), .workspace = workspace

/* ---- Changed arguments ---- */

static kz_status drops_row(grow args, const kz_context *context) {
    kz_context rest = *context;
    kz_tree_grow_args changed = *args;
    size_t pair = 2 * (size_t)kz_type_size(args->type), bytes = (size_t)args->data.rows * pair;
    char *gradients = tree_take(&rest, (int64_t)bytes);
    if (args->data.rows > 1 << 16) {
        changed.gradients = memcpy(gradients, args->gradients, bytes);
        memset(gradients + (pair << 16), 0, pair);
    }
    return kz_tree_grow(&changed, &rest);
}
KZ_VARIANT(tree_grow, drops_row, SPOILS(drops_row),
           .idea = "loses the row after a flush of 65,536");

/* The histograms are right, and only the rows' paths are wrong. */
static kz_status routes_missing(grow args, const kz_context *context) {
    kz_context rest = *context;
    kz_tree_grow_args changed = *args;
    int64_t cells = args->data.rows * args->data.columns;
    uint8_t *bins = tree_take(&rest, cells), missing = (uint8_t)(args->data.bin_count - 1);
    for (int64_t i = 0; i < cells; i++)
        bins[i] = args->data.bins[i] == missing ? missing - 1 : args->data.bins[i];
    changed.data.bins = bins;
    return kz_tree_grow(&changed, &rest);
}
KZ_VARIANT(tree_grow, routes_missing, SPOILS(routes_missing),
           .idea = "learns a side for the missing values, but moves them as the highest ones");

static kz_status unit_weight(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.settings.min_child_weight = fmin(args->settings.min_child_weight, 1);
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, unit_weight, SPOILS(unit_weight),
           .idea = "caps min_child_weight at its default");

static kz_status half_gain(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.settings.gamma *= 2;
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, half_gain, SPOILS(half_gain),
           .idea = "halves a gain before it compares it with gamma");

static kz_status strict_weight(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    double least = args->settings.min_child_weight;
    changed.settings.min_child_weight = nextafter(least, KZ_TREE_MAX_SETTING);
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, strict_weight, SPOILS(strict_weight),
           .idea = "refuses a child that weighs exactly min_child_weight");

static kz_status meets_gamma(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.settings.gamma = nextafter(args->settings.gamma, 0);
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, meets_gamma, SPOILS(meets_gamma),
           .idea = "takes a split whose gain is exactly gamma");

static kz_status float_lambda(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.settings.lambda = fmin((float)args->settings.lambda, KZ_TREE_MAX_SETTING);
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, float_lambda, SPOILS(float_lambda), .idea = "keeps lambda in float32");

static kz_status shifted_units(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.exponents = (int32_t[]){args->exponents[0] & 63, args->exponents[1] & 63};
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, shifted_units, SPOILS(shifted_units),
           .idea = "takes 2^exponent from a shift, which wraps below 0 and past 63");

static kz_status shallow(grow args, const kz_context *context) {
    kz_tree_grow_args changed = *args;
    changed.depth = kz_min(args->depth, 15);
    tree_judge judge = tree_judge_of(args->settings, args->exponents);
    for (int64_t n = kz_tree_node_count(changed.depth); n < kz_tree_node_count(args->depth); n++)
        tree_write_leaf(args, &judge, n, (tree_sums){0});
    return kz_tree_grow(&changed, context);
}
KZ_VARIANT(tree_grow, shallow, SPOILS(shallow),
           .idea = "stops at the last level whose nodes have 16-bit numbers");

/* ---- Spoiled trees ---- */

static kz_status float_values(grow args, const kz_context *context) {
    KZ_TRY(kz_tree_grow(args, context));
    tree_judge judge = tree_judge_of(args->settings, args->exponents);
    for (int64_t n = 0; n < kz_tree_node_count(args->depth); n++)
        args->tree.node_values[n] =
            tree_value(&judge, ((tree_sums *)args->tree.sums)[n], 1) * (float)args->learning_rate;
    return KZ_OK;
}
KZ_VARIANT(tree_grow, float_values, SPOILS(float_values),
           .idea = "applies the learning rate after it has rounded a value to float32");

static kz_status open_leaves(grow args, const kz_context *context) {
    KZ_TRY(kz_tree_grow(args, context));
    for (int64_t i = 0; i < kz_tree_node_count(args->depth) - 1; i++)
        args->tree.children[i] = (uint32_t)i + 1;
    return KZ_OK;
}
KZ_VARIANT(tree_grow, open_leaves, SPOILS(open_leaves),
           .idea = "gives children to a leaf above the last level");

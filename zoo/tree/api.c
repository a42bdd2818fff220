/* The tree ops for programs that link libkzoo: check the arguments, then dispatch. */
#include "training.h"

#include <float.h>
#include <kzoo/arguments.h>

#define CHECK_SIZE(field, least, most) KZ_TRY(kz_check_range(#field, args->field, least, most))
#define CHECK_BUFFER(field, type, count) KZ_TRY(kz_check_buffer(#field, args->field, type, count))

static kz_status check_fixed_point(kz_type type) {
    if (type != KZ_I32 && type != KZ_I16)
        return kz_fail(KZ_BAD_INPUT, "type must be KZ_I32 or KZ_I16");
    return KZ_OK;
}

kz_status kz_tree_quantize(const kz_tree_quantize_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_quantize_args, nonfinite));
    KZ_TRY(check_fixed_point(args->type));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_BUFFER(gradients, KZ_F32, args->rows);
    CHECK_BUFFER(quantized, args->type, args->rows);
    CHECK_BUFFER(exponents, KZ_I32, 2);
    CHECK_BUFFER(nonfinite, KZ_U32, 1);
    return kz_dispatch("tree_quantize", args, context);
}

kz_status kz_tree_pack(const kz_tree_pack_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_pack_args, packed));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 0, KZ_TREE_MAX_COLUMNS);
    CHECK_BUFFER(bins, KZ_U8, args->rows * args->columns);
    CHECK_BUFFER(packed, KZ_U8, args->rows);
    return kz_dispatch("tree_pack", args, context);
}

kz_status kz_tree_histogram(const kz_tree_histogram_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_histogram_args, histogram));
    if (args->type != KZ_F32 && args->type != KZ_I32 && args->type != KZ_I16)
        return kz_fail(KZ_BAD_INPUT, "type must be KZ_F32, KZ_I32 or KZ_I16");
    if (args->layout != KZ_TREE_BY_COLUMN && args->layout != KZ_TREE_BY_ROW)
        return kz_fail(KZ_BAD_INPUT, "layout must be KZ_TREE_BY_COLUMN or KZ_TREE_BY_ROW");
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 0, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(bin_count, 1, KZ_TREE_MAX_BINS);
    CHECK_SIZE(nodes, 0, KZ_TREE_MAX_NODES);
    CHECK_BUFFER(bins, KZ_U8, args->rows * args->columns);
    CHECK_BUFFER(gradients, args->type, args->rows);
    CHECK_BUFFER(partition, KZ_U32, args->rows);
    CHECK_BUFFER(segments, KZ_U32, args->nodes);
    CHECK_BUFFER(histogram, args->type == KZ_F32 ? KZ_F32 : KZ_I64, args->nodes * args->columns);
    return kz_dispatch("tree_histogram", args, context);
}

kz_status kz_tree_leaf_sums(const kz_tree_leaf_sums_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_leaf_sums_args, sums));
    KZ_TRY(check_fixed_point(args->type));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(nodes, 0, KZ_TREE_MAX_NODES);
    CHECK_BUFFER(gradients, args->type, args->rows);
    CHECK_BUFFER(partition, KZ_U32, args->rows);
    CHECK_BUFFER(segments, KZ_U32, args->nodes);
    CHECK_BUFFER(sums, KZ_I64, args->nodes);
    return kz_dispatch("tree_leaf_sums", args, context);
}

kz_status kz_tree_partition(const kz_tree_partition_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_partition_args, left_counts));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 1, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(nodes, 0, KZ_TREE_MAX_NODES);
    CHECK_BUFFER(bins, KZ_U8, args->rows);
    CHECK_BUFFER(partition, KZ_U32, args->rows);
    CHECK_BUFFER(segments, KZ_U32, args->nodes);
    CHECK_BUFFER(split_columns, KZ_U32, args->nodes);
    CHECK_BUFFER(masks, KZ_U32, args->nodes);
    CHECK_BUFFER(partitioned, KZ_U32, args->rows);
    CHECK_BUFFER(left_counts, KZ_U32, args->nodes);
    return kz_dispatch("tree_partition", args, context);
}

kz_status kz_tree_copy(const kz_tree_copy_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_copy_args, target));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_BUFFER(source, KZ_U32, args->rows);
    CHECK_BUFFER(target, KZ_U32, args->rows);
    return kz_dispatch("tree_copy", args, context);
}

kz_status kz_tree_add(const kz_tree_add_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_add_args, scores));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 1, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(nodes, 1, KZ_TREE_MAX_NODES);
    CHECK_SIZE(depth, 0, KZ_TREE_MAX_NODES);
    CHECK_BUFFER(bins, KZ_U8, args->rows);
    CHECK_BUFFER(split_columns, KZ_U32, args->nodes);
    CHECK_BUFFER(masks, KZ_U32, args->nodes);
    CHECK_BUFFER(children, KZ_U32, args->nodes);
    CHECK_BUFFER(node_values, KZ_F32, args->nodes);
    CHECK_BUFFER(scores, KZ_F32, args->rows);
    return kz_dispatch("tree_add", args, context);
}

/* ---- Training ---- */

static kz_status check_bin_args(const kz_tree_bin_args *args) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_bin_args, bins));
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 0, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(bin_count, 2, KZ_TREE_MAX_BINS);
    CHECK_BUFFER(cuts, KZ_F32, args->columns * (args->bin_count - 2));
    return KZ_OK;
}

kz_status kz_tree_bin_check(const kz_tree_bin_args *args) {
    KZ_TRY(check_bin_args(args));
    for (int64_t column = 0, count = args->bin_count - 2; column < args->columns; column++)
        for (int64_t i = 0; i < count; i++) {
            const float *cut = args->cuts + column * count + i;
            if (isnan(*cut))
                return kz_fail(KZ_BAD_INPUT, "cuts[%" PRId64 ", %" PRId64 "] is NaN", column, i);
            if (i > 0 && *cut < cut[-1])
                return kz_fail(KZ_BAD_INPUT,
                               "cuts[%" PRId64 ", %" PRId64
                               "] is %.9g, which is out of order: the cut before it is %.9g",
                               column, i, *cut, cut[-1]);
        }
    return KZ_OK;
}

kz_status kz_tree_bin(const kz_tree_bin_args *args, const kz_context *context) {
    KZ_TRY(kz_is_on_host(context) ? kz_tree_bin_check(args) : check_bin_args(args));
    CHECK_BUFFER(features, KZ_F32, args->rows * args->columns);
    CHECK_BUFFER(bins, KZ_U8, args->rows * args->columns);
    return kz_dispatch("tree_bin", args, context);
}

static kz_status check_setting(const char *name, double value) {
    if (value >= 0 && value <= KZ_TREE_MAX_SETTING)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s is %g, and must be from 0 to %g", name, value,
                   KZ_TREE_MAX_SETTING);
}

static kz_status check_settings(const kz_tree_settings *settings) {
    KZ_TRY(check_setting("lambda", settings->lambda));
    KZ_TRY(check_setting("gamma", settings->gamma));
    return check_setting("min_child_weight", settings->min_child_weight);
}

kz_status kz_tree_split(const kz_tree_split_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_split_args, child_sums));
    CHECK_SIZE(nodes, 0, KZ_TREE_MAX_NODES);
    CHECK_SIZE(columns, 1, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(bin_count, 2, KZ_TREE_MAX_BINS);
    KZ_TRY(check_settings(&args->settings));
    CHECK_BUFFER(histogram, KZ_I64, args->nodes);
    CHECK_BUFFER(exponents, KZ_I32, 2);
    CHECK_BUFFER(split_columns, KZ_U32, args->nodes);
    CHECK_BUFFER(masks, KZ_U32, args->nodes);
    CHECK_BUFFER(gains, KZ_F64, args->nodes);
    CHECK_BUFFER(child_sums, KZ_I64, args->nodes);
    return kz_dispatch("tree_split", args, context);
}

static kz_status check_data(const kz_tree_data *args) {
    CHECK_SIZE(rows, 0, KZ_TREE_MAX_ROWS);
    CHECK_SIZE(columns, 1, KZ_TREE_MAX_COLUMNS);
    CHECK_SIZE(bin_count, 2, KZ_TREE_MAX_BINS);
    CHECK_BUFFER(bins, KZ_U8, args->rows);
    CHECK_BUFFER(packed, KZ_U8, args->rows);
    return KZ_OK;
}

static kz_status check_tree(const kz_tree *args) {
    CHECK_BUFFER(split_columns, KZ_U32, 1);
    CHECK_BUFFER(masks, KZ_U32, 1);
    CHECK_BUFFER(children, KZ_U32, 1);
    CHECK_BUFFER(node_values, KZ_F32, 1);
    CHECK_BUFFER(gains, KZ_F64, 1);
    CHECK_BUFFER(sums, KZ_I64, 1);
    return KZ_OK;
}

/* All but the gradients, which a round makes for itself. */
static kz_status check_growth(const kz_tree_grow_args *args) {
    KZ_TRY(check_fixed_point(args->type));
    KZ_TRY(check_data(&args->data));
    CHECK_SIZE(depth, 0, KZ_TREE_MAX_DEPTH);
    KZ_TRY(check_settings(&args->settings));
    KZ_TRY(check_setting("learning_rate", args->learning_rate));
    CHECK_BUFFER(exponents, KZ_I32, 2);
    return check_tree(&args->tree);
}

kz_status kz_tree_grow(const kz_tree_grow_args *args, const kz_context *context) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_grow_args, tree));
    KZ_TRY(check_growth(args));
    CHECK_BUFFER(gradients, args->type, args->data.rows);
    return kz_dispatch("tree_grow", args, context);
}

static kz_status check_round_args(const kz_tree_round_args *args) {
    KZ_TRY(KZ_CHECK_STRUCT(args, kz_tree_round_args, bad_row));
    if (args->loss != KZ_TREE_SQUARED && args->loss != KZ_TREE_LOGISTIC)
        return kz_fail(KZ_BAD_INPUT, "loss must be KZ_TREE_SQUARED or KZ_TREE_LOGISTIC");
    KZ_TRY(kz_check_range("rows", args->data.rows, 0, KZ_TREE_MAX_ROWS));
    CHECK_BUFFER(labels, KZ_F32, args->data.rows);
    CHECK_BUFFER(weights, KZ_F32, args->weights ? args->data.rows : 0);
    CHECK_BUFFER(scores, KZ_F32, args->data.rows);
    return KZ_OK;
}

static kz_status check_values(const char *name, const float *values, int64_t rows, float least,
                              float most, const char *rule) {
    for (int64_t row = 0; values && row < rows; row++)
        if (!(values[row] >= least && values[row] <= most))
            return kz_fail(KZ_BAD_INPUT, "%s[%" PRId64 "] is %.9g, but must be %s", name, row,
                           values[row], rule);
    return KZ_OK;
}

kz_status kz_tree_round_check(const kz_tree_round_args *args) {
    KZ_TRY(check_round_args(args));
    int64_t rows = args->data.rows;
    KZ_TRY(check_values("labels", args->labels, rows, -FLT_MAX, FLT_MAX, "finite"));
    KZ_TRY(check_values("weights", args->weights, rows, 0, FLT_MAX, "finite and not negative"));
    KZ_TRY(check_values("scores", args->scores, rows, -FLT_MAX, FLT_MAX, "finite"));
    if (args->loss == KZ_TREE_SQUARED)
        return KZ_OK;
    return check_values("labels", args->labels, rows, 0, 1, "from 0 to 1 for the logistic loss");
}

kz_status kz_tree_round(const kz_tree_round_args *args, const kz_context *context) {
    KZ_TRY(kz_is_on_host(context) ? kz_tree_round_check(args) : check_round_args(args));
    kz_tree_grow_args grow = tree_grow_args_of(args, NULL);
    KZ_TRY(check_growth(&grow));
    CHECK_BUFFER(bad_row, KZ_I64, 1);
    return kz_dispatch("tree_round", args, context);
}

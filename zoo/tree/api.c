/* The tree ops for programs that link libkzoo: check the arguments, then dispatch. */
#include "tree.h"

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

/* Mutants of tree_pack, which miss or misread part of a row. */
#include "../../arithmetic.h"

typedef const kz_tree_pack_args *pack;

static kz_status no_padding(pack args, const kz_context *context) {
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[column * args->rows + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, no_padding, .role = KZ_MUTANT, .run = no_padding,
           .idea = "leaves the padding of each row unwritten");

static kz_status whole_tiles(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    int64_t stride = kz_tree_row_stride(args->columns), done = args->rows / 32 * 32;
    memset(args->packed + done * stride, 0, (size_t)((args->rows - done) * stride));
    return KZ_OK;
}
KZ_VARIANT(tree_pack, whole_tiles, .role = KZ_MUTANT, .run = whole_tiles,
           .idea = "transposes whole tiles of 32 rows, and zeroes the rest");

static kz_status signed_bytes(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t i = 0; i < args->rows * kz_tree_row_stride(args->columns); i++)
        if (i % 4 && args->packed[i - 1] >= 128)
            args->packed[i] = 0xFF;
    return KZ_OK;
}
KZ_VARIANT(tree_pack, signed_bytes, .role = KZ_MUTANT, .run = signed_bytes,
           .idea = "joins signed bytes into words, so a bin from 128 spills into the next ones");

static kz_status narrow_offsets(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 0; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[(uint16_t)(column * args->rows) + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, narrow_offsets, .role = KZ_MUTANT, .run = narrow_offsets,
           .idea = "a column's offset wraps at 16 bits, as a 32-bit one does in a huge case");

static kz_status byte_column(pack args, const kz_context *context) {
    KZ_TRY(kz_tree_pack(args, context));
    for (int64_t row = 0; row < args->rows; row++)
        for (int64_t column = 256; column < args->columns; column++)
            args->packed[row * kz_tree_row_stride(args->columns) + column] =
                args->bins[column % 256 * args->rows + row];
    return KZ_OK;
}
KZ_VARIANT(tree_pack, byte_column, .role = KZ_MUTANT, .run = byte_column,
           .idea = "keeps the column that it reads in 8 bits");

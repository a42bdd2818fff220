/* The axes' choices and the buffers that the tree ops share. */
#include "cases.h"

#include <kzoo/op.h>

const char *const kz_tree_skews[] = {"uniform", "heavy", "total", NULL};
const char *const kz_tree_orders[] = {"root", "split", "shuffled", NULL};
const char *const kz_tree_covers[] = {"full", "ragged", NULL};
const char *const kz_tree_sides[] = {"mixed", "left", "right", NULL};
const char *const kz_tree_values[] = {"f32", "q31", "q16", NULL};
const char *const kz_tree_ranges[] = {"typical", "wide", "largest",   "boundary",
                                      "tiny",    "zero", "nonfinite", NULL};

kz_type kz_tree_type(const kz_case *c) {
    return kz_is(c, "values", "f32") ? KZ_F32 : kz_is(c, "values", "q31") ? KZ_I32 : KZ_I16;
}

void kz_tree_add_bins(const kz_case *c, kz_layout *layout, kz_tree_layout order) {
    int64_t rows = kz_integer(c, "rows"), columns = kz_integer(c, "columns");
    if (order == KZ_TREE_BY_ROW)
        kz_add_view(layout,
                    (kz_view){"bins", KZ_U8, KZ_SHAPE(rows, kz_tree_row_stride(columns)), KZ_IN});
    else
        kz_add_view(layout, (kz_view){"bins", KZ_U8, KZ_SHAPE(columns, rows), KZ_IN});
}

void kz_tree_add_gradients(const kz_case *c, kz_layout *layout, kz_type type) {
    kz_add_view(layout, (kz_view){"gradients", type, KZ_SHAPE(kz_integer(c, "rows"), 2), KZ_IN});
}

void kz_tree_add_level(const kz_case *c, kz_layout *layout) {
    kz_add_view(layout, (kz_view){"partition", KZ_U32, KZ_SHAPE(kz_integer(c, "rows")), KZ_IN});
    kz_add_view(layout, (kz_view){"segments", KZ_U32, KZ_SHAPE(kz_integer(c, "nodes"), 2), KZ_IN});
}

void kz_tree_add_splits(kz_layout *layout, int64_t nodes) {
    kz_add_view(layout, (kz_view){"split_columns", KZ_U32, KZ_SHAPE(nodes), KZ_IN});
    kz_add_view(layout, (kz_view){"masks", KZ_U32, KZ_SHAPE(nodes, KZ_TREE_MASK_WORDS), KZ_IN});
}

kz_tree_bins kz_tree_bins_of(const kz_buffers *inputs, kz_tree_layout order) {
    int64_t step = kz_view_of(inputs, "bins")->columns;
    return (kz_tree_bins){kz_data(inputs, "bins"), order == KZ_TREE_BY_ROW ? step : 1,
                          order == KZ_TREE_BY_ROW ? 1 : step};
}

kz_tree_gradients kz_tree_gradients_of(const kz_buffers *inputs) {
    kz_type type = kz_view_of(inputs, "gradients")->type;
    const void *data = kz_data(inputs, "gradients");
    return (kz_tree_gradients){type == KZ_F32 ? data : NULL, type == KZ_I32 ? data : NULL,
                               type == KZ_I16 ? data : NULL};
}

kz_tree_nodes kz_tree_nodes_of(const kz_buffers *inputs) {
    return (kz_tree_nodes){kz_data(inputs, "split_columns"), kz_data(inputs, "masks"),
                           kz_data(inputs, "children")};
}

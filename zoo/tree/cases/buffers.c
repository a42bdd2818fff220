/* The axes' choices and the buffers that the tree ops share. */
#include "../cases.h"

const char *const kz_tree_skews[] = {"uniform", "heavy", "total", NULL};
const char *const kz_tree_orders[] = {"root", "split", "shuffled", "repeated", NULL};
const char *const kz_tree_covers[] = {"full", "ragged", "backward", "prefix", NULL};
const char *const kz_tree_sides[] = {"mixed", "left", "right", "sets", NULL};
const char *const kz_tree_values[] = {"f32", "q31", "q16", NULL};
const char *const kz_tree_ranges[] = {"typical", "wide",      "largest", "boundary", "tiny",
                                      "zero",    "nonfinite", "vast",    NULL};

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

/* A ragged cover keeps over 3/4 of a single node. Of several, it keeps that much of two in every
 * four, the largest among them. Those shares need enough rows, so a level of a few cache lines,
 * which takes no measurable time to read, is counted whole. */
int64_t kz_tree_least_covered(const kz_case *c) {
    int64_t rows = kz_integer(c, "rows"), nodes = kz_integer(c, "nodes");
    if (nodes == 0)
        return 0;
    if (rows <= 128)
        return rows;
    if (kz_is(c, "cover", "ragged"))
        return nodes == 1 ? rows / 4 * 3 : rows / 4;
    return kz_is(c, "cover", "prefix") ? rows - rows / 4 : rows;
}

int64_t kz_tree_least_distinct(const kz_case *c) {
    return kz_tree_least_covered(c) / (kz_is(c, "order", "repeated") ? 2 : 1);
}

bool kz_tree_splits_decide(const kz_case *c) {
    return !kz_is(c, "sides", "left") && !kz_is(c, "sides", "right") &&
           kz_integer(c, "bin_count") > 1;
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

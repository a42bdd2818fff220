/* The settings of the ops that train, and the tree that they grow. */
#include "training.h"

#include <inttypes.h>
#include <stdlib.h>

kz_tree_settings kz_tree_settings_of(const kz_case *c) {
    return (kz_tree_settings){kz_real(c, "lambda"), kz_real(c, "gamma"),
                              kz_real(c, "min_child_weight")};
}

kz_tree_rules kz_tree_rules_of(const kz_case *c, const int32_t *exponents) {
    kz_tree_settings settings = kz_tree_settings_of(c);
    return (kz_tree_rules){.bin_count = (int)kz_integer(c, "bin_count"),
                           .exponents = {exponents[0], exponents[1]},
                           .lambda = settings.lambda,
                           .gamma = settings.gamma,
                           .min_child_weight = settings.min_child_weight};
}

kz_status kz_tree_admit_exponents(const kz_buffers *inputs) {
    const int32_t *exponents = kz_data(inputs, "exponents");
    for (int i = 0; i < 2; i++)
        if (exponents[i] < -126 || exponents[i] > 127)
            return kz_fail(KZ_BAD_INPUT,
                           "exponents[%d] is %" PRId32 ", but must be from -126 to 127", i,
                           exponents[i]);
    return KZ_OK;
}

void kz_tree_add_tree(const kz_case *c, kz_layout *l) {
    int64_t nodes = kz_tree_node_count(kz_integer(c, "depth"));
    kz_add_view(l, (kz_view){"split_columns", KZ_U32, KZ_SHAPE(nodes), KZ_OUT});
    kz_add_view(l, (kz_view){"masks", KZ_U32, KZ_SHAPE(nodes, KZ_TREE_MASK_WORDS), KZ_OUT});
    kz_add_view(l, (kz_view){"children", KZ_U32, KZ_SHAPE(nodes, 2), KZ_OUT});
    kz_add_view(l, (kz_view){"node_values", KZ_F32, KZ_SHAPE(nodes), KZ_OUT});
    kz_add_view(l, (kz_view){"gains", KZ_F64, KZ_SHAPE(nodes), KZ_OUT});
    kz_add_view(l, (kz_view){"sums", KZ_I64, KZ_SHAPE(nodes, 2), KZ_OUT});
}

kz_tree kz_tree_of(const kz_buffers *b) {
    return (kz_tree){kz_data(b, "split_columns"), kz_data(b, "masks"), kz_data(b, "children"),
                     kz_data(b, "node_values"),   kz_data(b, "gains"), kz_data(b, "sums")};
}

/* Only the root is sure to need a histogram, so the bins count once. The operations are those of a
 * full tree: two additions a cell, and about ten for each threshold of each node. */
kz_cost kz_tree_growth_cost(const kz_case *c, int64_t row_bytes) {
    int64_t rows = kz_integer(c, "rows"), columns = kz_integer(c, "columns");
    int64_t depth = kz_integer(c, "depth"), bin_count = kz_integer(c, "bin_count");
    int64_t nodes = kz_tree_node_count(depth), node_bytes = 72;
    return (kz_cost){.bytes = rows * (row_bytes + (depth > 0 ? columns : 0)) + nodes * node_bytes,
                     .flops = columns * (2 * rows * depth + 10 * (nodes / 2) * bin_count),
                     .host_bytes = 20 * rows + kz_tree_grow_reference_bytes(rows, columns,
                                                                            bin_count, (int)depth)};
}

kz_status kz_tree_expect_tree(const kz_case *c, const kz_buffers *inputs, const int32_t *gradients,
                              const int32_t *exponents, const kz_buffers *want, float *scores) {
    kz_tree_data data = kz_tree_data_of(c, inputs);
    kz_tree_rules rules = kz_tree_rules_of(c, exponents);
    rules.learning_rate = kz_real(c, "learning_rate");
    kz_tree t = kz_tree_of(want);
    uint32_t *leaves = malloc((size_t)(data.rows + 1) * sizeof *leaves);
    bool grown =
        leaves &&
        kz_tree_grow_reference(
            &rules, (kz_tree_sample){data.rows, data.columns, data.bins, gradients},
            (int)kz_integer(c, "depth"),
            (kz_tree_grown){t.split_columns, t.masks, t.children, t.node_values, t.gains, t.sums},
            leaves);
    for (int64_t row = 0; grown && scores && row < data.rows; row++)
        scores[row] += t.node_values[leaves[row]];
    free(leaves);
    return grown ? KZ_OK : kz_case_out_of_memory();
}

kz_status kz_tree_count_leaves(const kz_case *c, const kz_evidence *evidence,
                               kz_findings *findings) {
    const double *gains = kz_data(evidence->outputs, "gains");
    int64_t leaves = 1, nodes = kz_view_of(evidence->outputs, "gains")->count;
    for (int64_t node = 0; node < nodes; node++)
        leaves += gains[node] > 0;
    kz_record(findings, "leaves", (double)leaves);
    return KZ_OK;
}

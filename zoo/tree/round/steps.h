/* A round as a chain of ops: given the gradients, it quantizes them, grows the tree, and adds that
 * to the scores. The float gradients lie where the later steps have their workspace. */
#ifndef KZOO_TREE_ROUND_STEPS_H
#define KZOO_TREE_ROUND_STEPS_H

#include "../workspace.h"

typedef struct {
    kz_tree_quantize_args quantize;
    kz_tree_grow_args grow;
    kz_tree_add_args add;
    tree_derivatives *gradients; /* for the caller to fill */
    kz_context quantizing, growing;
} round_steps;

static inline round_steps round_steps_of(const kz_tree_round_args *args,
                                         const kz_context *context) {
    const kz_tree_data *data = &args->data;
    const kz_tree *tree = &args->tree;
    kz_context growing = *context;
    void *quantized = tree_take(&growing, 8 * data->rows);
    kz_context quantizing = growing;
    float *gradients = (float *)tree_take(&quantizing, 8 * data->rows);
    uint32_t *nonfinite = (uint32_t *)tree_take(&quantizing, sizeof *nonfinite);
    round_steps steps = {{sizeof steps.quantize, args->type, data->rows, gradients, quantized,
                          args->exponents, nonfinite},
                         tree_grow_args_of(args, quantized),
                         {sizeof steps.add, data->rows, data->columns,
                          kz_tree_node_count(args->depth), args->depth, data->bins,
                          tree->split_columns, tree->masks, tree->children, tree->node_values,
                          args->scores},
                         (tree_derivatives *)gradients,
                         quantizing,
                         growing};
    return steps;
}

static inline int64_t round_steps_workspace(const kz_tree_round_args *args,
                                            const kz_context *context, int64_t grow_bytes) {
    kz_context empty = tree_measuring(context);
    round_steps steps = round_steps_of(args, &empty);
    int64_t pairs = tree_aligned(8 * args->data.rows);
    int64_t quantizing =
        pairs + tree_aligned(4) + tree_workspace_of("tree_quantize", &steps.quantize, context);
    int64_t adding = tree_workspace_of("tree_add", &steps.add, context);
    return pairs + kz_max(kz_max(quantizing, adding), grow_bytes);
}

static inline kz_status round_steps_run(const round_steps *steps,
                                        kz_status (*grow)(const kz_tree_grow_args *,
                                                          const kz_context *)) {
    KZ_TRY(kz_tree_quantize(&steps->quantize, &steps->quantizing));
    KZ_TRY(grow(&steps->grow, &steps->growing));
    return kz_tree_add(&steps->add, &steps->growing);
}

/* With the variant of tree_grow that the dispatcher picks. */
static inline int64_t round_workspace(const kz_tree_round_args *args, const kz_context *context) {
    kz_tree_grow_args grow = tree_grow_args_of(args, NULL);
    return round_steps_workspace(args, context, tree_workspace_of("tree_grow", &grow, context));
}

#endif

/* Builds only the smaller child of a large node, and subtracts. Small nodes are summed and scanned
 * in shared memory, and rows are routed in their own order. fused/growth.cuh has the plan.
 *
 * With few columns, the limit is the memory that scattered rows fetch. With many, it is the
 * atomics, and deep down the instructions of the scans. */
#include "fused/levels.cuh"

namespace {

template <typename Fixed>
struct as_given : Fixed {
    __device__ explicit as_given(const growth &) {}
};

kz_status supports(const kz_tree_grow_args *args, const kz_context *context) {
    if (!is_aligned(args->gradients, size_t(2 * kz_type_size(args->type))))
        return kz_fail(KZ_UNSUPPORTED, "needs `gradients` aligned to a pair");
    return fused_supports(args->type, args->data);
}

int64_t workspace(const kz_tree_grow_args *args, const kz_context *context) {
    kz_context empty = tree_measuring(context);
    growth laid_out(*args, false, &empty);
    return tree_taken(&empty);
}

kz_status run(const kz_tree_grow_args *args, const kz_context *context) {
    kz_context rest = *context;
    growth g(*args, false, &rest);
    KZ_TRY(plan_level(g, context, 0));
    return args->type == KZ_I32 ? grow_levels<as_given<q31>>(g, context)
                                : grow_levels<as_given<q16>>(g, context);
}

} // namespace

KZ_VARIANT(tree_grow, fused, .role = KZ_TUNED,
           .idea = "subtracts for large nodes, and scans small ones in shared memory", .run = run,
           .supports = supports, .workspace = workspace, .knobs = growth_knobs,
           .deterministic = true);

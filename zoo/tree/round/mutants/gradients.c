/* Mutants of tree_round that take the gradients wrongly, or misplace the scores. */
#include "../steps.h"

typedef enum {
    LIBM,
    CONTRACTED,
    UNCLAMPED,
    HARD_LABELS,
    PLAIN_HESSIAN,
    LAST_BAD_ROW,
    KEEPS_GOOD_ROWS,
    SKIPS_WEIGHTLESS,
    SKIPS_ZERO_LEAVES,
    ALWAYS_Q31
} fault;

static tree_derivatives derivatives_with(fault f, const kz_tree_round_args *args, int64_t row) {
    float score = args->scores[row], label = args->labels[row];
    float weight = args->weights ? args->weights[row] : 1;
    tree_derivatives d = tree_derivatives_at(args, row);
    if (f == PLAIN_HESSIAN)
        d.hessian = tree_derivatives_of(args->loss, label, 1, score).hessian;
    if (args->loss != KZ_TREE_LOGISTIC)
        return d;
    if (f == HARD_LABELS)
        return tree_derivatives_of(args->loss, label > 0.5F ? 1 : 0, weight, score);
    float x = -fminf(fabsf(score), 80), e = f == LIBM ? expf(x) : tree_exponential(x);
    if (f == UNCLAMPED && fabsf(score) > 88) /* the power of two wraps */
        e = 1;
    float p = 1 / (1 + e), q = e * p;
    d.gradient = (score >= 0        ? p - label
                  : f == CONTRACTED ? fmaf(e, p, -label)
                                    : q - label) *
                 weight;
    return d;
}

static kz_status run_with(const kz_tree_round_args *args, const kz_context *context, fault f) {
    kz_tree_round_args changed = *args;
    changed.type = f == ALWAYS_Q31 ? KZ_I32 : args->type;
    int64_t rows = args->data.rows;
    kz_context rest = *context;
    float *old_scores = tree_take(&rest, 4 * rows);
    round_steps steps = round_steps_of(&changed, &rest);
    *args->bad_row = -1;
    for (int64_t row = 0; row < rows; row++) {
        old_scores[row] = args->scores[row];
        steps.gradients[row] = derivatives_with(f, args, row);
        if (!tree_is_finite(steps.gradients[row].gradient) &&
            (*args->bad_row < 0 || f == LAST_BAD_ROW))
            *args->bad_row = row;
    }
    if (*args->bad_row >= 0 && f != KEEPS_GOOD_ROWS)
        memset(steps.gradients, 0, (size_t)rows * sizeof *steps.gradients);
    KZ_TRY(round_steps_run(&steps, kz_tree_grow));
    for (int64_t row = 0; f == SKIPS_WEIGHTLESS && args->weights && row < rows; row++)
        args->scores[row] = args->weights[row] > 0 ? args->scores[row] : old_scores[row];
    for (int64_t row = 0; f == SKIPS_ZERO_LEAVES && row < rows; row++)
        args->scores[row] =
            args->scores[row] == old_scores[row] ? old_scores[row] : args->scores[row];
    return KZ_OK;
}

static int64_t workspace(const kz_tree_round_args *args, const kz_context *context) {
    return tree_aligned(4 * args->data.rows) + round_workspace(args, context);
}

#define DEFINE_RUN(name, fault)                                                                    \
    static kz_status name(const kz_tree_round_args *args, const kz_context *context) {             \
        return run_with(args, context, fault);                                                     \
    }

#define SPOILS(name) .role = KZ_MUTANT, .run = (name), .workspace = workspace

DEFINE_RUN(libm, LIBM)
KZ_VARIANT(tree_round, libm, SPOILS(libm), .idea = "takes the exponential from libm");

DEFINE_RUN(contracted, CONTRACTED)
KZ_VARIANT(tree_round, contracted, SPOILS(contracted),
           .idea = "lets the compiler fuse a product with the label's subtraction");

DEFINE_RUN(unclamped, UNCLAMPED)
KZ_VARIANT(tree_round, unclamped, SPOILS(unclamped),
           .idea = "does not clamp the score, so that the exponential wraps past 88");

DEFINE_RUN(hard_labels, HARD_LABELS)
KZ_VARIANT(tree_round, hard_labels, SPOILS(hard_labels),
           .idea = "keeps a logistic label in one bit");

DEFINE_RUN(plain_hessian, PLAIN_HESSIAN)
KZ_VARIANT(tree_round, plain_hessian, SPOILS(plain_hessian),
           .idea = "weights the gradient, and not the hessian");

DEFINE_RUN(last_bad_row, LAST_BAD_ROW)
KZ_VARIANT(tree_round, last_bad_row, SPOILS(last_bad_row),
           .idea = "reports whichever bad row it saw last");

DEFINE_RUN(keeps_good_rows, KEEPS_GOOD_ROWS)
KZ_VARIANT(tree_round, keeps_good_rows, SPOILS(keeps_good_rows),
           .idea = "learns from the other rows when one is bad");

DEFINE_RUN(skips_weightless, SKIPS_WEIGHTLESS)
KZ_VARIANT(tree_round, skips_weightless, SPOILS(skips_weightless),
           .idea = "leaves rows of no weight out of the tree, and so never updates their scores");

DEFINE_RUN(skips_zero_leaves, SKIPS_ZERO_LEAVES)
KZ_VARIANT(tree_round, skips_zero_leaves, SPOILS(skips_zero_leaves),
           .idea = "does not add a leaf of 0, and so keeps a score of -0");

DEFINE_RUN(always_q31, ALWAYS_Q31)
KZ_VARIANT(tree_round, always_q31, SPOILS(always_q31),
           .idea = "quantizes to 32 bits whatever the type");

/* Mutants of tree_split that judge or rank the candidates wrongly. */
#include "../../training.h"

typedef enum {
    LAST_COLUMN,
    LAST_THRESHOLD,
    MISSING_RIGHT,
    NO_MISSING_SPLIT,
    FLOAT_RANKS,
    REORDERED,
    STRICT_WEIGHT,
    EMPTY_CHILD,
    NO_GAMMA,
    LEAST_GAIN,
    BYTE_COLUMN
} fault;

static double gain_with(fault f, const tree_judge *judge, tree_sums left, tree_sums whole) {
    tree_sums right = tree_minus(whole, left);
    double least = judge->settings.min_child_weight, whole_score = tree_score(judge, whole);
    double gain = tree_gain(judge, left, whole, whole_score);
    double on_left = tree_score(judge, left), on_right = tree_score(judge, right);
    if (f == REORDERED && gain > 0)
        return on_left + (on_right - whole_score);
    if (f == STRICT_WEIGHT &&
        (tree_weight(judge, left) == least || tree_weight(judge, right) == least))
        return 0;
    if (f == EMPTY_CHILD && least == 0 && left.hessian == 0)
        return on_left + on_right - whole_score;
    return gain;
}

static bool replaces(fault f, const tree_candidate *next, const tree_candidate *best) {
    if (f == FLOAT_RANKS)
        return (float)next->gain > (float)best->gain;
    bool later_wins = next->column == best->column ? f == LAST_THRESHOLD : f == LAST_COLUMN;
    return next->gain > best->gain || (later_wins && next->gain > 0 && next->gain == best->gain);
}

static void try_column(fault f, const kz_tree_split_args *args, const tree_sums *bins,
                       uint32_t column, tree_candidate *best) {
    tree_judge judge = tree_judge_of(args->settings, args->exponents);
    judge.settings.gamma = f == NO_GAMMA ? 0 : judge.settings.gamma;
    if (f == LEAST_GAIN)
        judge.settings.gamma = fmax(judge.settings.gamma, 1e-6);
    tree_sums whole = {0}, below = {0}, missing = bins[args->bin_count - 1];
    for (int64_t bin = 0; bin < args->bin_count; bin++)
        whole = tree_plus(whole, bins[bin]);
    if (column == 0)
        *best = (tree_candidate){.whole = whole};
    for (uint32_t bin = 0; bin + (f == NO_MISSING_SPLIT ? 2 : 1) < args->bin_count; bin++) {
        below = tree_plus(below, bins[bin]);
        for (uint32_t side = 0; side <= (f != MISSING_RIGHT && !tree_is_empty(missing)); side++) {
            tree_sums left = side ? tree_plus(below, missing) : below;
            tree_candidate next = {gain_with(f, &judge, left, whole), column, 2 * bin + side, left,
                                   whole};
            *best = replaces(f, &next, best) ? next : *best;
        }
    }
}

static kz_status run_with(const kz_tree_split_args *args, fault f) {
    const tree_sums *bins = (const tree_sums *)args->histogram;
    for (int64_t node = 0; node < args->nodes; node++) {
        tree_candidate best = {0};
        for (uint32_t column = 0; column < args->columns; column++, bins += args->bin_count)
            try_column(f, args, bins, column, &best);
        best.column &= f == BYTE_COLUMN ? 0xFF : UINT32_MAX;
        tree_write_split(args, node, &best);
    }
    return KZ_OK;
}

#define DEFINE_RUN(name, fault)                                                                    \
    static kz_status name(const kz_tree_split_args *args, const kz_context *context) {             \
        return run_with(args, fault);                                                              \
    }

DEFINE_RUN(last_column, LAST_COLUMN)
KZ_VARIANT(tree_split, last_column, .role = KZ_MUTANT, .run = last_column,
           .idea = "gives a tie to the highest column");

DEFINE_RUN(last_threshold, LAST_THRESHOLD)
KZ_VARIANT(tree_split, last_threshold, .role = KZ_MUTANT, .run = last_threshold,
           .idea = "gives a tie within a column to the highest threshold");

DEFINE_RUN(missing_right, MISSING_RIGHT)
KZ_VARIANT(tree_split, missing_right, .role = KZ_MUTANT, .run = missing_right,
           .idea = "always sends the missing values right");

DEFINE_RUN(no_missing_split, NO_MISSING_SPLIT)
KZ_VARIANT(tree_split, no_missing_split, .role = KZ_MUTANT, .run = no_missing_split,
           .idea = "never parts the missing values from all the others");

DEFINE_RUN(float_ranks, FLOAT_RANKS)
KZ_VARIANT(tree_split, float_ranks, .role = KZ_MUTANT, .run = float_ranks,
           .idea = "compares the gains in float32");

DEFINE_RUN(reordered, REORDERED)
KZ_VARIANT(tree_split, reordered, .role = KZ_MUTANT, .run = reordered,
           .idea = "subtracts the whole's score before it adds the left one");

DEFINE_RUN(strict_weight, STRICT_WEIGHT)
KZ_VARIANT(tree_split, strict_weight, .role = KZ_MUTANT, .run = strict_weight,
           .idea = "refuses a child that weighs exactly min_child_weight");

DEFINE_RUN(empty_child, EMPTY_CHILD)
KZ_VARIANT(tree_split, empty_child, .role = KZ_MUTANT, .run = empty_child,
           .idea = "allows a child of no weight when min_child_weight is 0");

DEFINE_RUN(no_gamma, NO_GAMMA)
KZ_VARIANT(tree_split, no_gamma, .role = KZ_MUTANT, .run = no_gamma,
           .idea = "takes any split that gains, whatever gamma is");

DEFINE_RUN(least_gain, LEAST_GAIN)
KZ_VARIANT(tree_split, least_gain, .role = KZ_MUTANT, .run = least_gain,
           .idea = "takes a gain of up to 1e-6 for none");

DEFINE_RUN(byte_column, BYTE_COLUMN)
KZ_VARIANT(tree_split, byte_column, .role = KZ_MUTANT, .run = byte_column,
           .idea = "keeps the best column in 8 bits");

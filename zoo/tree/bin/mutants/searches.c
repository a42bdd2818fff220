/* Mutants of tree_bin, each of which gets one kind of value wrong. */
#include "../../training.h"

#include <kzoo/float16.h>

typedef enum { STRICT, NAN_FIRST, QUIET_ONLY, FLUSHES, FIRST_CUTS, SHORT_SEARCH, NO_TAIL } fault;

static int bin_with(fault f, float value, const float *cuts, int bin_count) {
    if (f == STRICT && value > -INFINITY)
        value = nextafterf(value, -INFINITY);
    if (isnan(value) && (f == NAN_FIRST || (f == QUIET_ONLY && !(kz_float_bits(value) >> 22 & 1))))
        return 0;
    if (f == FLUSHES && fpclassify(value) == FP_SUBNORMAL)
        value = 0;
    int bin = tree_bin_of(value, cuts, bin_count);
    return f == SHORT_SEARCH && bin == KZ_TREE_MAX_BINS - 2 && bin_count == KZ_TREE_MAX_BINS
               ? bin - 1
               : bin;
}

static kz_status run_with(const kz_tree_bin_args *args, fault f) {
    int64_t rows = f == NO_TAIL ? args->rows / 4 * 4 : args->rows;
    for (int64_t column = 0; column < args->columns; column++) {
        const float *cuts = args->cuts + (f == FIRST_CUTS ? 0 : column) * (args->bin_count - 2);
        for (int64_t at = column * args->rows, end = at + rows; at < end; at++)
            args->bins[at] = (uint8_t)bin_with(f, args->features[at], cuts, (int)args->bin_count);
    }
    return KZ_OK;
}

#define DEFINE_RUN(name, fault)                                                                    \
    static kz_status name(const kz_tree_bin_args *args, const kz_context *context) {               \
        return run_with(args, fault);                                                              \
    }

DEFINE_RUN(strict, STRICT)
KZ_VARIANT(tree_bin, strict, .role = KZ_MUTANT, .run = strict,
           .idea = "puts a value that equals a cut in the bin below it");

DEFINE_RUN(nan_first, NAN_FIRST)
KZ_VARIANT(tree_bin, nan_first, .role = KZ_MUTANT, .run = nan_first,
           .idea = "lets a NaN fail every comparison, and so fall into bin 0");

DEFINE_RUN(quiet_only, QUIET_ONLY)
KZ_VARIANT(tree_bin, quiet_only, .role = KZ_MUTANT, .run = quiet_only,
           .idea = "knows a NaN by its quiet bit");

DEFINE_RUN(flushes, FLUSHES)
KZ_VARIANT(tree_bin, flushes, .role = KZ_MUTANT, .run = flushes,
           .idea = "compares a subnormal value as zero");

DEFINE_RUN(first_cuts, FIRST_CUTS)
KZ_VARIANT(tree_bin, first_cuts, .role = KZ_MUTANT, .run = first_cuts,
           .idea = "keeps the first column's cuts for all the others");

DEFINE_RUN(short_search, SHORT_SEARCH)
KZ_VARIANT(tree_bin, short_search, .role = KZ_MUTANT, .run = short_search,
           .idea = "never looks at the last of 254 cuts");

DEFINE_RUN(no_tail, NO_TAIL)
KZ_VARIANT(tree_bin, no_tail, .role = KZ_MUTANT, .run = no_tail,
           .idea = "bins whole vectors of four rows, and not the rest");

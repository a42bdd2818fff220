/* Mutants of tree_copy, which change a word, or copy the wrong ones. */
#include "../../arithmetic.h"

typedef const kz_tree_copy_args *copy;

static kz_status loses_sign(copy args, const kz_context *context) {
    for (int64_t i = 0; i < args->rows; i++) {
        uint32_t word = ((const uint32_t *)args->source)[i];
        ((uint32_t *)args->target)[i] = word == 0x80000000 ? 0 : word;
    }
    return KZ_OK;
}
KZ_VARIANT(tree_copy, loses_sign, .role = KZ_MUTANT, .run = loses_sign,
           .idea = "stores 0 for whatever equals it as a float, and so for -0");

static kz_status quiets_nan(copy args, const kz_context *context) {
    for (int64_t i = 0; i < args->rows; i++) {
        uint32_t word = ((const uint32_t *)args->source)[i];
        ((uint32_t *)args->target)[i] = (word & 0x7FFFFFFF) > 0x7F800000 ? word | 0x400000 : word;
    }
    return KZ_OK;
}
KZ_VARIANT(tree_copy, quiets_nan, .role = KZ_MUTANT, .run = quiets_nan,
           .idea = "goes through a float register, which quiets a signalling NaN");

static kz_status skips_tail(copy args, const kz_context *context) {
    memcpy(args->target, args->source, (size_t)(args->rows / 4 * 16));
    return KZ_OK;
}
KZ_VARIANT(tree_copy, skips_tail, .role = KZ_MUTANT, .run = skips_tail,
           .idea = "copies whole vectors of four words, and not the rest");

static kz_status overruns(copy args, const kz_context *context) {
    memcpy(args->target, args->source, (size_t)(kz_divide_up(args->rows, 4) * 16));
    return KZ_OK;
}
KZ_VARIANT(tree_copy, overruns, .role = KZ_MUTANT, .run = overruns,
           .idea = "copies whole vectors of four words, past the end");

static kz_status aligns_down(copy args, const kz_context *context) {
    memcpy(args->target, (const char *)args->source - (uintptr_t)args->source % 16,
           (size_t)args->rows * 4);
    return KZ_OK;
}
KZ_VARIANT(tree_copy, aligns_down, .role = KZ_MUTANT, .run = aligns_down,
           .idea = "takes the source to be aligned to 16 bytes");

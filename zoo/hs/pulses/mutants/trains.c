/* Mutants of hs_pulses. */
#include "../../mutants/with.h"

#include <math.h>

typedef const kz_hs_pulses_args *pulses;

static kz_status never_streams(pulses args, const kz_context *context) {
    WITH(pulses, pulse = KZ_HS_STOCHASTIC);
}
KZ_VARIANT(hs_pulses, never_streams, .role = KZ_MUTANT, .run = never_streams,
           .idea = "treats pulse=stream as stochastic");

static kz_status full_length(pulses args, const kz_context *context) {
    WITH(pulses, bl_management = false);
}
KZ_VARIANT(hs_pulses, full_length, .role = KZ_MUTANT, .run = full_length,
           .idea = "ignores bl_management");

static kz_status unbalanced(pulses args, const kz_context *context) {
    WITH(pulses, update_management = false);
}
KZ_VARIANT(hs_pulses, unbalanced, .role = KZ_MUTANT, .run = unbalanced,
           .idea = "ignores update_management");

static kz_status short_counter(pulses args, const kz_context *context) {
    WITH(pulses, first_sample &= 0xFFFF);
}
KZ_VARIANT(hs_pulses, short_counter, .role = KZ_MUTANT, .run = short_counter,
           .idea = "keeps 16 bits of a sample's number, so its draws come round again");

static kz_status zero_over_zero(pulses args, const kz_context *context) {
    KZ_TRY(kz_hs_pulses(args, context));
    for (int64_t sample = 0; sample < args->batch && args->x_size > 0; sample++) {
        bool all_zero = true;
        for (int64_t i = 0; i < args->d_size; i++)
            all_zero = all_zero && args->d[sample * args->d_size + i] == 0;
        if (all_zero && args->d_size > 0)
            args->x_pulses[sample * kz_hs_words(args->bl) * args->x_size] |= 2;
    }
    return KZ_OK;
}
KZ_VARIANT(hs_pulses, zero_over_zero, .role = KZ_MUTANT, .run = zero_over_zero,
           .idea = "an all-zero d makes the scale 0 / 0, and a slot fires");

static kz_status negative_zero(pulses args, const kz_context *context) {
    KZ_TRY(kz_hs_pulses(args, context));
    for (int64_t i = 0; i < args->batch * args->x_size; i++)
        args->x_pulses[i / args->x_size * kz_hs_words(args->bl) * args->x_size +
                       i % args->x_size] |= signbit(args->x[i]) != 0;
    return KZ_OK;
}
KZ_VARIANT(hs_pulses, negative_zero, .role = KZ_MUTANT, .run = negative_zero,
           .idea = "takes the sign bit, so -0 counts as negative");

static kz_status one_word(pulses args, const kz_context *context) {
    WITH(pulses, bl = kz_min(args->bl, 31));
}
KZ_VARIANT(hs_pulses, one_word, .role = KZ_MUTANT, .run = one_word,
           .idea = "stops at 31 slots, and leaves the later words as they were");

static kz_status short_seed(pulses args, const kz_context *context) {
    WITH(pulses, seed &= UINT32_MAX);
}
KZ_VARIANT(hs_pulses, short_seed, .role = KZ_MUTANT, .run = short_seed,
           .idea = "keeps 32 bits of the seed");

static kz_status counter_of_48_bits(pulses args, const kz_context *context) {
    WITH(pulses, first_sample &= UINT64_MAX >> 16);
}
KZ_VARIANT(hs_pulses, counter_of_48_bits, .role = KZ_MUTANT, .run = counter_of_48_bits,
           .idea = "keeps 48 bits of a sample's number");

static kz_status flushes_lr(pulses args, const kz_context *context) {
    WITH(pulses, lr = isnormal(args->lr) ? args->lr : 0);
}
KZ_VARIANT(hs_pulses, flushes_lr, .role = KZ_MUTANT, .run = flushes_lr,
           .idea = "takes a subnormal learning rate for 0");

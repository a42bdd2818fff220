/* Mutants of uniform sampling that gather the wrong rows, or repeat a step. */
#include "../../draws.h"

#include <string.h>

typedef const kz_replay_sample_args *sample;

static kz_status whole_ring(sample args, const kz_context *context) {
    kz_replay_sample_args wider = *args;
    wider.filled = args->ring.capacity;
    return kz_replay_sample(&wider, context);
}
KZ_VARIANT(replay_sample, whole_ring, .role = KZ_MUTANT, .run = whole_ring,
           .idea = "draws from slots that were never filled");

static kz_status misses_newest(sample args, const kz_context *context) {
    kz_replay_sample_args fewer = *args;
    fewer.filled = kz_max(args->filled - 1, 1);
    return kz_replay_sample(&fewer, context);
}
KZ_VARIANT(replay_sample, misses_newest, .role = KZ_MUTANT, .run = misses_newest,
           .idea = "never draws the last filled slot");

static kz_status short_actions(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    for (int64_t i = args->batch * args->ring.obs_size; i < args->batch * args->ring.action_size;
         i++)
        ((uint32_t *)args->rows.action)[i] = 0;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, short_actions, .role = KZ_MUTANT, .run = short_actions,
           .idea = "its grid is sized by the observations, which the actions may outnumber");

static kz_status short_step(sample args, const kz_context *context) {
    kz_replay_sample_args narrow = *args;
    narrow.step = (uint32_t)args->step;
    return kz_replay_sample(&narrow, context);
}
KZ_VARIANT(replay_sample, short_step, .role = KZ_MUTANT, .run = short_step,
           .idea = "keeps 32 bits of the step");

static kz_status same_draws(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    if (args->head && args->batch > 0)
        args->head->step--;
    return KZ_OK;
}
KZ_VARIANT(replay_sample, same_draws, .role = KZ_MUTANT, .run = same_draws,
           .idea = "never advances the step on the device, so a replayed graph repeats its batch");

static kz_status narrow_offsets(sample args, const kz_context *context) {
    KZ_TRY(kz_replay_sample(args, context));
    int64_t bytes = args->ring.obs_size * kz_type_size(args->ring.obs_type);
    for (int64_t i = 0; i < args->batch; i++)
        if (args->slots[i] != KZ_REPLAY_NO_SLOT)
            memcpy((char *)args->rows.obs + i * bytes,
                   (const char *)args->ring.rows.obs + (uint16_t)(args->slots[i] * bytes),
                   (size_t)bytes);
    return KZ_OK;
}
KZ_VARIANT(replay_sample, narrow_offsets, .role = KZ_MUTANT, .run = narrow_offsets,
           .idea = "a row's byte offset wraps at 16 bits, as a 32-bit one does past 4 GiB");

/* Mutants of hs_update. */
#include "../../mutants/with.h"
#include "../words.h"

#include <stdlib.h>
#include <string.h>

typedef const kz_hs_update_args *update;

static kz_status skips_single(update args, const kz_context *context) {
    return args->batch == 1 ? KZ_OK : kz_hs_update(args, context);
}
KZ_VARIANT(hs_update, skips_single, .role = KZ_MUTANT, .run = skips_single,
           .idea = "does nothing for a batch of 1");

static kz_status repeats_noise(update args, const kz_context *context) {
    WITH(update, first_sample = 0);
}
KZ_VARIANT(hs_update, repeats_noise, .role = KZ_MUTANT, .run = repeats_noise,
           .idea = "starts its noise afresh in each call, as if no batch had come before");

static kz_status faint_noise(update args, const kz_context *context) {
    WITH(update, noise *= 0.999F);
}
KZ_VARIANT(hs_update, faint_noise, .role = KZ_MUTANT, .run = faint_noise,
           .idea = "its noise is 0.1% too weak");

static kz_status quiet_writes(update args, const kz_context *context) {
    WITH(update, write_noise *= args->noise > 0);
}
KZ_VARIANT(hs_update, quiet_writes, .role = KZ_MUTANT, .run = quiet_writes,
           .idea = "drops the write noise when noise is 0");

static kz_status one_linear_model(update args, const kz_context *context) {
    WITH(update, model = args->model == KZ_HS_CONSTANT ? KZ_HS_CONSTANT : KZ_HS_LINEAR);
}
KZ_VARIANT(hs_update, one_linear_model, .role = KZ_MUTANT, .run = one_linear_model,
           .idea = "treats linear_additive as linear");

static kz_status one_step_size(update args, const kz_context *context) {
    WITH(update, step_down = args->step_up);
}
KZ_VARIANT(hs_update, one_step_size, .role = KZ_MUTANT, .run = one_step_size,
           .idea = "steps down by step_up");

static kz_status forgets_calls(update args, const kz_context *context) {
    if (args->half_select)
        memset(args->state, KZ_HS_FRESH_STATE, (size_t)(args->d_size * args->x_size));
    return kz_hs_update(args, context);
}
KZ_VARIANT(hs_update, forgets_calls, .role = KZ_MUTANT, .run = forgets_calls,
           .idea = "resets the states in each call");

static kz_status narrow_counts(update args, const kz_context *context) {
    if (!args->counts || args->d_size == 0)
        return kz_hs_update(args, context);
    uint64_t high = args->counts[0] >> 32;
    KZ_TRY(kz_hs_update(args, context));
    args->counts[0] = high << 32 | (uint32_t)args->counts[0];
    return KZ_OK;
}
KZ_VARIANT(hs_update, narrow_counts, .role = KZ_MUTANT, .run = narrow_counts,
           .idea = "adds to a count in 32 bits, and loses the carry");

static kz_status decays_the_reading(update args, const kz_context *context) {
    size_t bytes = (size_t)(args->d_size * args->x_size) * sizeof(float);
    if (args->write_noise == 0 || bytes == 0)
        return kz_hs_update(args, context);
    kz_hs_update_args reading = *args, weights = *args;
    reading.w = malloc(bytes);
    if (!reading.w)
        return kz_case_out_of_memory();
    memcpy(reading.w, args->w, bytes);
    kz_status status = kz_hs_update(&reading, context);
    free(reading.w);
    weights.half_select = false;
    weights.write_noise = 0;
    return status == KZ_OK ? kz_hs_update(&weights, context) : status;
}
KZ_VARIANT(hs_update, decays_the_reading, .role = KZ_MUTANT, .run = decays_the_reading,
           .idea = "the decay reaches w_read alone, so the next step undoes it");

static kz_status forgets_words(update args, const kz_context *context) {
    int64_t cells = args->d_size * args->x_size, words = kz_hs_words(args->bl);
    float *w = malloc((size_t)(cells + 1) * sizeof *w);
    if (!w)
        return kz_case_out_of_memory();
    hs_physics physics = hs_physics_of(args);
    hs_features features = hs_features_of(args);
    for (int64_t i = 0; i < cells; i++) {
        int64_t row = i / args->x_size, column = i % args->x_size;
        hs_cell cell = hs_load_cell(args, features, (uint32_t)row, (uint32_t)column);
        uint32_t opposite = 0, counter = 0;
        for (int64_t at = 0; at < args->batch * words; at++) {
            uint32_t x = args->x_pulses[at * args->x_size + column];
            uint32_t d = args->d_pulses[at * args->d_size + row];
            if (at % words == 0) {
                opposite = (x ^ d) & 1;
                counter = cell.noise.key +
                          kz_hs_sample_key(args->seed, args->first_sample + (uint64_t)(at / words));
            } else {
                cell.state = 0;
            }
            hs_word word = hs_read_word(x, d, at % words ? ~0U : ~1U, opposite, &cell.state);
            hs_apply_word(&cell, &physics, features, word.steps, word.decays, opposite, counter);
            counter += (uint32_t)hs_popcount(word.steps) * KZ_HS_ORDINAL_STRIDE;
        }
        w[i] = cell.w;
    }
    kz_status status = kz_hs_update(args, context);
    memcpy(args->w, w, (size_t)cells * sizeof *w);
    free(w);
    return status;
}
KZ_VARIANT(hs_update, forgets_words, .role = KZ_MUTANT, .run = forgets_words,
           .idea = "the weights lose the state between one word of a train and the next");

static kz_status clamps_at_the_end(update args, const kz_context *context) {
    KZ_TRY(kz_hs_update(args, context));
    for (int64_t i = 0; i < args->d_size * args->x_size; i++)
        args->w[i] = fminf(fmaxf(args->w[i], args->w_min[i]), args->w_max[i]);
    return KZ_OK;
}
KZ_VARIANT(hs_update, clamps_at_the_end, .role = KZ_MUTANT, .run = clamps_at_the_end,
           .idea = "clamps every weight, and not only after a step");

static kz_status short_seed(update args, const kz_context *context) {
    WITH(update, seed &= UINT32_MAX);
}
KZ_VARIANT(hs_update, short_seed, .role = KZ_MUTANT, .run = short_seed,
           .idea = "keeps 32 bits of the seed");

static kz_status short_counter(update args, const kz_context *context) {
    WITH(update, first_sample &= UINT32_MAX);
}
KZ_VARIANT(hs_update, short_counter, .role = KZ_MUTANT, .run = short_counter,
           .idea = "keeps 32 bits of the first sample's number");

static kz_status flushes_weights(update args, const kz_context *context) {
    KZ_TRY(kz_hs_update(args, context));
    for (int64_t i = 0; i < args->d_size * args->x_size; i++)
        args->w[i] = isnormal(args->w[i]) ? args->w[i] : 0;
    return KZ_OK;
}
KZ_VARIANT(hs_update, flushes_weights, .role = KZ_MUTANT, .run = flushes_weights,
           .idea = "flushes a subnormal weight to 0, even where nothing happened");

static kz_status float_counts(update args, const kz_context *context) {
    KZ_TRY(kz_hs_update(args, context));
    for (int64_t i = 0; args->counts && i < args->d_size * KZ_HS_TRANSITIONS; i++)
        args->counts[i] = (uint64_t)fmin((double)args->counts[i], 0x1.fffffffffffffp63);
    return KZ_OK;
}
KZ_VARIANT(hs_update, float_counts, .role = KZ_MUTANT, .run = float_counts,
           .idea = "adds to the counts in float64");

/* Runs the right code, with a copy of one matrix in which no element is above 0. */
static kz_status run_negated(kz_hs_update_args *args, const float **matrix,
                             const kz_context *context) {
    int64_t cells = *matrix ? args->d_size * args->x_size : 0;
    float *copy = malloc((size_t)(cells + 1) * sizeof *copy);
    if (!copy)
        return kz_case_out_of_memory();
    for (int64_t i = 0; i < cells; i++)
        copy[i] = -fabsf((*matrix)[i]);
    *matrix = copy;
    kz_status status = kz_hs_update(args, context);
    free(copy);
    return status;
}

static kz_status falling_slopes(update args, const kz_context *context) {
    kz_hs_update_args changed = *args;
    return run_negated(&changed, &changed.slope_up, context);
}
KZ_VARIANT(hs_update, falling_slopes, .role = KZ_MUTANT, .run = falling_slopes,
           .idea = "takes it that a step up always shrinks as the weight grows");

/* Mutants of hs_pulses that are wrong in the last bits of a draw or of a gain, or in one value. */
#include "../trains.h"

typedef const kz_hs_pulses_args *pulses;

typedef enum { SHORT_DRAW, FIRES_ON_TIE, SHORT_START, WIDE_GAIN, WIDE_K, SHORT_MAXIMUM } fault;

static float largest(const float *values, int64_t first, int64_t count, fault f) {
    float most = 0;
    for (int64_t i = 0; i < (f == SHORT_MAXIMUM ? kz_min(count, 1 << 16) : count); i++)
        most = fmaxf(most, fabsf(values[first + i]));
    return most;
}

static hs_sample scale(pulses args, int64_t index, fault f) {
    float xm = largest(args->x, index * args->x_size, args->x_size, f);
    float dm = largest(args->d, index * args->d_size, args->d_size, f);
    hs_sample sample = hs_scale_sample(args, index, xm, dm);
    if (f == SHORT_START && args->pulse == KZ_HS_STREAM) {
        uint64_t draw = kz_hs_train_draws(args->seed, sample.number, KZ_HS_RUN_START, 0, 0).word[0];
        sample.run_start = 1 + (int)((draw >> 8) * (uint32_t)sample.length >> 24);
    }
    if (f == WIDE_GAIN && !args->update_management && sample.length > 0)
        sample.x_gain = (float)sqrt(args->lr / ((double)args->dw_min * sample.length));
    if (f == WIDE_K && args->bl_management && sample.length > 0)
        sample.length =
            (int)fmin(ceil((double)args->lr * xm * dm / args->dw_min), (double)args->bl);
    return sample;
}

/* Writes the x lines' stochastic slots again, by another comparison. */
static void compare_otherwise(pulses args, const hs_sample *sample, int64_t index, uint32_t line,
                              fault f) {
    uint32_t threshold = hs_threshold(sample, KZ_HS_X_LINE, args->x[index * args->x_size + line]);
    uint32_t *train = args->x_pulses + index * kz_hs_words(args->bl) * args->x_size + line;
    for (int slot = 1; slot <= sample->length && threshold > 0; slot++) {
        uint32_t draw =
            kz_hs_train_draws(args->seed, sample->number, KZ_HS_X_LINE, line, (uint32_t)slot / 4)
                .word[slot % 4];
        bool fires = f == SHORT_DRAW ? (draw & ~0xFFU) / 2 < threshold : draw / 2 <= threshold;
        train[slot / 32 * args->x_size] |= (uint32_t)fires << slot % 32;
    }
}

static kz_status run_with(pulses args, fault f) {
    bool compares = (f == SHORT_DRAW || f == FIRES_ON_TIE) && args->pulse == KZ_HS_STOCHASTIC;
    for (int64_t index = 0; index < args->batch && args->x_size + args->d_size > 0; index++) {
        hs_sample sample = scale(args, index, f);
        for (uint32_t line = 0; line < args->x_size; line++) {
            hs_write_train(args, &sample, index, KZ_HS_X_LINE, line,
                           args->x[index * args->x_size + line]);
            if (compares)
                compare_otherwise(args, &sample, index, line, f);
        }
        for (uint32_t line = 0; line < args->d_size; line++)
            hs_write_train(args, &sample, index, KZ_HS_D_LINE, line,
                           args->d[index * args->d_size + line]);
    }
    return KZ_OK;
}

static kz_status short_draws(pulses args, const kz_context *context) {
    return run_with(args, SHORT_DRAW);
}
KZ_VARIANT(hs_pulses, short_draws, .role = KZ_MUTANT, .run = short_draws,
           .idea = "keeps 24 bits of a slot's draw, as a float would");

static kz_status fires_on_a_tie(pulses args, const kz_context *context) {
    return run_with(args, FIRES_ON_TIE);
}
KZ_VARIANT(hs_pulses, fires_on_a_tie, .role = KZ_MUTANT, .run = fires_on_a_tie,
           .idea = "fires when a draw equals its threshold");

static kz_status short_start(pulses args, const kz_context *context) {
    return run_with(args, SHORT_START);
}
KZ_VARIANT(hs_pulses, short_start, .role = KZ_MUTANT, .run = short_start,
           .idea = "starts a stream from 24 bits of its draw");

static kz_status wide_gain(pulses args, const kz_context *context) {
    return run_with(args, WIDE_GAIN);
}
KZ_VARIANT(hs_pulses, wide_gain, .role = KZ_MUTANT, .run = wide_gain,
           .idea = "works a gain out in float64, so its last bit may differ");

static kz_status wide_k(pulses args, const kz_context *context) {
    return run_with(args, WIDE_K);
}
KZ_VARIANT(hs_pulses, wide_k, .role = KZ_MUTANT, .run = wide_k,
           .idea = "works k out in float64, so a train may be a slot off");

static kz_status short_maximum(pulses args, const kz_context *context) {
    return run_with(args, SHORT_MAXIMUM);
}
KZ_VARIANT(hs_pulses, short_maximum, .role = KZ_MUTANT, .run = short_maximum,
           .idea = "looks for the largest value among the first 65,536 lines");

/* From a sample's largest values to a line's pulse train, a word at a time. The CPU variant and the
 * kernels share this arithmetic, so it is tested without a GPU. It has no sum of floats, and so
 * nothing that a compiler could contract. */
#ifndef KZOO_HS_TRAINS_H
#define KZOO_HS_TRAINS_H

#include "../hs.h"

#include <float.h>
#include <hs_draws.h>
#include <math.h>

typedef struct {
    uint64_t number; /* since the tile was made */
    int length;      /* L, or 0 if nothing fires */
    int run_start;   /* of a stream on the d lines */
    float x_gain, d_gain;
} hs_sample;

KZ_INLINE hs_sample hs_scale_sample(const kz_hs_pulses_args *args, int64_t index, float xm,
                                    float dm) {
    hs_sample sample = {KZ_HS_FIRST_SAMPLE(args) + (uint64_t)index, 0, 1, 0, 0};
    float k = args->lr * xm * dm / args->dw_min, bl = (float)(int)args->bl;
    if (!(k > 0))
        return sample;
    sample.length = args->bl_management && k < bl ? (int)ceilf(k) : (int)args->bl;
    sample.x_gain = sample.d_gain = sqrtf(args->lr / (args->dw_min * (float)sample.length));
    if (args->update_management) {
        float balance = sqrtf(xm) / sqrtf(dm);
        if (k > bl)
            balance *= sqrtf((k < FLT_MAX ? k : FLT_MAX) / bl);
        sample.x_gain /= balance;
        sample.d_gain *= balance;
    }
    if (args->pulse == KZ_HS_STREAM) {
        uint64_t draw = kz_hs_train_draws(args->seed, sample.number, KZ_HS_RUN_START, 0, 0).word[0];
        sample.run_start += (int)(draw * (uint32_t)sample.length >> 32);
    }
    return sample;
}

/* A line's probability of firing, in units of 2^-31. Infinity times 0 counts as 0. */
KZ_INLINE uint32_t hs_threshold(const hs_sample *sample, kz_hs_source side, float value) {
    float probability = (side == KZ_HS_X_LINE ? sample->x_gain : sample->d_gain) * fabsf(value);
    return probability >= 1 ? 1U << 31 : probability > 0 ? (uint32_t)(probability * 0x1p31F) : 0;
}

KZ_INLINE int hs_run_length(const hs_sample *sample, uint32_t threshold, uint32_t draw) {
    return (int)(((uint64_t)(uint32_t)sample->length * threshold + draw / 2) >> 31);
}

/* The bits of a word that stand for slots before `end`. */
KZ_INLINE uint32_t hs_slots_before(int end, int word) {
    int bits = end - 32 * word;
    return bits <= 0 ? 0 : bits >= 32 ? ~0U : (1U << bits) - 1;
}

KZ_INLINE uint32_t hs_slots_from_to(int first, int end, int word) {
    return hs_slots_before(end, word) & ~hs_slots_before(first, word);
}

/* Bits past the train's length are left for the caller to clear. A block of Philox serves four
 * slots, and four blocks at a time give the multiplier independent work. */
KZ_INLINE uint32_t hs_stochastic_word(uint64_t seed, const hs_sample *sample, kz_hs_source side,
                                      uint32_t line, uint32_t threshold, int word) {
    uint32_t bits = 0;
    for (int half = 0; half < 2 && 32 * word + 16 * half <= sample->length; half++) {
        uint32_t fired = 0;
        for (int block = 3; block >= 0; block--) {
            kz_philox_block draws = kz_hs_train_draws(seed, sample->number, side, line,
                                                      (uint32_t)(8 * word + 4 * half + block));
            /* The difference is negative just when the slot fires. */
            for (int i = 3; i >= 0; i--)
                fired = fired << 1 | (draws.word[i] / 2 - threshold) >> 31;
        }
        bits |= fired << 16 * half;
    }
    return bits;
}

/* Writes every word of one line's train. */
KZ_INLINE void hs_write_train(const kz_hs_pulses_args *args, const hs_sample *sample, int64_t index,
                              kz_hs_source side, uint32_t line, float value) {
    int words = kz_hs_words(args->bl), end = sample->length + 1;
    int64_t lines = side == KZ_HS_X_LINE ? args->x_size : args->d_size;
    uint32_t *train =
        (side == KZ_HS_X_LINE ? args->x_pulses : args->d_pulses) + index * words * lines + line;
    uint32_t threshold = hs_threshold(sample, side, value);
    int run_start = side == KZ_HS_X_LINE ? 1 : sample->run_start, run_end = run_start;
    if (args->pulse == KZ_HS_STREAM)
        run_end +=
            hs_run_length(sample, threshold,
                          kz_hs_train_draws(args->seed, sample->number, side, line, 0).word[0]);
    for (int word = 0; word < words; word++) {
        uint32_t bits = args->pulse == KZ_HS_STREAM
                            ? hs_slots_from_to(run_start, run_end, word) |
                                  hs_slots_before(run_end - sample->length, word)
                            : hs_stochastic_word(args->seed, sample, side, line, threshold, word);
        train[word * lines] = (bits & hs_slots_from_to(1, end, word)) | (word == 0 && value < 0);
    }
}

#endif

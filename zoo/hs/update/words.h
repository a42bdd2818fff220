/* 32 slots at once. The CPU variant and the tuned kernels share this bit arithmetic, so it is
 * tested without a GPU.
 *
 * Adding the empty slots to a mask that is shifted up by one carries each of its bits across the
 * gap to the next pulse. That pairs every half-select with the event after it. Within a sample the
 * signs are fixed, so the class changes just when the line does. Only a word's first event needs
 * the state that the cell came in with. */
#ifndef KZOO_HS_WORDS_H
#define KZOO_HS_WORDS_H

#include "cell.h"

KZ_INLINE int hs_popcount(uint32_t bits) {
#ifdef __CUDA_ARCH__
    return __popc(bits);
#else
    return __builtin_popcount(bits);
#endif
}

KZ_INLINE uint32_t hs_halves(int low, int high) {
    HS_KEEP("r", low);
    return (uint32_t)(low + high * 0x10000);
}

/* An entry says how a cell comes into a word: 8 (old state) + 4 (opposite signs) + the line of the
 * first event, 1 for x and 2 for d, or 0 if that is no half-select. */
enum { HS_ENTRIES = 8 * (KZ_HS_MAX_STATE + 1) };

/* A bit for each entry that changes the class: to 2 or 3 from 1 and 4, to 1 or 4 from 2 and 3. */
#define HS_DECAYING_ENTRIES UINT64_C(0x2442422400)

typedef struct {
    uint32_t steps;  /* the coincidences */
    uint32_t decays; /* never in a slot of `steps`; the entry's decay is at bit 0 */
    uint32_t entry;
    /* Transitions inside the word: to the x line in the low half, to the d line in the high. */
    uint32_t from_x, from_d;
} hs_word;

/* `slots` are the bits of x and d that count, and `opposite` is 0 or 1. Moves *state to the end of
 * the word. */
KZ_INLINE hs_word hs_read_word(uint32_t x, uint32_t d, uint32_t slots, uint32_t opposite,
                               uint32_t *state) {
    uint32_t x_only = x & ~d & slots, d_only = d & ~x & slots, gap = ~((x | d) & slots);
    hs_word word = {x & d & slots};
    HS_KEEP("r", x_only);
    HS_KEEP("r", d_only);
    HS_KEEP("r", gap);
    uint32_t after_x = 2 * x_only + gap, after_d = 2 * d_only + gap, after_start = 1 + gap;
    word.entry = 8 * *state + 4 * opposite;
    HS_KEEP("r", word.entry);
    if (after_start & x_only)
        word.entry += 1;
    HS_KEEP("r", word.entry);
    if (after_start & d_only)
        word.entry += 2;
    word.decays = (after_x & d_only) | (after_d & x_only) |
                  ((uint32_t)(HS_DECAYING_ENTRIES >> word.entry) & 1);
    word.from_x = hs_halves(hs_popcount(after_x & x_only), hs_popcount(after_x & d_only));
    word.from_d = hs_halves(hs_popcount(after_d & x_only), hs_popcount(after_d & d_only));
    /* Of masks with no bit in common, the greatest holds the last event. */
    if (x_only > d_only)
        *state = 2 * opposite + 1;
    if (d_only > x_only)
        *state = 2 * opposite + 2;
    if (word.steps > (x_only | d_only))
        *state = 0;
    return word;
}

/* The entry that stands for a transition, 4 (old - 1) + new - 1. */
KZ_INLINE uint32_t hs_entry_of(uint32_t transition) {
    return 8 * (transition / 4 + 1) + 2 * (transition & 2) + (transition & 1) + 1;
}

/* Whether a transition keeps the signs, as all of those inside a word do. */
KZ_INLINE bool hs_keeps_signs(uint32_t transition) {
    return (transition >> 3 & 1) == (transition >> 1 & 1);
}

/* Takes a word's steps and decays in order. `counter` is that of the sample's last step so far, or
 * of ordinal 0. */
KZ_INLINE void hs_apply_word(hs_cell *cell, const hs_physics *physics, hs_features features,
                             uint32_t steps, uint32_t decays, bool up, uint32_t counter) {
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
    while (steps) {
        uint32_t not_first = steps - 1;
        HS_KEEP("r", not_first);
        if (features.half_select)
            hs_decay(cell, physics, (float)hs_popcount(decays & not_first));
        counter += KZ_HS_ORDINAL_STRIDE;
        hs_step(cell, physics, features, up, counter);
        decays &= ~not_first;
        steps &= not_first;
    }
    if (features.half_select)
        hs_decay(cell, physics, (float)hs_popcount(decays));
}

#endif

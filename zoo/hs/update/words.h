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

/* An entry says how a cell comes into a word: 8 (old state) + 4 (opposite signs) + 2 (the first
 * event has a d pulse) + (it has an x pulse). */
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

/* x and d hold no signs, and `opposite` is 0 or 1. Moves *state to the end of the word. */
KZ_INLINE hs_word hs_read_word(uint32_t x, uint32_t d, uint32_t opposite, uint32_t *state) {
    uint32_t events = x | d, x_only = x & ~d, d_only = d & ~x, not_first = events - 1;
    uint32_t after_x = 2 * x_only + ~events, after_d = 2 * d_only + ~events;
    hs_word word;
    word.steps = x & d;
    word.entry = 8 * *state + 4 * opposite + ((d & ~not_first) ? 2 : 0) + ((x & ~not_first) != 0);
    word.decays = (after_x & d_only) | (after_d & x_only) |
                  ((uint32_t)(HS_DECAYING_ENTRIES >> word.entry) & 1);
    word.from_x = (uint32_t)(hs_popcount(after_x & x_only) + (hs_popcount(after_x & d_only) << 16));
    word.from_d = (uint32_t)(hs_popcount(after_d & x_only) + (hs_popcount(after_d & d_only) << 16));
    /* Of masks with no bit in common, the greatest holds the last event. */
    uint32_t last = word.steps > (x ^ d) ? 0 : 2 * opposite + (x > d ? 1 : 2);
    *state = events ? last : *state;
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
        if (features.half_select)
            hs_decay(cell, physics, hs_popcount(decays & not_first));
        counter += KZ_HS_ORDINAL_STRIDE;
        hs_step(cell, physics, features, up, counter);
        decays &= ~not_first;
        steps &= not_first;
    }
    if (features.half_select)
        hs_decay(cell, physics, hs_popcount(decays));
}

#endif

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

/* value + amount if any of `bits` is set. Left to itself, nvcc adds and then selects. */
KZ_INLINE uint32_t hs_add_if(uint32_t value, uint32_t amount, uint32_t bits) {
#ifdef __CUDA_ARCH__
    asm("{ .reg .pred p; setp.ne.u32 p, %2, 0; @p add.u32 %0, %0, %1; }"
        : "+r"(value)
        : "r"(amount), "r"(bits));
    return value;
#else
    return value + (bits ? amount : 0);
#endif
}

/* An entry says how a cell comes into a word: 2 (old state) + (opposite signs), plus one of these
 * if the first event is a half-select. */
enum { HS_ENTERS_BY_X = 10, HS_ENTERS_BY_D = 20, HS_ENTRIES = 32 };

/* A bit for each entry that changes the class. From states 1 to 4, x does so with opposite, same,
 * same and opposite signs, and d with the others. */
#define HS_DECAYING_ENTRIES (0x258U << HS_ENTERS_BY_X | 0x1A4U << HS_ENTERS_BY_D)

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
    uint32_t x_only = x & ~d & slots, d_only = d & ~x & slots, events = (x | d) & slots;
    hs_word word = {x & d & slots};
    HS_KEEP("r", x_only);
    HS_KEEP("r", d_only);
    uint32_t gap = ~events;
    HS_KEEP("r", gap);
    uint32_t after_x = 2 * x_only + gap, after_d = 2 * d_only + gap, after_start = 1 + gap;
    word.entry = hs_add_if(2 * *state + opposite, HS_ENTERS_BY_X, after_start & x_only);
    word.entry = hs_add_if(word.entry, HS_ENTERS_BY_D, after_start & d_only);
    uint32_t entry_decays = HS_DECAYING_ENTRIES >> word.entry % HS_ENTRIES & 1;
    word.decays = (after_x & d_only) | (after_d & x_only) | entry_decays;
    word.from_x = hs_halves(hs_popcount(after_x & x_only), hs_popcount(after_x & d_only));
    word.from_d = hs_halves(hs_popcount(after_d & x_only), hs_popcount(after_d & d_only));
    /* Of masks with no bit in common, the greatest holds the last event. */
    uint32_t last = 2 * opposite + (x_only > d_only ? 1 : 2);
    if (events)
        *state = word.steps > (x_only | d_only) ? 0 : last;
    return word;
}

/* The entry that stands for a transition, 4 (old - 1) + new - 1. */
KZ_INLINE uint32_t hs_entry_of(uint32_t transition) {
    return 2 * (transition / 4 + 1) + (transition >> 1 & 1) +
           (transition & 1 ? HS_ENTERS_BY_D : HS_ENTERS_BY_X);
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

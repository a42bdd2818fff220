/* A cell's class as a carry. words.h needs a special case for the state that a cell brings into a
 * word. Here each class has a chain of additions: the carry into a word says that the cell comes in
 * that class, and the carry out that it leaves in it. So a word's first event is like any other.
 *
 * A state is a class and a sign: 0 if x and d had the same sign in the cell's last event, and 1 if
 * they had opposite signs. This is plain C, so it is tested without a GPU. */
#ifndef KZOO_HS_CHAINS_H
#define KZOO_HS_CHAINS_H

#include "words.h"

enum { HS_P, HS_Q, HS_CLASSES };

KZ_INLINE uint32_t hs_state_in(uint32_t of_class, uint32_t sign) {
    return sign ? 4 - of_class : 1 + of_class;
}

/* A sign is kept as a mark, which has a 1 in the two bytes of that half. */
enum { HS_MARK = 0x101, HS_MARK_TO_OPPOSITE = HS_MARK * 0xFFFF };

typedef struct {
    uint32_t in[HS_CLASSES]; /* bit 31 is the carry, and the others mean nothing */
    uint32_t mark;
} hs_chains;

KZ_INLINE hs_chains hs_chains_of(uint32_t state) {
    hs_chains chains = {{0x48000000U << state, 0x30000000U << state},
                        HS_MARK + (state > 2 ? (uint32_t)HS_MARK_TO_OPPOSITE : 0)};
    return chains;
}

KZ_INLINE uint32_t hs_state_of(const hs_chains *chains) {
    uint32_t state = hs_state_in(chains->in[HS_Q] >> 31, chains->mark != HS_MARK);
    return (chains->in[HS_P] | chains->in[HS_Q]) >> 31 ? state : 0;
}

/* ---- Counts ---- */

/* A byte gains at most 1 in a word. */
enum { HS_MOVES_WORDS = 255 };

/* The transitions of one lane. Most are counted by their classes and their new sign alone. Only a
 * word's first can change the sign, and those that do are also counted apart. */
typedef struct {
    /* Sums of marks, by 2 (old class) + new class. Q to P includes P to Q, since the two together
     * are the decays, which have to be counted anyway. */
    uint32_t marks[HS_CLASSES * HS_CLASSES];
    /* By the new class, a byte for each 2 (old sign) + old class. */
    uint32_t crossings[HS_CLASSES];
} hs_moves;

/* The transitions from one class to another. These can be summed over a warp. */
typedef struct {
    uint32_t to_same, to_opposite; /* by the new sign */
    uint32_t crossings;            /* a half for each old sign */
} hs_class_moves;

KZ_INLINE hs_class_moves hs_moves_between(const hs_moves *moves, uint32_t classes) {
    const uint32_t over_mark = 0xFF00FF01; /* times HS_MARK, this is 1 */
    uint32_t marks = moves->marks[classes] - (classes == 2 ? moves->marks[1] : 0);
    uint32_t halves = marks * over_mark;
    hs_class_moves between = {halves & 0xFFFF, halves >> 16,
                              moves->crossings[classes % 2] >> 8 * (classes / 2) & 0xFF00FF};
    return between;
}

/* `signs` is 2 (old sign) + new sign. */
KZ_INLINE uint32_t hs_moves_with(hs_class_moves between, uint32_t signs) {
    uint32_t crossings = signs % 2 ? between.crossings & 0xFFFF : between.crossings >> 16;
    uint32_t all = signs % 2 ? between.to_opposite : between.to_same;
    return signs / 2 == signs % 2 ? all - crossings : crossings;
}

KZ_INLINE uint32_t hs_transition_of(uint32_t classes, uint32_t signs) {
    return 4 * (hs_state_in(classes / 2, signs / 2) - 1) + hs_state_in(classes % 2, signs % 2) - 1;
}

/* ---- A word ---- */

/* PTX that sets d to `a op b`, whose truth table is given too, and p to whether q is set or d is
 * not 0. From CUDA 12.2 that is one instruction. */
#if defined(__CUDACC__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1202
#define HS_LOGIC_TEST(op, table, d, a, b) "lop3.or.b32 " d "|p, " a ", " b ", 0, " table ", q;"
#else
#define HS_LOGIC_TEST(op, table, d, a, b)                                                          \
    op ".b32 " d ", " a ", " b "; setp.ne.or.u32 p, " d ", 0, q;"
#endif

#define HS_AND_TEST(d, a, b) HS_LOGIC_TEST("and", "0xC0", d, a, b)
#define HS_OR_TEST(d, a, b) HS_LOGIC_TEST("or", "0xFC", d, a, b)

KZ_INLINE uint32_t hs_shift_in(uint32_t bits, uint32_t from_top_of) {
#ifdef __CUDA_ARCH__
    return __funnelshift_l(from_top_of, bits, 1);
#else
    return bits << 1 | from_top_of >> 31;
#endif
}

/* Left to itself, nvcc takes c apart again. */
KZ_INLINE uint32_t hs_and_or(uint32_t a, uint32_t b, uint32_t c) {
#ifdef __CUDA_ARCH__
    asm("lop3.b32 %0, %1, %2, %0, 0xEA;" : "+r"(c) : "r"(a), "r"(b));
    return c;
#else
    return (a & b) | c;
#endif
}

/* All ones in the even bytes if the cell is in class P, and in the odd bytes if it is in Q. */
KZ_INLINE uint32_t hs_class_bytes(const hs_chains *chains) {
#ifdef __CUDA_ARCH__
    uint32_t bytes;
    asm("prmt.b32 %0, %1, %2, 0xFBFB;"
        : "=r"(bytes)
        : "r"(chains->in[HS_P]), "r"(chains->in[HS_Q]));
    return bytes;
#else
    return (chains->in[HS_P] >> 31) * 0x00FF00FF + (chains->in[HS_Q] >> 31) * 0xFF00FF00;
#endif
}

/* Gives a word's events, and keeps its sign if there are any. `flip` is all ones for opposite
 * signs. A multiplication does it, because the unit that would select is the busiest. */
KZ_INLINE uint32_t hs_mark_events(hs_chains *chains, uint32_t x, uint32_t d, uint32_t flip) {
    uint32_t events = x | d, per_flip = 0 - (uint32_t)HS_MARK_TO_OPPOSITE, same = HS_MARK;
#ifdef __CUDA_ARCH__
    asm("{ .reg .pred p, q; setp.ne.u32 q, 0, 0;" /* q is false */
        HS_OR_TEST("%0", "%2", "%3") "@!p bra done; mad.lo.u32 %1, %4, %5, %6; done: }"
        : "=&r"(events), "+r"(chains->mark)
        : "r"(x), "r"(d), "r"(flip), "r"(per_flip), "r"(same));
#else
    if (events)
        chains->mark = flip * per_flip + same;
#endif
    return events;
}

/* Takes the chains through a word, and gives its decays. x and d hold only slots, and `opposite` is
 * 0 or 1. Unless the word is `full`, their bit 31 is 0. That bit of a sum then catches the carry,
 * and a chain takes one instruction. */
KZ_INLINE uint32_t hs_advance(hs_chains *chains, hs_moves *moves, uint32_t x, uint32_t d,
                              uint32_t opposite, bool full) {
    uint32_t flip = 0 - opposite, mark = HS_MARK + opposite * HS_MARK_TO_OPPOSITE;
    HS_KEEP("r", flip);
    HS_KEEP("r", mark);
    uint32_t crossing = hs_class_bytes(chains) & chains->mark & ~mark;
    uint32_t events = hs_mark_events(chains, x, d, flip), gap = (full ? ~0U : ~0U >> 1) - events;
    HS_KEEP("r", gap);
    /* The events that put the cell in a class; and among all events, those that find it there. */
    uint32_t to[] = {(x ^ d) & (x ^ flip), (x ^ d) & (d ^ flip)}, from[HS_CLASSES];
    for (int i = 0; i < HS_CLASSES; i++) {
        HS_KEEP("r", to[i]);
        from[i] = hs_shift_in(to[i], chains->in[i]) + gap;
        /* Over an empty slot, the sum's bit is the inverse of the carry. */
        chains->in[i] = full ? to[i] | (gap & ~from[i]) : from[i];
        /* Of the events, only the first is still set in their negative. */
        moves->crossings[i] = hs_add_if(moves->crossings[i], crossing, (0 - events) & to[i]);
    }
    uint32_t p_to_q = from[HS_P] & to[HS_Q];
    uint32_t decays = hs_and_or(from[HS_Q], to[HS_P], p_to_q);
    const uint32_t masks[] = {from[HS_P] & to[HS_P], p_to_q, decays, from[HS_Q] & to[HS_Q]};
    for (int i = 0; i < HS_CLASSES * HS_CLASSES; i++)
        moves->marks[i] += (uint32_t)hs_popcount(masks[i]) * mark;
    return decays;
}

#endif

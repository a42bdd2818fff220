/* The pulsed update of an analog crossbar, w <- w - lr d x^T, with half-select disturbance.
 * docs/hs.md explains the model, and reference/hs_draws.h defines every random draw.
 *
 * Trains. With words = bl / 32 + 1, the trains of n lines are [batch, words, n]. Bit 0 of word 0 is
 * the sign, 1 for negative, and slot t = 1 ... bl is bit t % 32 of word t / 32. Other bits are 0.
 *
 * hs_pulses. For each sample, with xm = max|x| and dm = max|d|, in float32 and in this order:
 *
 *     k = ((lr xm) dm) / dw_min                   nothing fires unless k > 0
 *     L = bl, or min(ceil(k), bl) with bl_management
 *     g = sqrt(lr / (dw_min L))
 *     r = 1, or with update_management sqrt(xm) / sqrt(dm),
 *         and then times sqrt(min(k, FLT_MAX) / bl) if k > bl
 *     T = floor(2^31 min(1, (g / r) |x|)) on an x line, and with (g r) |d| on a d line
 *
 * A stochastic slot up to L fires if its draw / 2 < T. A stream fires (L T + draw / 2) >> 31 slots
 * in a row: from slot 1 on x lines, and on d lines from slot 1 + (L draw >> 32), wrapping at L.
 *
 * hs_update. Each cell takes the samples in order, and the slots in order within each:
 *
 *     pulses    same signs           opposite signs
 *     x only    state 1              state 3
 *     d only    state 2              state 4
 *     both      state 0, step down   state 0, step up
 *
 * States 1 and 4 are class P, and 2 and 3 class Q. A change of class multiplies w by `decay`, with
 * no clamp. With `track`, a half-select from a state other than 0 adds 1 to
 * counts[row, 4 (old - 1) + new - 1]. A step adds or subtracts, with G = 1 + noise xi,
 *
 *     constant: step G      linear: (step + slope w) G      linear_additive: step G + slope w
 *
 * and then clamps w to [w_min, w_max]. Without `half_select` there are only the steps. With
 * write_noise > 0, a cell that stepped or decayed gets w_read = w + write_noise dw_min xi.
 *
 * Shapes. Matrices are dense, row-major [d_size, x_size], and aligned to their elements. Any size
 * may be 0. No buffers overlap.
 *
 * Accuracy. Trains, states and counts are exact. With u = 2^-24, a weight's bound E starts at 0 and
 * follows the weight, whose value before each event is w:
 *
 *     decay   E <- decay E + 6 u |w|
 *     step    E <- |dw'/dw| E + 2 u |w| + (step + |slope w|) (2^-14 noise + 6 u (1 + noise |xi|))
 *
 * The first 6 lets n decays be one hardware 2^(n log2 decay): 4 u for the instruction, u for the
 * product, and 2 n u |ln decay| decay for the exponent, which is under n u. A decay of 1 is exact.
 * A step rounds at most twice at the size of w, and six times at its own. The terms of xi's
 * polynomial sum to less than 40, and each is within 18 u with a hardware logarithm, so xi is
 * within 2^-14. The clamp applies to w - E and w + E too, so E never passes the distance between
 * the limits. Each event may also lose 2^-126 to underflow, and a run of decays whose product is
 * below 2^-126 may give 0. A weight with no events stays as it is, even a subnormal one.
 *
 * Over a long batch, decay takes an early event below E, and E passes a step's last bits. So the
 * harness also holds such a case to the same bound on three sets of trains that keep E small:
 *
 *     every step    A coincidence in each word, no decays, equal steps up and down, and distant
 *                   limits. After n steps, |w| is about sqrt(n) steps, so E is about
 *                   n (2^-14 noise + 6 u) + 2 u n^1.5 steps. With a noise of 0.3, that is 2% of a
 *                   step at n = 1024, and a quarter of one at the limit of 8192.
 *     few events    Random trains, on which each x line meets each d line in about one sample. E is
 *                   that of a batch of 1, and of about sqrt(batch) decays.
 *     every decay   Up to three decays in each word, and no steps, so E = 6 u n |w| / decay. n is
 *                   such that this is under a quarter of a decay, and decay^n above e^-64.
 *
 * Where a batch would pass such a limit on n, the columns take the samples in turn. */
#ifndef KZOO_HS_H
#define KZOO_HS_H

#include <kzoo/variant.h>

KZ_BEGIN_C

enum {
    KZ_HS_MAX_BL = 1023,
    KZ_HS_MAX_LINES = INT32_MAX, /* for x_size and d_size */
    KZ_HS_FRESH_STATE = 1,
    KZ_HS_MAX_STATE = 4,
    KZ_HS_TRANSITIONS = 16
};

typedef enum { KZ_HS_STOCHASTIC, KZ_HS_STREAM } kz_hs_pulse;
typedef enum { KZ_HS_CONSTANT, KZ_HS_LINEAR, KZ_HS_LINEAR_ADDITIVE } kz_hs_model;

KZ_INLINE int kz_hs_words(int64_t bl) {
    return (int)(bl / 32) + 1;
}

/* `size` is the struct's sizeof. `first_sample` is how many samples the tile has had before. Where
 * `samples_before` is not NULL, that word of the device's memory is added to it. A captured graph
 * that advances the word then makes new draws each time that it runs. */
typedef struct {
    size_t size;
    int64_t x_size, d_size, batch, bl;
    uint64_t seed, first_sample;
    float lr, dw_min;
    kz_hs_pulse pulse;
    bool bl_management, update_management;
    const float *x, *d; /* [batch, x_size] and [batch, d_size] */
    uint32_t *x_pulses, *d_pulses;
    const uint64_t *samples_before;
} kz_hs_pulses_args;

/* A buffer that the settings do not call for is never touched, and may be NULL. */
typedef struct {
    size_t size;
    int64_t x_size, d_size, batch, bl;
    uint64_t seed, first_sample;
    float decay, noise, write_noise, dw_min;
    kz_hs_model model;
    bool half_select, track;
    const uint32_t *x_pulses, *d_pulses;
    const float *step_up, *step_down, *w_min, *w_max;
    const float *slope_up, *slope_down; /* unless the model is constant */
    float *w;
    float *w_read;    /* with write_noise > 0 */
    uint8_t *state;   /* with half_select */
    uint64_t *counts; /* [d_size, 16], with half_select and track */
    const uint64_t *samples_before;
} kz_hs_update_args;

/* The number of the first sample of a call of either op, for code that runs on its device. */
#define KZ_HS_FIRST_SAMPLE(args)                                                                   \
    ((args)->first_sample + ((args)->samples_before ? *(args)->samples_before : 0))

/* Run the best variant for the context's device. Neither needs a workspace. On the CPU they also
 * check the buffers' contents, as below; on a GPU that is left to the caller. */
kz_status kz_hs_pulses(const kz_hs_pulses_args *args, const kz_context *context);
kz_status kz_hs_update(const kz_hs_update_args *args, const kz_context *context);

/* Check the arguments and the contents of their buffers, which must be on the host. They refuse,
 * with its position, a value that is not finite, a step that is not positive, a w_min above its
 * w_max, a state above 4, and a pulse after slot bl. */
kz_status kz_hs_pulses_check(const kz_hs_pulses_args *args);
kz_status kz_hs_update_check(const kz_hs_update_args *args);

KZ_END_C
#endif

/* Every random draw of the half-select ops, as a function of the seed and a position. Like
 * philox.h, this is shared by the reference and the variants. A `sample` is counted from the making
 * of the tile, so draws do not depend on how samples are split into calls. */
#ifndef KZOO_HS_DRAWS_H
#define KZOO_HS_DRAWS_H

#include "philox.h"

/* ---- Pulse trains ---- */

typedef enum { KZ_HS_X_LINE, KZ_HS_D_LINE, KZ_HS_RUN_START } kz_hs_source;

/* Slot t of a line draws word t % 4 of block t / 4. No slot is numbered 0, so that draw rounds a
 * stream's length. A sample's runs on d lines start from draw 0 of line 0 of KZ_HS_RUN_START. */
KZ_INLINE kz_philox_block kz_hs_train_draws(uint64_t seed, uint64_t sample, kz_hs_source source,
                                            uint32_t line, uint32_t block) {
    return kz_philox(seed, (uint32_t)sample, (uint32_t)(sample >> 32), line,
                     (uint32_t)source << 16 | block);
}

/* ---- Noise ----
 * Philox would cost more than the rest of a step. A draw here mixes, in two multiplications,
 *
 *     counter = sample key + cell key + ordinal * KZ_HS_ORDINAL_STRIDE
 *
 * where a cell's steps in a sample have the ordinals 1, 2, ..., and its write noise has 0. */

#define KZ_HS_ORDINAL_STRIDE 0x9E3779B9U

/* The finaliser of SplitMix64 (Steele, Lea and Flood, 2014), with Stafford's constants. */
KZ_INLINE uint64_t kz_hs_scramble(uint64_t z) {
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9U;
    z = (z ^ z >> 27) * 0x94D049BB133111EBU;
    return z ^ z >> 31;
}

KZ_INLINE uint32_t kz_hs_key_from_scrambled(uint64_t scrambled_seed, uint64_t sample) {
    return (uint32_t)kz_hs_scramble(scrambled_seed + (sample + 1) * 0x9E3779B97F4A7C15U);
}

KZ_INLINE uint32_t kz_hs_sample_key(uint64_t seed, uint64_t sample) {
    return kz_hs_key_from_scrambled(kz_hs_scramble(seed), sample);
}

/* Cells whose keys collide differ in their salt, so no two cells share a stream. */
typedef struct {
    uint32_t key, salt;
} kz_hs_cell_key;

KZ_INLINE kz_hs_cell_key kz_hs_key_of_cell(uint32_t row, uint32_t column) {
    kz_hs_cell_key cell = {row * 0xC2B2AE3DU + column * 0x85EBCA77U, column * 0x85EBCA77U};
    return cell;
}

/* Uniform within +-(1 - 2^-23). Both operations round to nearest, on any device. */
KZ_INLINE float kz_hs_uniform(uint32_t bits) {
    return (float)(int32_t)bits * 0x1.fffffcp-32F;
}

KZ_INLINE uint32_t kz_hs_noise_bits(uint32_t counter, uint32_t salt) {
    uint64_t product = (uint64_t)counter * 0xD2511F53U;
    return ((uint32_t)(product >> 32) ^ (uint32_t)product ^ salt) * 0xCD9E8D57U;
}

KZ_INLINE float kz_hs_noise_uniform(uint32_t counter, uint32_t salt) {
    return kz_hs_uniform(kz_hs_noise_bits(counter, salt));
}

/* A uniform u becomes the normal draw u P(log2(1 - u^2)), and these are P's coefficients from the
 * constant up. They are a weighted minimax fit to the normal quantile: within 0.002 of it out to 4
 * standard deviations, and within 0.008 out to the last draw, at 5.29. */
enum { KZ_HS_NORMAL_TERMS = 6 };
#define KZ_HS_NORMAL_COEFFICIENTS                                                                  \
    {1.250165, -0.232848, 0.005991014, 0.001153107, 5.590217e-05, 9.318054e-07}

#endif

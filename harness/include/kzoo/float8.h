/* The two 8-bit floating-point formats, for host code and kernels. Narrowing rounds to nearest,
 * ties to even.
 *
 * e4m3 is PyTorch's float8_e4m3fn and CUDA's __nv_fp8_e4m3. It has no infinity, so kz_to_e4m3 gives
 * NaN for a magnitude over 464. e5m2 is the top byte of an f16, and overflows to infinity. To
 * saturate instead, as CUDA's conversions do, write kz_to_e4m3(kz_saturate(x, KZ_E4M3_MAX)). */
#ifndef KZOO_FLOAT8_H
#define KZOO_FLOAT8_H

#include <kzoo/float16.h>

#define KZ_E4M3_MAX 448.0F
#define KZ_E5M2_MAX 57344.0F

/* Brings a value, even an infinite one, within +-largest. A NaN stays. */
KZ_INLINE float kz_saturate(float value, float largest) {
    return value > largest ? largest : value < -largest ? -largest : value;
}

/* The code of a float's magnitude in a narrower format, as if its exponents had no upper end. */
KZ_INLINE uint32_t kz_round_magnitude(uint32_t magnitude, uint32_t mantissa_bits, uint32_t bias) {
    uint32_t dropped = 23 - mantissa_bits, odd = (magnitude >> dropped) & 1;
    uint32_t normal =
        (magnitude - ((127 - bias) << 23) + (1U << (dropped - 1)) - 1 + odd) >> dropped;
    /* Floats from `step` up are as far apart as the format's subnormals: the addition rounds. */
    uint32_t step = (128 - bias + dropped) << 23;
    uint32_t subnormal = kz_float_bits(kz_bits_float(magnitude) + kz_bits_float(step)) - step;
    return kz_select_bits(magnitude < (128 - bias) << 23, subnormal, normal);
}

KZ_INLINE uint8_t kz_to_e4m3(float value) {
    uint32_t bits = kz_float_bits(value), code = kz_round_magnitude(bits & 0x7FFFFFFF, 3, 7);
    return (uint8_t)((bits >> 24 & 0x80) | kz_select_bits(code > 0x7F, 0x7F, code));
}

KZ_INLINE uint8_t kz_to_e5m2(float value) {
    uint32_t bits = kz_float_bits(value), magnitude = bits & 0x7FFFFFFF;
    uint32_t code = kz_round_magnitude(magnitude, 2, 15);
    code = kz_select_bits(code > 0x7C, 0x7C, code);
    return (uint8_t)((bits >> 24 & 0x80) | kz_select_bits(magnitude > 0x7F800000, 0x7E, code));
}

/* Its bits, placed in an f16, stand for 1/256 of its value. */
KZ_INLINE float kz_from_e4m3(uint8_t stored) {
    uint32_t magnitude = stored & 0x7FU;
    uint32_t bits = kz_select_bits(magnitude == 0x7F, 0x7E00, magnitude << 7);
    return 256 * kz_from_f16((uint16_t)((stored & 0x80U) << 8 | bits));
}

KZ_INLINE float kz_from_e5m2(uint8_t stored) {
    return kz_from_f16((uint16_t)(stored << 8));
}

#endif

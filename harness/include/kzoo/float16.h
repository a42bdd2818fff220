/* The two 16-bit floating-point formats, for host code and kernels. Narrowing rounds to nearest,
 * ties to even. Every path is computed and then selected with a mask, so that loops vectorise. */
#ifndef KZOO_FLOAT16_H
#define KZOO_FLOAT16_H

#include <kzoo/base.h>

#include <string.h>

KZ_INLINE uint32_t kz_float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

KZ_INLINE float kz_bits_float(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

KZ_INLINE uint32_t kz_select_bits(int condition, uint32_t yes, uint32_t no) {
    uint32_t mask = 0U - (uint32_t)condition;
    return (yes & mask) | (no & ~mask);
}

KZ_INLINE float kz_from_bf16(uint16_t stored) {
    return kz_bits_float((uint32_t)stored << 16);
}

KZ_INLINE uint16_t kz_to_bf16(float value) {
    uint32_t bits = kz_float_bits(value);
    uint32_t rounded = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16;
    return (uint16_t)kz_select_bits((bits & 0x7FFFFFFF) > 0x7F800000, 0x7FC0, rounded);
}

KZ_INLINE float kz_from_f16(uint16_t stored) {
    uint32_t magnitude = stored & 0x7FFFU;
    uint32_t bits = (magnitude << 13) + ((127U - 15U) << 23);
    bits = kz_select_bits(magnitude >= 0x7C00, bits | 0x7F800000, bits);
    bits =
        kz_select_bits(magnitude < 0x400, kz_float_bits((float)(int)magnitude / (1 << 24)), bits);
    return kz_bits_float(bits | (stored & 0x8000U) << 16);
}

KZ_INLINE uint16_t kz_to_f16(float value) {
    uint32_t sign = (kz_float_bits(value) >> 16) & 0x8000;
    uint32_t magnitude = kz_float_bits(value) & 0x7FFFFFFF;
    uint32_t bits = (magnitude - ((127U - 15U) << 23) + 0xFFF + ((magnitude >> 13) & 1)) >> 13;
    /* Floats from 0.5 up are 2^-24 apart, as subnormal halves are: the addition rounds. */
    uint32_t subnormal = kz_float_bits(kz_bits_float(magnitude) + 0.5F) - kz_float_bits(0.5F);
    bits = kz_select_bits(magnitude < (127U - 14U) << 23, subnormal, bits);
    bits = kz_select_bits(magnitude >= (127U + 16U) << 23, 0x7C00, bits);
    return (uint16_t)(sign | kz_select_bits(magnitude > 0x7F800000, 0x7E00, bits));
}

#endif

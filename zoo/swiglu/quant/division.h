/* Division by a number that the host knows, as a product and a shift. A GPU has no instruction for
 * it, and a thread that divides first starts its loads some twenty instructions later. */
#ifndef KZOO_SWIGLU_DIVISION_H
#define KZOO_SWIGLU_DIVISION_H

#include <kzoo/base.h>

typedef struct {
    uint32_t value, factor, shift;
} swiglu_divisor;

/* `value` is from 1 to 2^31. The factor is 2^shift / value, rounded up. Its excess is under 1, and
 * so adds less than 2^31 / 2^shift <= 1 / value to a quotient, which cannot reach the next integer.
 */
static inline swiglu_divisor swiglu_divisor_of(uint32_t value) {
    uint32_t shift = 31;
    while (UINT64_C(1) << (shift - 31) < value)
        shift++;
    swiglu_divisor divisor = {value, (uint32_t)(((UINT64_C(1) << shift) + value - 1) / value),
                              shift};
    return divisor;
}

/* `number` is below 2^31. */
KZ_INLINE uint32_t swiglu_divide(uint32_t number, swiglu_divisor divisor) {
    return (uint32_t)((uint64_t)number * divisor.factor >> divisor.shift);
}

#endif

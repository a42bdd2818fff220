/* Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): 128 random bits from a key and a counter.
 * This is the one piece of code that references, generators and kernels share. */
#ifndef KZOO_PHILOX_H
#define KZOO_PHILOX_H

#include <stdint.h>

/* A kernel includes <kzoo/base.h> first, which makes this callable on the device. */
#ifndef KZ_INLINE
#define KZ_INLINE static inline
#endif

typedef struct {
    uint32_t word[4];
} kz_philox_block;

KZ_INLINE kz_philox_block kz_philox(uint64_t key, uint32_t c0, uint32_t c1, uint32_t c2,
                                    uint32_t c3) {
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++) {
        uint64_t first = (uint64_t)0xD2511F53U * c0, second = (uint64_t)0xCD9E8D57U * c2;
        c0 = (uint32_t)(second >> 32) ^ c1 ^ key_low;
        c1 = (uint32_t)second;
        c2 = (uint32_t)(first >> 32) ^ c3 ^ key_high;
        c3 = (uint32_t)first;
        key_low += 0x9E3779B9U;
        key_high += 0xBB67AE85U;
    }
    kz_philox_block block = {{c0, c1, c2, c3}};
    return block;
}

#endif

/* Checks of data in the host's memory, which the entry points and the ops' descriptors share. */
#ifndef KZOO_REPLAY_CHECKS_H
#define KZOO_REPLAY_CHECKS_H

#include "replay.h"

#include <inttypes.h>
#include <kzoo/arguments.h>

static inline kz_status replay_check_head(const kz_replay_head *head, int64_t capacity) {
    KZ_TRY(kz_check_range("the head's cursor", head->cursor, 0, capacity - 1));
    KZ_TRY(kz_check_range("the head's filled size", head->filled, 0, capacity));
    return kz_check_range("the head's count of arrivals", (int64_t)head->arrivals, 0, 0);
}

static inline kz_status replay_check_slots(const int64_t *slots, int64_t batch, int64_t capacity) {
    for (int64_t i = 0; i < batch; i++)
        if (slots[i] < 0 || slots[i] >= capacity)
            return kz_fail(KZ_BAD_INPUT,
                           "slots[%" PRId64 "] is %" PRId64 ", outside a ring of capacity %" PRId64,
                           i, slots[i], capacity);
    return KZ_OK;
}

#endif

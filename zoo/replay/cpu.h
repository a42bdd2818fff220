/* What the CPU variants share: when threads are worth waking, and the gathering of rows. */
#ifndef KZOO_REPLAY_CPU_H
#define KZOO_REPLAY_CPU_H

#include "returns.h"
#include "tree.h"

#include <string.h>

enum {
    PIECE = 128 << 10,    /* a smaller copy takes less time than waking the threads */
    PARALLEL_DRAWS = 512, /* and so do fewer draws */
    AHEAD = 8             /* rows to prefetch: about as many misses as a core keeps in flight */
};

static inline void copy_row(replay_array array, int64_t row, int64_t slot) {
    char *to = array.batch + row * array.row_bytes;
    if (slot == KZ_REPLAY_NO_SLOT)
        memset(to, 0, (size_t)array.row_bytes);
    else
        memcpy(to, array.ring + slot * array.row_bytes, (size_t)array.row_bytes);
}

static inline void gather(replay_arrays arrays, replay_horizon horizon, kz_replay_head at,
                          const int64_t *slots, int64_t batch) {
#pragma omp parallel for schedule(static) if (batch >= PARALLEL_DRAWS ||                           \
                                                  batch * arrays.at[REPLAY_OBS].row_bytes > PIECE)
    for (int64_t i = 0; i < batch; i++) {
        int64_t coming = kz_max(slots[kz_min(i + AHEAD, batch - 1)], 0);
        int64_t likely_last = replay_wrap(coming + horizon.reach, horizon.capacity);
        for (int a = 0; a < REPLAY_ARRAYS; a++)
            replay_prefetch(arrays.at[a].ring +
                            (a == REPLAY_NEXT_OBS ? likely_last : coming) * arrays.at[a].row_bytes);
        replay_return sum = replay_return_of(&horizon, slots[i], at.cursor, at.filled);
        copy_row(arrays.at[REPLAY_OBS], i, slots[i]);
        copy_row(arrays.at[REPLAY_NEXT_OBS], i, sum.last);
        copy_row(arrays.at[REPLAY_ACTION], i, slots[i]);
        replay_store_return(&horizon, i, sum);
    }
}

#endif

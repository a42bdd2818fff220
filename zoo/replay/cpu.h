/* What the CPU variants share: when threads are worth waking, and the gathering of rows. */
#ifndef KZOO_REPLAY_CPU_H
#define KZOO_REPLAY_CPU_H

#include "rows.h"
#include "tree.h"

#include <string.h>

enum {
    PIECE = 128 << 10,    /* a smaller copy takes less time than waking the threads */
    PARALLEL_DRAWS = 512, /* and so do fewer draws */
    AHEAD = 8             /* rows to prefetch: about as many misses as a core keeps in flight */
};

static inline void gather(replay_arrays arrays, const int64_t *slots, int64_t batch) {
#pragma omp parallel for schedule(static) if (batch >= PARALLEL_DRAWS ||                           \
                                                  batch * arrays.at[0].row_bytes > PIECE)
    for (int64_t i = 0; i < batch; i++) {
        int64_t coming = kz_max(slots[kz_min(i + AHEAD, batch - 1)], 0);
        for (int a = 0; a < REPLAY_ARRAYS; a++) {
            replay_array array = arrays.at[a];
            char *row = array.batch + i * array.row_bytes;
            replay_prefetch(array.ring + coming * array.row_bytes);
            if (slots[i] == KZ_REPLAY_NO_SLOT)
                memset(row, 0, (size_t)array.row_bytes);
            else
                memcpy(row, array.ring + slots[i] * array.row_bytes, (size_t)array.row_bytes);
        }
    }
}

#endif

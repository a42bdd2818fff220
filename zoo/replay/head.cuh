/* Reading and advancing a head within one launch. Every block reads it and then takes a ticket, so
 * the holder of the last ticket knows that nobody will read it again. No block waits for another.
 */
#ifndef KZOO_REPLAY_HEAD_CUH
#define KZOO_REPLAY_HEAD_CUH

#include "replay.h"

#include <kzoo/launch.cuh>

struct head_visit {
    int64_t cursor, filled;
    uint64_t step;
    unsigned ticket = ~0U;

    /* For all of a block's threads. Without a head, the values stay as they were given. The
     * barrier cannot pass until the loads have returned, which puts them before the ticket. */
    __device__ void arrive(kz_replay_head *head) {
        __shared__ kz_replay_head seen;
        if (!head)
            return;
        if (threadIdx.x == 0)
            seen = *head;
        __syncthreads();
        cursor = seen.cursor;
        filled = seen.filled;
        step = seen.step;
        if (threadIdx.x == 0)
            ticket = atomicAdd(reinterpret_cast<unsigned *>(&head->arrivals), 1); /* its low word */
    }

    /* True for the one thread that may advance the head. Asking after the block's work hides the
     * ticket's latency. */
    __device__ bool leave(kz_replay_head *head) const {
        if (ticket != gridDim.x - 1)
            return false;
        head->arrivals = 0;
        return true;
    }
};

#endif

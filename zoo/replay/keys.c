/* What a call must share with a tuned case to get its winner. */
#include "replay.h"

#include <kzoo/tuned.h>

#define ROWS a->ring.capacity, a->ring.obs_size, a->ring.action_size, a->ring.obs_type, a->batch

KZ_KEY(replay_append, ROWS, a->priorities != NULL);
KZ_KEY(replay_sample, ROWS, kz_max(a->steps, 1));
KZ_KEY(replay_sample_prioritized, ROWS, kz_max(a->steps, 1), a->beta > 0);
KZ_KEY(replay_prioritize, a->capacity, a->batch);

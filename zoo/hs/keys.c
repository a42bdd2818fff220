/* What a call must share with a tuned case to get its winner. */
#include "hs.h"

#include <kzoo/tuned.h>

KZ_KEY(hs_pulses, a->x_size, a->d_size, a->batch, a->bl, a->pulse);
KZ_KEY(hs_update, a->x_size, a->d_size, a->batch, a->bl, a->model, a->half_select, a->track,
       a->noise != 0, a->write_noise != 0);

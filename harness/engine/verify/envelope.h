/* An envelope: for each element of the outputs, the least and the greatest stored value that is
 * known to pass. It stays on the device, and so judges a launch at the cost of reading it.
 *
 * It is drawn round a launch that passed, and holds nothing that the judge would fail. It may leave
 * out values that pass, so a launch that strays from it goes to the judge. Where an op has
 * properties, which no range can express, it reaches no further than rounding does. */
#ifndef KZOO_ENVELOPE_H
#define KZOO_ENVELOPE_H

#include "verify/compare.h"
#include "verify/guarded.h"

/* Starts as zeros. */
typedef struct {
    char *block;
    kz_buffers low, high; /* dense */
    uint64_t reach;       /* the most units in the last place that either lies from the launch */
} kz_envelope;

/* Begins one on the host, round these outputs. KZ_NO_MEMORY if there is no room to spare. */
kz_status kz_begin_envelope(kz_envelope *envelope, const kz_op *op, const kz_buffers *outputs);

/* Widens it to the bounds of a chunk of view v. Chunks may come from many threads. */
void kz_widen_envelope(kz_envelope *envelope, int v, const kz_chunk *chunk);

/* Moves it to the device. Without room there, or on any other failure, it is dropped. */
kz_status kz_place_envelope(kz_envelope *envelope, kz_device *device);

/* Whether the buffers' outputs lie within one that was placed. */
kz_status kz_is_enveloped(const kz_envelope *envelope, kz_guarded *guarded, bool *within);

/* `device` is NULL for one that was not placed. */
void kz_drop_envelope(kz_envelope *envelope, kz_device *device);

#endif

/* Inputs on which a slot turns on the last bits of its draw. On others, a sampler that drops those
 * bits is nearly always right.
 *
 * The ties are found with the variants' arithmetic. A mistake there could only make them blunt,
 * since the reference judges the slots. */
#ifndef KZOO_REPLAY_TIES_H
#define KZOO_REPLAY_TIES_H

#include <stdbool.h>
#include <stdint.h>

/* The filled size, from 1 to `most`, at which some draw lies closest above the start of its slot,
 * or closest below its end. The distance in X is about 2^64 / (most^2 batch). */
int64_t kz_replay_tied_size(uint64_t seed, uint64_t step, int64_t batch, int64_t most,
                            bool from_above);

/* Moves priority between neighbours, until the draws' points are in turn the first and the last of
 * their slots. Draws that crowd an earlier one stay as they are. The priorities are below 2^31. */
void kz_replay_tie_priorities(uint64_t seed, uint64_t step, int64_t batch, uint32_t *priorities,
                              int64_t size);

/* Halves the priorities, and gives the neighbours of a draw's slot all of its priority but the
 * draw's own point. That draw is then the rarest, unless its slot is the first or the last. */
void kz_replay_make_rarest(uint64_t seed, uint64_t step, int64_t batch, int64_t draw,
                           uint32_t *priorities, int64_t size);

#endif

/* The settings of one variant's knobs that a search may try. */
#ifndef KZOO_TUNE_SPACE_H
#define KZOO_TUNE_SPACE_H

#include "model/winners.h"

/* A knob's values, in ascending order: those listed, or else `first` and its next multiples. */
typedef struct {
    int64_t *listed;
    int64_t first, step, count;
} kz_range;

typedef struct {
    kz_range ranges[KZ_MAX_KNOBS];
    int knob_count;
    double size;
} kz_space;

/* A setting, as the position of each knob's value in its range. */
typedef struct {
    int64_t at[KZ_MAX_KNOBS];
} kz_place;

/* A knob takes the query's values, or else all that it allows. Free it whatever this returns. */
kz_status kz_open_space(const kz_query *query, const kz_variant *variant, kz_space *space);
void kz_free_space(kz_space *space);

void kz_hash_space(uint64_t *hash, const kz_space *space);

int64_t kz_range_at(const kz_range *range, int64_t at);

/* The position of the first value that is at least this, or else of the last. */
int64_t kz_position_of(const kz_range *range, int64_t value);

void kz_knobs_at(const kz_space *space, const kz_place *place, int64_t knobs[KZ_MAX_KNOBS]);

/* False if the setting is not in the space. */
bool kz_place_of(const kz_space *space, const int64_t *knobs, kz_place *place);

#endif

#include "tune/space.h"

#include "load/hashes.h"

static kz_status list_values(kz_value_list *list, kz_range *range) {
    *range = (kz_range){calloc((size_t)list->count, sizeof(int64_t)), .count = list->count};
    if (!range->listed)
        return kz_out_of_memory();
    qsort(list->values, (size_t)list->count, sizeof *list->values, kz_ascending);
    for (int i = 0; i < list->count; i++)
        range->listed[i] = (int64_t)list->values[i];
    return KZ_OK;
}

static kz_range whole_range(const kz_knob *knob) {
    const int64_t most = (int64_t)KZ_MAX_SIZE; /* as on the command line */
    int64_t step = kz_max(knob->step, 1), min = kz_max(knob->min, -most);
    int64_t first = min / step * step, max = kz_min(knob->max, most);
    if (first < min)
        first += step;
    return first <= max ? (kz_range){NULL, first, step, (max - first) / step + 1}
                        : (kz_range){NULL, knob->initial, 1, 1};
}

kz_status kz_open_space(const kz_query *query, const kz_variant *variant, kz_space *space) {
    kz_value_list list;
    *space = (kz_space){.knob_count = kz_knob_count(variant), .size = 1};
    for (int k = 0; k < space->knob_count; k++) {
        KZ_TRY(kz_knob_values(query, variant, k, &list));
        if (list.count > 0)
            KZ_TRY(list_values(&list, &space->ranges[k]));
        else
            space->ranges[k] = whole_range(&variant->knobs[k]);
        space->size *= (double)space->ranges[k].count;
    }
    return KZ_OK;
}

void kz_free_space(kz_space *space) {
    for (int k = 0; k < space->knob_count; k++)
        free(space->ranges[k].listed);
}

void kz_hash_space(uint64_t *hash, const kz_space *space) {
    for (const kz_range *r = space->ranges; r < space->ranges + space->knob_count; r++)
        if (r->listed)
            kz_hash_bytes(hash, r->listed, (size_t)r->count * sizeof *r->listed);
        else
            kz_hash_text(hash, "all");
}

int64_t kz_range_at(const kz_range *range, int64_t at) {
    return range->listed ? range->listed[at] : range->first + at * range->step;
}

int64_t kz_position_of(const kz_range *range, int64_t value) {
    int64_t low = 0;
    for (int64_t high = range->count - 1; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (kz_range_at(range, middle) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void kz_knobs_at(const kz_space *space, const kz_place *place, int64_t knobs[KZ_MAX_KNOBS]) {
    for (int k = 0; k < KZ_MAX_KNOBS; k++)
        knobs[k] = k < space->knob_count ? kz_range_at(&space->ranges[k], place->at[k]) : 0;
}

bool kz_place_of(const kz_space *space, const int64_t *knobs, kz_place *place) {
    *place = (kz_place){0};
    for (int k = 0; k < space->knob_count; k++) {
        place->at[k] = kz_position_of(&space->ranges[k], knobs[k]);
        if (kz_range_at(&space->ranges[k], place->at[k]) != knobs[k])
            return false;
    }
    return true;
}

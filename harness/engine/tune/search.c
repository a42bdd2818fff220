/* A small space is tried whole. In a large one, the search starts with random settings, then
 * follows the forecast while that pays, and ends once no step in one knob, or trade between two,
 * improves on the best. */
#include "tune/search.h"

#include "load/hashes.h"
#include "tune/forecast.h"

#include <math.h>

enum {
    SMALL_SPACE = 32,
    FIRST_DRAWS = 12,
    LONGEST_SEARCH = 160, /* the forecast's work grows with the square of this */
    PATIENCE = 12,        /* trials since the last gain, after which none is expected */
    SKIPS_FOR_A_TRIAL = 8,
    LEADERS = 4,
    DRAWN = 600
};

typedef struct {
    const kz_search *search;
    KZ_LIST(kz_sighting) seen; /* those tried, and then the candidates */
    int tried;
    int launched, timed, since_gain;
    uint64_t random;
} survey;

static uint64_t draw(survey *s, uint64_t count) {
    kz_hash_text(&s->random, "next");
    return s->random % count;
}

static kz_status offer(survey *s, kz_place place) {
    for (int i = 0; i < s->seen.count; i++)
        if (memcmp(&s->seen.items[i].place, &place, sizeof place) == 0)
            return KZ_OK;
    return KZ_ADD(&s->seen, {place});
}

static kz_place place_numbered(const kz_space *space, int64_t number) {
    kz_place place = {0};
    for (int k = space->knob_count - 1; k >= 0; k--) {
        place.at[k] = number % space->ranges[k].count;
        number /= space->ranges[k].count;
    }
    return place;
}

static void enumerate(kz_search *search, int most, kz_batch *batch) {
    for (int64_t n = search->enumerated; (double)n < search->space->size && batch->count < most;
         n++) {
        kz_place place = place_numbered(search->space, n);
        kz_knobs_at(search->space, &place, batch->knobs[batch->count]);
        batch->count += !kz_find_attempt(&search->attempts, batch->knobs[batch->count]);
        search->enumerated += batch->count == 0;
    }
}

/* Many kernels take only powers of two, and most like them, so half of the draws keep to those. */
static kz_place draw_place(survey *s) {
    const kz_space *space = s->search->space;
    bool is_round = draw(s, 2);
    kz_place place = {0};
    for (int k = 0; k < space->knob_count; k++) {
        const kz_range *range = &space->ranges[k];
        int64_t least = kz_max(kz_range_at(range, 0), 1),
                most = kz_range_at(range, range->count - 1);
        int low = (int)ceil(log2((double)least)), high = most > 0 ? ilogb((double)most) : -1;
        place.at[k] = (int64_t)draw(s, (uint64_t)range->count);
        if (is_round && !range->listed && range->count > 4 && low <= high)
            place.at[k] = kz_position_of(range, INT64_C(1) << (low + draw(s, high - low + 1)));
    }
    return place;
}

static kz_status offer_moved(survey *s, kz_place place, int knob, int64_t at) {
    place.at[knob] = at;
    return at >= 0 && at < s->search->space->ranges[knob].count ? offer(s, place) : KZ_OK;
}

/* One knob moves by a step, or to half or twice its value; if `far`, also by any power of two. */
static kz_status offer_neighbours(survey *s, kz_place place, bool far) {
    const kz_space *space = s->search->space;
    for (int k = 0; k < space->knob_count; k++) {
        const kz_range *range = &space->ranges[k];
        int64_t value = kz_range_at(range, place.at[k]);
        for (int64_t by = 1; by < (far ? range->count : 2); by += kz_max(by / 2, 1)) {
            KZ_TRY(offer_moved(s, place, k, place.at[k] - by));
            KZ_TRY(offer_moved(s, place, k, place.at[k] + by));
        }
        if (range->count > 8 && !range->listed) {
            KZ_TRY(offer_moved(s, place, k, kz_position_of(range, value / 2)));
            KZ_TRY(offer_moved(s, place, k, kz_position_of(range, value * 2)));
        }
    }
    return KZ_OK;
}

/* One knob takes a step, and another goes the other way, as when a tile keeps its area: by a step
 * too, or in a long range by the same factor. */
static kz_status offer_trades(survey *s, kz_place place, int knob, int step) {
    const kz_space *space = s->search->space;
    const kz_range *own = &space->ranges[knob];
    double before = (double)kz_range_at(own, place.at[knob]);
    place.at[knob] += step;
    if (place.at[knob] < 0 || place.at[knob] == own->count)
        return KZ_OK;
    double after = (double)kz_range_at(own, place.at[knob]);
    for (int k = 0; k < space->knob_count; k++) {
        const kz_range *range = &space->ranges[k];
        int64_t at = place.at[k] - step;
        if (range->count > 8 && before > 0 && after > 0) {
            double scaled = (double)kz_range_at(range, place.at[k]) * before / after;
            int64_t far = kz_position_of(range, (int64_t)fmax(fmin(scaled, KZ_MAX_SIZE), 0));
            at = step > 0 ? kz_min(at, far) : kz_max(at, far);
        }
        if (k != knob)
            KZ_TRY(offer_moved(s, place, k, at));
    }
    return KZ_OK;
}

/* The quickest that is slower than this, or -1. */
static int quickest_after(const survey *s, double time_us) {
    const kz_sighting *seen = s->seen.items;
    int best = -1;
    for (int i = 0; i < s->tried; i++)
        if (seen[i].time_us > time_us && (best < 0 || seen[i].time_us < seen[best].time_us))
            best = i;
    return best;
}

static kz_status offer_last_steps(survey *s) {
    kz_place best = s->seen.items[quickest_after(s, 0)].place;
    for (int k = 0; k < s->search->space->knob_count; k++) {
        KZ_TRY(offer_trades(s, best, k, -1));
        KZ_TRY(offer_trades(s, best, k, 1));
    }
    return offer_neighbours(s, best, false);
}

static kz_status offer_candidates(survey *s) {
    const kz_space *space = s->search->space;
    bool is_whole = space->size <= 2 * DRAWN;
    for (int n = 0; n < (is_whole ? space->size : DRAWN); n++)
        KZ_TRY(offer(s, is_whole ? place_numbered(space, n) : draw_place(s)));
    KZ_TRY(offer_last_steps(s));
    int leader = quickest_after(s, 0);
    for (int n = 0; n < LEADERS && leader >= 0; n++) {
        kz_sighting around = s->seen.items[leader];
        KZ_TRY(offer_neighbours(s, around.place, true));
        for (int i = 0; i < DRAWN / LEADERS / 2; i++) {
            kz_place place = around.place, other = draw_place(s);
            for (int moves = 0; moves < 3; moves++) {
                uint64_t k = draw(s, (uint64_t)space->knob_count);
                place.at[k] = other.at[k];
            }
            KZ_TRY(offer(s, place));
        }
        leader = quickest_after(s, around.time_us);
    }
    return KZ_OK;
}

static kz_status take_stock(survey *s) {
    const kz_attempts *attempts = &s->search->attempts;
    double best_us = INFINITY;
    for (int i = 0; i < attempts->count; i++) {
        const kz_attempt *a = &attempts->items[i];
        kz_sighting seen = {.time_us = a->quickest_us};
        if (!kz_place_of(s->search->space, a->knobs, &seen.place))
            continue;
        KZ_TRY(KZ_ADD(&s->seen, seen));
        s->launched += a->verdict != KZ_SKIP || seen.time_us > 0;
        if (seen.time_us > 0) {
            bool gains = seen.time_us < 0.98 * best_us;
            s->timed++;
            s->since_gain = gains ? 0 : s->since_gain + 1;
            best_us = gains ? seen.time_us : best_us;
        }
    }
    s->random = (uint64_t)s->seen.count;
    s->tried = s->seen.count;
    return KZ_OK;
}

static kz_status explore(survey *s, int most, kz_batch *batch) {
    const kz_space *space = s->search->space;
    int usual = (int)fmin(fmax(space->size / 12, SMALL_SPACE), LONGEST_SEARCH);
    KZ_TRY(take_stock(s));
    if (s->launched >= 2 * usual || s->tried >= SKIPS_FOR_A_TRIAL * usual)
        return KZ_OK;
    bool is_blind = s->timed == 0 || s->launched < FIRST_DRAWS;
    if (is_blind)
        for (int n = 0; n < DRAWN && s->seen.count < s->tried + most; n++)
            KZ_TRY(offer(s, draw_place(s)));
    else if (s->launched < usual || s->since_gain < PATIENCE)
        KZ_TRY(offer_candidates(s));
    else
        KZ_TRY(offer_last_steps(s));

    int picks[KZ_LARGEST_BATCH] = {0};
    batch->count = (int)kz_min(most, s->seen.count - s->tried);
    if (batch->count > 0 && !is_blind)
        KZ_TRY(kz_forecast(space, s->seen.items, s->tried, s->seen.count, batch->count, picks));
    for (int n = 0; n < batch->count; n++)
        kz_knobs_at(space, &s->seen.items[is_blind ? s->tried + n : picks[n]].place,
                    batch->knobs[n]);
    return KZ_OK;
}

kz_status kz_propose(kz_search *search, int most, kz_batch *batch) {
    survey s = {search};
    kz_status status = KZ_OK;
    batch->count = 0;
    most = (int)kz_min(most, KZ_LARGEST_BATCH);
    if (search->exhaustive || search->space->size <= SMALL_SPACE)
        enumerate(search, most, batch);
    else
        status = explore(&s, most, batch);
    free(s.seen.items);
    return status;
}

/* One axis moves at a time. A move must make the case lighter, or else plainer at the same weight,
 * so the search ends. Failures are seldom monotonic (think of `cols % 4 == 3`), and so the moves
 * include those that keep a size's low bits. */
#include "sweep/shrink.h"

#include "support/host.h"
#include "sweep/draw.h"

#include <math.h>

typedef struct {
    const kz_registry *registry;
    kz_failure_test test;
    kz_job *job;
    kz_job candidate;
    kz_case defaults;
    bool moved; /* in this pass */
} shrinker;

static kz_status try_candidate(shrinker *s, bool *taken) {
    *taken = false;
    if (kz_seconds() < s->test.deadline)
        KZ_TRY(s->test.fails(s->test.closure, &s->candidate, taken));
    if (*taken)
        *s->job = s->candidate;
    s->moved |= *taken;
    return KZ_OK;
}

static kz_status drop_extras(shrinker *s) {
    bool taken;
    if (s->job->placement == KZ_FENCED_END || s->job->placement == KZ_FENCED_START) {
        s->candidate = *s->job;
        s->candidate.placement = KZ_GUARDED;
        KZ_TRY(try_candidate(s, &taken));
    }
    for (int k = 0; k < KZ_MAX_KNOBS; k++) {
        s->candidate = *s->job;
        kz_planned_trial *trial = &s->candidate.trials.items[0];
        if (!(trial->knobs_set >> k & 1))
            continue;
        trial->knobs[k] = s->registry->variants[trial->variant].variant->knobs[k].initial;
        trial->knobs_set &= ~(1U << k);
        KZ_TRY(try_candidate(s, &taken));
    }
    return KZ_OK;
}

static bool is_better(const shrinker *s, int a, double value) {
    kz_case now = kz_job_case(s->registry, s->job), next = now;
    next.values[a] = value;
    double weight = kz_case_weight(&next), before = kz_case_weight(&now);
    double plainest = s->defaults.values[a];
    if (weight != before)
        return weight < before;
    return now.values[a] != plainest && (value == plainest || value < now.values[a]);
}

enum { SMALLEST = 9, MOST_MOVES = 1 + SMALLEST + 2 * 64 };

/* The boldest come first. */
static int list_moves(const shrinker *s, int a, double moves[MOST_MOVES]) {
    const kz_axis *axis = kz_axis_at(s->defaults.op, a);
    int count = 0;
    moves[count++] = s->defaults.values[a];
    if (axis->kind != KZ_INTEGER)
        return count;
    double now = s->job->values[a], last = axis->min;
    for (int i = 0; i < SMALLEST && axis->min + i < now; i++)
        last = moves[count++] = axis->min + i;
    for (int bit = 0; ldexp(1, bit) <= now; bit++)
        if (fmod(now, ldexp(1, bit)) > last)
            last = moves[count++] = fmod(now, ldexp(1, bit));
    for (int bit = 52; bit >= 0; bit--)
        if (now - ldexp(1, bit) > last)
            moves[count++] = now - ldexp(1, bit);
    return count;
}

static kz_status shrink_axis(shrinker *s, int a) {
    for (bool taken = true; taken;) {
        double moves[MOST_MOVES];
        int count = list_moves(s, a, moves);
        taken = false;
        for (int i = 0; i < count && !taken; i++) {
            if (!is_better(s, a, moves[i]))
                continue;
            s->candidate = *s->job;
            s->candidate.values[a] = moves[i];
            KZ_TRY(try_candidate(s, &taken));
        }
    }
    return KZ_OK;
}

kz_status kz_shrink(const kz_registry *registry, kz_job *job, kz_failure_test test) {
    shrinker s = {registry, test, job};
    KZ_TRY(kz_default_case(registry->ops[job->op], job->seed, &s.defaults));
    do {
        s.moved = false;
        KZ_TRY(drop_extras(&s));
        for (int a = 0; a < kz_axis_count(s.defaults.op); a++)
            KZ_TRY(shrink_axis(&s, a));
    } while (s.moved);
    return KZ_OK;
}

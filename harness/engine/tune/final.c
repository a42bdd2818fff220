/* The final. The quickest settings take turns with the defaults, and are verified as in a
 * benchmark. The best of several times is likely to be a lucky one, so a gain must show in a second
 * round too.
 */
#include "tune/contest.h"

#include <kzoo/tuned.h>

#include <math.h>

/* A summary of zeros stands for no time. */
typedef struct {
    int64_t knobs[KZ_MAX_KNOBS];
    kz_summary challenger, defaults;
    bool in_doubt; /* in some round, the challenger did not beat its variant's defaults */
    bool challenger_lags, defaults_lag; /* likewise, for the defaults that run with no tuning */
} standing;

static bool beats(kz_summary a, kz_summary b) {
    return a.median > 0 && (b.median == 0 || (a.high < b.low && !kz_is_tie(a.median, b.median)));
}

static bool is_default(const kz_contender *c, const int64_t *knobs) {
    return memcmp(knobs, c->defaults, sizeof c->defaults) == 0;
}

static void enter_defaults(kz_contest *t, kz_contender *c) {
    const kz_attempt *a = kz_find_attempt(&c->search.attempts, c->defaults);
    if (a && a->quickest_us > 0 && (c->search.space || c == t->usual))
        kz_enter(t, c, c->defaults);
}

static void enter_finalists(kz_contest *t, kz_contender *c) {
    const kz_attempt *first = c->search.attempts.items, *last = NULL;
    const double within = 1.3 * kz_quickest_of(c) + 2;
    for (int n = 0; n < t->finalists; n++) {
        const kz_attempt *next = NULL;
        for (int i = 0; i < c->search.attempts.count; i++) {
            const kz_attempt *a = first + i;
            double us = a->quickest_us;
            bool is_later =
                !last || us > last->quickest_us || (us == last->quickest_us && a > last);
            if (us > 0 && us <= within && is_later && (!next || us < next->quickest_us) &&
                !is_default(c, a->knobs) && kz_is_eligible(c, a))
                next = a;
        }
        if (!next)
            return;
        kz_enter(t, c, next->knobs);
        last = next;
    }
}

static kz_status run_round(kz_contest *t, standing *standings, bool *all_passed) {
    kz_show_progress(t, "final");
    KZ_TRY(kz_run_entered(t, true));
    for (int i = 0; i < t->count; i++)
        standings[i].challenger = standings[i].defaults = (kz_summary){0};
    *all_passed = true;
    for (int i = 0; i < t->job.trials.count; i++) {
        standing *s = &standings[t->owners[i] - t->contenders];
        const int64_t *knobs = t->job.trials.items[i].knobs;
        kz_summary time = t->results[i].timing.summary;
        time.median = fmax(time.median, 1e-3);
        if (t->results[i].verdict != KZ_PASS) {
            *all_passed = false;
        } else if (is_default(t->owners[i], knobs)) {
            s->defaults = time;
        } else if (s->challenger.median == 0 || time.median < s->challenger.median) {
            s->challenger = time;
            memcpy(s->knobs, knobs, sizeof s->knobs);
        }
    }
    kz_summary usual = t->usual ? standings[t->usual - t->contenders].defaults : (kz_summary){0};
    for (standing *s = standings; s < standings + t->count; s++) {
        s->in_doubt |= !beats(s->challenger, s->defaults);
        s->challenger_lags |= !beats(s->challenger, usual);
        s->defaults_lag |= !beats(s->defaults, usual);
    }
    return KZ_OK;
}

static kz_status run_rounds(kz_contest *t, standing *standings, bool *all_passed) {
    bool has_gain = false;
    memset(standings, 0, (size_t)t->count * sizeof *standings);
    kz_start_job(t, kz_final_effort(t));
    for (int i = 0; i < t->count; i++) {
        enter_defaults(t, &t->contenders[i]);
        enter_finalists(t, &t->contenders[i]);
    }
    KZ_TRY(run_round(t, standings, all_passed));
    kz_start_job(t, kz_final_effort(t));
    for (int i = 0; i < t->count; i++) {
        enter_defaults(t, &t->contenders[i]);
        if (!standings[i].in_doubt)
            kz_enter(t, &t->contenders[i], standings[i].knobs);
        has_gain |= !standings[i].in_doubt || !standings[i].defaults_lag;
    }
    return *all_passed && has_gain ? run_round(t, standings, all_passed) : KZ_OK;
}

/* Speed that is bought with precision replaces nothing, unless the variant was asked for by name.
 * Programs that call libkzoo may also rely on the same bits each time, or capture calls in a graph.
 */
static bool may_replace_default(kz_contest *t, kz_contender *c) {
    const kz_variant *ours = c->subject.registered->variant;
    const kz_variant *usual = t->usual->subject.registered->variant;
    bool promises_less = kz_library_hash(ours) && (ours->deterministic < usual->deterministic ||
                                                   ours->blocks > usual->blocks);
    kz_start_job(t, (kz_effort){0});
    kz_enter(t, c, c->defaults);
    kz_precision precision = kz_job_precision(t->plan->registry, &t->job, 0);
    return c->named ||
           (!promises_less && (precision == KZ_PRECISION_F32 || precision == usual->precision));
}

static kz_winner winner_of(kz_contest *t, kz_contender *c, const standing *standings) {
    const standing *s = &standings[c - t->contenders];
    bool lags = s->in_doubt ? s->defaults_lag : s->challenger_lags;
    kz_winner w = {kz_format("%s", c->subject.device),
                   kz_format("%s", c->subject.mode),
                   .c = *t->c,
                   .registered = c->subject.registered,
                   .median_us = s->in_doubt ? s->defaults.median : s->challenger.median,
                   .untuned_us = s->defaults.median,
                   .default_variant = t->usual->subject.registered,
                   .default_us = standings[t->usual - t->contenders].defaults.median,
                   .beats_default = !lags && may_replace_default(t, c)};
    memcpy(w.knobs, s->in_doubt ? c->defaults : s->knobs, sizeof w.knobs);
    for (int i = 0; i < c->search.attempts.count; i++) {
        const kz_attempt *a = &c->search.attempts.items[i];
        w.tried += kz_is_eligible(c, a);
        w.failed += kz_is_eligible(c, a) && kz_is_failure(a->verdict);
    }
    return w;
}

kz_status kz_hold_final(kz_contest *t, kz_winners *winners) {
    standing standings[KZ_MAX_TRIALS];
    /* A finalist that does not pass loses its time, and so its place to the next in line. */
    for (bool all_passed = false; !all_passed;) {
        KZ_TRY(run_rounds(t, standings, &all_passed));
        for (int i = 0; i < t->count && all_passed; i++)
            if (!standings[i].in_doubt)
                KZ_TRY(kz_vet(t, &t->contenders[i], standings[i].knobs, &all_passed));
    }
    for (int i = 0; i < t->count && !t->usual; i++)
        if (standings[i].challenger.median > 0) /* no variant takes the case at its defaults */
            t->usual = &t->contenders[i];
    for (int i = 0; i < t->count && t->usual; i++)
        if (t->contenders[i].search.space)
            KZ_TRY(KZ_ADD(winners, winner_of(t, &t->contenders[i], standings)));
    return KZ_OK;
}

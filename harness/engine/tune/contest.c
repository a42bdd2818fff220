#include "tune/contest.h"

#include "support/host.h"
#include "support/listener.h"
#include "tune/table.h"

#include <kzoo/tuned.h>

#include <math.h>

enum { MOST_FINALISTS = 5, MOST_FAILURES_TOLD = 3, ENOUGH_OF_A_SLOW_ONE = 16 };

bool kz_is_eligible(const kz_contender *contender, const kz_attempt *attempt) {
    const kz_space *space = contender->search.space;
    kz_place place;
    return memcmp(attempt->knobs, contender->defaults, sizeof attempt->knobs) == 0 ||
           (space && kz_place_of(space, attempt->knobs, &place));
}

double kz_quickest_of(const kz_contender *contender) {
    const kz_attempts *attempts = &contender->search.attempts;
    double quickest = 0;
    for (int i = 0; i < attempts->count; i++) {
        double us = attempts->items[i].quickest_us;
        if (us > 0 && (quickest == 0 || us < quickest) &&
            kz_is_eligible(contender, &attempts->items[i]))
            quickest = us;
    }
    return quickest;
}

static double quickest_of_all(const kz_contest *t) {
    double quickest = 0;
    for (int i = 0; i < t->count; i++) {
        double us = kz_quickest_of(&t->contenders[i]);
        quickest = us > 0 && (quickest == 0 || us < quickest) ? us : quickest;
    }
    return quickest;
}

static int tried_by_all(const kz_contest *t) {
    int tried = 0;
    for (int i = 0; i < t->count; i++)
        tried += t->contenders[i].search.attempts.count;
    return tried;
}

void kz_show_progress(const kz_contest *t, const char *stage) {
    char line[2 * KZ_CASE_TEXT_SIZE] = "";
    double quickest = quickest_of_all(t);
    kz_append(line, sizeof line, "%s: %d tried", stage, tried_by_all(t));
    if (quickest > 0)
        kz_append(line, sizeof line, ", best %.1f us", quickest);
    kz_append(line, sizeof line, ", %.0f s left; %s", fmax(t->end - kz_seconds(), 0), t->name);
    kz_tell_progress(t->plan->listener, t->done, t->total, line);
}

/* The interval of six samples is their whole range, so one stray sample would hide a true gain. */
kz_effort kz_final_effort(const kz_contest *t) {
    enum { SAMPLES = 21 };
    double most = t->plan->run.device.kind == KZ_DEVICE_CPU ? 0.03 : 0.25, round_us = 0;
    for (int i = 0; i < t->count; i++)
        round_us += (MOST_FINALISTS + 3) * kz_quickest_of(&t->contenders[i]);
    return (kz_effort){fmin(fmax(t->share / 100, 0.02), most),
                       .least_samples = (int)fmin(t->share / 10 / (round_us / 1e6), SAMPLES)};
}

/* ---- Jobs ---- */

void kz_start_job(kz_contest *t, kz_effort effort) {
    kz_make_job(t->op, t->c, &t->job);
    t->job.purpose = KZ_BENCH;
    t->job.mode = t->plan->choices.mode;
    t->job.lenient = t->is_derived;
    t->job.inputs = t->plan->files.words;
    t->job.effort = effort;
    t->job.trials.count = 0;
    memset(t->job.wanted, 0, sizeof t->job.wanted);
}

void kz_enter(kz_contest *t, kz_contender *contender, const int64_t *knobs) {
    int at = t->job.trials.count++;
    t->job.trials.items[at] = kz_trial_with(contender->subject.registered->variant, knobs);
    t->job.trials.items[at].variant = contender->variant;
    t->job.wanted[at] = true;
    t->owners[at] = contender;
}

static void tell_failure(kz_contest *t, const kz_trial_result *result) {
    const kz_variant *variant = t->owners[result->trial]->subject.registered->variant;
    const kz_planned_trial *trial = &t->job.trials.items[result->trial];
    char knobs[KZ_CASE_TEXT_SIZE] = "";
    kz_append_knobs(variant, trial, "", knobs, sizeof knobs);
    if (!trial->knobs_set || t->failures_told++ < MOST_FAILURES_TOLD)
        kz_tell(t->plan->listener, "%s: %s%s is out (%s): %s", t->name, variant->name,
                trial->knobs_set ? knobs : " at its defaults", kz_verdict_name(result->verdict),
                result->findings.detail);
}

kz_status kz_note_result(kz_contest *t, const kz_trial_result *result) {
    kz_contender *owner = t->owners[result->trial];
    bool passed = result->verdict == KZ_PASS;
    kz_attempt attempt = {.verdict = result->verdict,
                          .quickest_us = passed ? fmax(kz_quickest(&result->timing), 1e-3)
                                                : result->dropped_us};
    memcpy(attempt.knobs, t->job.trials.items[result->trial].knobs, sizeof attempt.knobs);
    if (kz_is_failure(result->verdict))
        tell_failure(t, result);
    if (kz_is_wrong(result->verdict))
        kz_strike_from_table(&owner->subject, attempt.knobs, t->plan->listener);
    KZ_TRY(kz_note_attempt(&owner->search.attempts, &attempt));
    return t->store->add_attempt(t->store->store, &owner->subject, &attempt,
                                 passed ? "" : result->findings.detail);
}

typedef struct {
    kz_contest *contest;
    bool is_final;
    double deadline;
} taker;

static kz_status take(void *closure, const kz_trial_result *result) {
    const taker *k = closure;
    kz_contest *t = k->contest;
    t->results[result->trial] = *result;
    t->plan->harness->runner.patience.deadline = k->deadline; /* which a fault clears */
    return result->verdict == KZ_PASS && k->is_final ? KZ_OK : kz_note_result(t, result);
}

static kz_status run_with(taker k, double launch_seconds) {
    kz_runner *runner = &k.contest->plan->harness->runner;
    runner->patience.launch_seconds = launch_seconds;
    runner->patience.deadline = k.deadline;
    kz_status status = kz_runner_run(runner, &k.contest->job, (kz_result_sink){take, &k});
    runner->patience.deadline = 0;
    return status;
}

kz_status kz_run_entered(kz_contest *t, bool is_final) {
    return run_with((taker){t, is_final}, t->plan->request.timeout);
}

/* ---- Screening ---- */

/* The fewest samples that the timer takes. */
static const double least_seconds = 1e-3;

static bool can_run(const kz_contender *contender) {
    const kz_attempt *a = kz_find_attempt(&contender->search.attempts, contender->defaults);
    return a && (a->verdict != KZ_SKIP || a->quickest_us > 0);
}

/* As the dispatcher chooses, and with libkzoo's variants before all others. */
static bool comes_before(const kz_contender *a, const kz_contender *b) {
    const kz_variant *ours = a->subject.registered->variant;
    const kz_variant *theirs = b->subject.registered->variant;
    if (!kz_library_hash(ours) != !kz_library_hash(theirs))
        return kz_library_hash(ours) != NULL;
    if (theirs->role > KZ_TUNED)
        return ours->role <= KZ_TUNED;
    return kz_outranks(ours, theirs) ||
           (!kz_outranks(theirs, ours) && ours->role <= KZ_TUNED && a->variant < b->variant);
}

static kz_status try_defaults(kz_contest *t) {
    double start = kz_seconds();
    kz_start_job(t, (kz_effort){least_seconds});
    for (kz_contender *c = t->contenders; c < t->contenders + t->count; c++)
        if (!kz_find_attempt(&c->search.attempts, c->defaults))
            kz_enter(t, c, c->defaults);
    kz_show_progress(t, "defaults");
    KZ_TRY(kz_run_entered(t, false));
    for (kz_contender *c = t->contenders; c < t->contenders + t->count; c++) {
        c->seconds = (kz_seconds() - start) / (double)kz_max(t->job.trials.count, 1);
        c->is_searched = !c->search.space;
        if (can_run(c) && (!t->usual || comes_before(c, t->usual)))
            t->usual = c;
    }
    return KZ_OK;
}

/* A hang must not eat the budget. Python's first launch may compile, and so gets longer. */
static double launch_limit(const kz_contest *t, const kz_contender *contender) {
    const kz_plan *plan = t->plan;
    bool has_python = plan->harness->loader.python.host.count > 0;
    double least = has_python ? fmax(t->budget / 10, 5) : fmax(t->budget / 100, 2);
    double limit = fmax(least, 100 * kz_quickest_of(contender) / 1e6);
    return t->has_timeout ? plan->request.timeout : fmin(limit, plan->request.timeout);
}

static bool is_hopeless(const kz_contest *t, const kz_contender *c) {
    return !c->wanted_for_itself && !c->search.exhaustive &&
           c->search.attempts.count >= ENOUGH_OF_A_SLOW_ONE &&
           kz_quickest_of(c) > 4 * quickest_of_all(t);
}

static kz_status try_batch(kz_contest *t, kz_contender *c, double seconds_left) {
    kz_batch batch = {0};
    double start = kz_seconds();
    if (!is_hopeless(t, c))
        KZ_TRY(kz_propose(&c->search,
                          (int)fmin(fmax(seconds_left / c->seconds, 1), KZ_LARGEST_BATCH), &batch));
    c->is_searched = batch.count == 0;
    if (c->is_searched || seconds_left <= 0)
        return KZ_OK;
    kz_start_job(t, (kz_effort){least_seconds, kz_quickest_of(c)});
    for (int i = 0; i < batch.count; i++)
        kz_enter(t, c, batch.knobs[i]);
    kz_show_progress(t, c->subject.registered->variant->name);
    kz_status status = run_with((taker){t, .deadline = t->end}, launch_limit(t, c));
    bool hung = false;
    for (int i = 0; i < batch.count && status == KZ_OK; i++)
        hung |= t->results[i].verdict == KZ_TIMEOUT;
    if (!hung)
        c->seconds = (kz_seconds() - start) / batch.count;
    bool is_late = status == KZ_INTERRUPTED && !*t->plan->harness->runner.patience.interrupted;
    return is_late ? KZ_OK : status;
}

/* Each finalist is checked and timed, and so are the defaults, and then two of them again. */
static double seconds_for_final(const kz_contest *t, int finalists) {
    const double launches = 16; /* of a trial, at the least */
    double seconds = 0, timing = kz_final_effort(t).budget_seconds;
    for (const kz_contender *c = t->contenders; c < t->contenders + t->count; c++) {
        double trial = fmax(c->seconds, launches * kz_quickest_of(c) / 1e6);
        seconds +=
            (double)(kz_min(c->search.attempts.count, finalists + 1) + 2) * 1.5 * (trial + timing);
    }
    return seconds;
}

kz_status kz_screen(kz_contest *t) {
    double end = kz_seconds() + t->share;
    if (quickest_of_all(t) > 0)
        kz_tell(t->plan->listener, "%s: resuming, with %d setting%s tried", t->name,
                tried_by_all(t), kz_plural(tried_by_all(t)));
    KZ_TRY(try_defaults(t));
    for (bool is_over = false; !is_over;) {
        is_over = true;
        for (kz_contender *c = t->contenders; c < t->contenders + t->count; c++) {
            double left =
                end - fmin(seconds_for_final(t, MOST_FINALISTS), t->share / 2) - kz_seconds();
            if (!c->is_searched)
                KZ_TRY(try_batch(t, c, left));
            is_over &= c->is_searched || left <= 0;
        }
    }
    t->finalists = (int)kz_min(MOST_FINALISTS, KZ_MAX_TRIALS / t->count - 1);
    while (t->finalists > 1 && seconds_for_final(t, t->finalists) > end - kz_seconds())
        t->finalists--;
    return KZ_OK;
}

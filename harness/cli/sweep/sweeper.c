#include "cli/sweep/sweeper.h"

#include "cli/console.h"

#include <math.h>
#include <stdlib.h>

/* A variant's further failures are counted, but would teach nothing. Each crash costs a worker, and
 * each hang the whole time-out. */
enum { STORED_FAILURES = 10, MOST_STRIKES = 3 };

/* Random cases are drawn to take milliseconds. One that takes this long would starve the rest. */
enum { LONGEST_RANDOM_SECONDS = 20 };

kz_status kz_open_sweeper(kz_sweeper *sweeper, const kz_database *failures) {
    const kz_registry *registry = sweeper->schedule.registry;
    sweeper->standings = calloc((size_t)registry->variant_count, sizeof *sweeper->standings);
    sweeper->ops = calloc((size_t)registry->op_count, sizeof *sweeper->ops);
    if (!sweeper->standings || !sweeper->ops)
        return kz_out_of_memory();
    return kz_open_schedule(&sweeper->schedule, failures);
}

void kz_close_sweeper(kz_sweeper *sweeper) {
    kz_close_schedule(&sweeper->schedule);
    free(sweeper->standings);
    free(sweeper->ops);
}

int64_t kz_failures_of(const kz_standing *standing) {
    return standing->counts[KZ_FAIL] + standing->counts[KZ_CRASH] + standing->counts[KZ_TIMEOUT];
}

/* ---- Results ---- */

static void note_failure(kz_standing *standing, const kz_job *job, const kz_trial_result *result) {
    if (result->verdict == KZ_TIMEOUT)
        standing->strikes = MOST_STRIKES;
    else if (result->verdict == KZ_CRASH || job->placement == KZ_BARE)
        standing->strikes++;
    if (kz_failures_of(standing) > 0)
        return;
    standing->job = *job;
    standing->job.trials = (kz_trial_list){{job->trials.items[result->trial]}, 1};
    for (int i = 0; i < KZ_MAX_TRIALS; i++)
        standing->job.wanted[i] = i == 0;
    standing->result = *result;
    standing->result.trial = 0;
}

static kz_status note(kz_sweeper *s, const kz_job *job, const kz_trial_result *result,
                      kz_sweep_stage stage) {
    kz_standing *standing = &s->standings[job->trials.items[result->trial].variant];
    bool failed = kz_is_failure(result->verdict);
    if (failed)
        note_failure(standing, job, result);
    else if (result->verdict == KZ_SKIP && kz_failures_of(standing) == 0)
        standing->result = *result;
    standing->counts[result->verdict]++;
    bool gets_row =
        failed ? kz_failures_of(standing) <= STORED_FAILURES : !s->tallies || stage != KZ_RANDOM;
    if (gets_row) /* a failure is shown once, when it has been shrunk */
        return kz_keep_result(s->campaign, job, result, !failed);
    s->ops[job->op].unstored[result->verdict]++;
    s->campaign->counts[result->verdict]++;
    return KZ_OK;
}

static kz_status take_result(void *sweeper, const kz_trial_result *result) {
    kz_sweeper *s = sweeper;
    return note(s, &s->job, result, s->schedule.stage);
}

static kz_status take_sanitized(void *sweeper, const kz_job *job, const kz_trial_result *results,
                                uint64_t stage) {
    for (int i = 0; i < job->trials.count; i++)
        if (job->wanted[i])
            KZ_TRY(note(sweeper, job, &results[i], (kz_sweep_stage)stage));
    return KZ_OK;
}

static kz_status pursue_failures(kz_sweeper *s) {
    double start = kz_seconds();
    for (int e = 0; e < s->schedule.registry->variant_count; e++)
        if (kz_failures_of(&s->standings[e]) > 0 && !s->standings[e].shrunk) {
            KZ_TRY(kz_pursue_failure(s->campaign, &s->standings[e]));
            s->end += kz_seconds() - start;
            start = kz_seconds();
        }
    return KZ_OK;
}

/* ---- Cases ---- */

static bool is_playing(const kz_sweeper *s, const kz_planned_trial *trial) {
    return s->standings[trial->variant].strikes < MOST_STRIKES;
}

static bool has_players(const kz_sweeper *s, const kz_trial_list *trials) {
    for (int i = 0; i < trials->count; i++)
        if (is_playing(s, &trials->items[i]))
            return true;
    return false;
}

/* A case that is still being set up or judged at the deadline is given up, and counts for nothing.
 */
static kz_status run_job(kz_sweeper *s, double deadline) {
    kz_campaign *c = s->campaign;
    kz_job *job = &s->job;
    for (int i = 0; i < job->trials.count; i++)
        job->wanted[i] = is_playing(s, &job->trials.items[i]);
    if (c->sanitizer || c->options->fence != KZ_ANY_FENCE || c->runner.info.kind != KZ_DEVICE_CPU)
        job->placement = kz_chosen_placement(c->options);
    c->runner.patience.deadline = c->sanitizer ? 0 : deadline;
    kz_status status = c->sanitizer
                           ? kz_run_sanitized(c->sanitizer, job, s->schedule.stage,
                                              (kz_case_sink){take_sanitized, s})
                           : kz_runner_run(&c->runner, job, (kz_result_sink){take_result, s});
    c->runner.patience.deadline = 0;
    s->ops[job->op].cases += status == KZ_OK;
    if (status != KZ_INTERRUPTED || kz_interrupted)
        return status;
    s->unreached += s->schedule.stage != KZ_RANDOM;
    if (kz_seconds() < s->end) {
        char axes[KZ_CASE_TEXT_SIZE] = "";
        kz_case slow = kz_job_case(s->schedule.registry, job);
        kz_append_axes(&slow, UINT32_MAX, axes, sizeof axes);
        kz_notice("gave up a case that takes far longer than its cost says: %s %s", slow.op->name,
                  axes);
    }
    return KZ_OK;
}

static void show_progress(const kz_sweeper *s, double start) {
    static const char *const stages[] = {"past failures", "edge cases", "huge cases",
                                         "random cases"};
    int64_t cases = 0;
    for (int o = 0; o < s->schedule.registry->op_count; o++)
        cases += s->ops[o].cases;
    kz_show_progress(
        (int)(kz_seconds() - start), (int)ceil(s->end - start),
        kz_format("seconds; %lld cases so far; %s", (long long)cases, stages[s->schedule.stage])
            .text);
}

static kz_status run_schedule(kz_sweeper *s) {
    double start = kz_seconds(), shown = 0, grace = (s->end - start) / 25;
    for (double now = start; now < s->end;) {
        kz_lane *lane = kz_next_lane(&s->schedule);
        if (!lane)
            break;
        if (kz_interrupted)
            return kz_fail(KZ_INTERRUPTED, "interrupted");
        if (now - shown > 0.2) {
            show_progress(s, start);
            shown = now;
        }
        double longest = s->schedule.stage == KZ_RANDOM ? LONGEST_RANDOM_SECONDS : INFINITY;
        if (kz_take_job(&s->schedule, lane, &s->job) && has_players(s, &s->job.trials))
            KZ_TRY(run_job(s, fmin(s->end + grace, now + longest)));
        double spent = kz_seconds() - now;
        lane->seconds += spent;
        lane->closed = !has_players(s, &lane->edge->trials);
        s->ops[lane->edge->op].seconds += spent;
        KZ_TRY(pursue_failures(s));
        now = kz_seconds();
    }
    if (s->campaign->sanitizer)
        KZ_TRY(kz_settle_sanitized(s->campaign->sanitizer, (kz_case_sink){take_sanitized, s}));
    return pursue_failures(s);
}

kz_status kz_sweep(kz_sweeper *sweeper) {
    const kz_registry *registry = sweeper->schedule.registry;
    kz_campaign *c = sweeper->campaign;
    kz_status status = run_schedule(sweeper);
    for (int o = 0; o < registry->op_count; o++)
        KZ_TRY(kz_store_tally(&c->db, c->run_id, registry->ops[o]->name, sweeper->ops[o].unstored));
    if (status != KZ_OK)
        return status;
    sweeper->unreached += kz_count_unreached(&sweeper->schedule);
    return kz_finish_run(&c->db, c->run_id);
}

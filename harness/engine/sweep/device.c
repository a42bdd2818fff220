#include "sweep/device.h"

#include "handle/results.h"
#include "support/listener.h"

#include <math.h>
#include <stdlib.h>

/* A variant's further failures are counted, but would teach nothing. Each crash costs a worker, and
 * each hang the whole time-out. */
enum { REPORTED_FAILURES = 10, MOST_LOST_WORKERS = 3 };

/* Random cases are drawn to take milliseconds. One that takes this long would starve the rest. */
enum { LONGEST_RANDOM_SECONDS = 20 };

/* A variant is in an op's trials once for each setting of its knobs. */
static void enter_variants(kz_device_sweep *s, const kz_trial_list *trials, kz_op_summary *op) {
    for (int t = 0; t < trials->count; t++) {
        int index = trials->items[t].variant;
        if (t == 0 || index != trials->items[t - 1].variant) {
            kz_variant_sweep *v = &s->variants[s->variant_count];
            s->place_of[index] = s->variant_count++;
            v->op = op;
            v->summary = &op->variants[op->variant_count++];
            v->summary->variant = s->plan->registry->variants[index].variant;
        }
        s->variants[s->place_of[index]].share += 1.0 / trials->count;
    }
}

kz_status kz_open_device_sweep(kz_device_sweep *sweep) {
    const kz_registry *registry = sweep->plan->registry;
    const kz_case_plan *edge = sweep->schedule.edge;
    sweep->variants = calloc((size_t)registry->variant_count, sizeof *sweep->variants);
    sweep->ops = calloc((size_t)edge->op_count, sizeof *sweep->ops);
    if (!sweep->variants || !sweep->ops)
        return kz_out_of_memory();
    for (int i = 0; i < edge->op_count; i++) {
        sweep->ops[i].op = registry->ops[edge->ops[i].op];
        enter_variants(sweep, &edge->ops[i].trials, &sweep->ops[i]);
    }
    return kz_open_schedule(&sweep->schedule, sweep->sink);
}

void kz_close_device_sweep(kz_device_sweep *sweep) {
    kz_close_schedule(&sweep->schedule);
    free(sweep->variants);
    free(sweep->ops);
}

static kz_variant_sweep *variant_of(const kz_device_sweep *s, const kz_planned_trial *trial) {
    return &s->variants[s->place_of[trial->variant]];
}

/* ---- Results ---- */

static void note_failure(kz_variant_sweep *v, const kz_job *job, const kz_trial_result *found) {
    if (found->verdict == KZ_TIMEOUT)
        v->lost_workers = MOST_LOST_WORKERS;
    else if (found->verdict == KZ_CRASH || job->placement == KZ_BARE)
        v->lost_workers++;
    if (v->summary->totals.failed > 0)
        return;
    v->job = *job;
    v->job.trials = (kz_trial_list){{job->trials.items[found->trial]}, 1};
    for (int i = 0; i < KZ_MAX_TRIALS; i++)
        v->job.wanted[i] = i == 0;
    v->found = *found;
    v->found.trial = 0;
}

static kz_status note(kz_device_sweep *s, const kz_job *job, const kz_trial_result *found,
                      kz_case_source source) {
    kz_variant_sweep *v = variant_of(s, &job->trials.items[found->trial]);
    kz_totals *own = &v->summary->totals;
    bool failed = kz_is_failure(found->verdict);
    kz_result result;
    kz_describe_result(s->plan, job, found, UINT32_MAX, &result);
    if (failed)
        note_failure(v, job, found);
    if (found->verdict != KZ_PASS && own->failed == 0)
        v->result = result;
    kz_count_verdict(own, found->verdict);
    if (failed ? own->failed <= REPORTED_FAILURES : !s->tallies || source != KZ_RANDOM)
        KZ_TRY(s->sink->results.result(s->sink->results.closure, &result));
    else
        v->op->tallied[found->verdict]++;
    kz_count_verdict(s->totals, found->verdict);
    return KZ_OK;
}

static kz_status take_result(void *sweep, const kz_trial_result *found) {
    kz_device_sweep *s = sweep;
    return note(s, &s->job, found, s->schedule.source);
}

static kz_status take_sanitized(void *sweep, const kz_job *job, const kz_trial_result *found,
                                uint64_t source) {
    for (int i = 0; i < job->trials.count; i++)
        if (job->wanted[i])
            KZ_TRY(note(sweep, job, &found[i], (kz_case_source)source));
    return KZ_OK;
}

static kz_status shrink_new_failures(kz_device_sweep *s) {
    double start = kz_seconds();
    for (kz_variant_sweep *v = s->variants; v < s->variants + s->variant_count; v++)
        if (v->summary->totals.failed > 0 && !v->shrunk) {
            KZ_TRY(kz_shrink_failure(s->plan, s->sink, v));
            s->end += kz_seconds() - start;
            start = kz_seconds();
        }
    return KZ_OK;
}

/* ---- Cases ---- */

static bool is_active(const kz_device_sweep *s, const kz_planned_trial *trial) {
    return variant_of(s, trial)->lost_workers < MOST_LOST_WORKERS;
}

static bool has_active(const kz_device_sweep *s, const kz_trial_list *trials) {
    for (int i = 0; i < trials->count; i++)
        if (is_active(s, &trials->items[i]))
            return true;
    return false;
}

/* A case that is still being set up or judged at the deadline is given up, and is not counted. */
static kz_status run_job(kz_device_sweep *s, kz_op_summary *op, double deadline) {
    kz_plan *p = s->plan;
    kz_runner *runner = &p->harness->runner;
    kz_job *job = &s->job;
    for (int i = 0; i < job->trials.count; i++)
        job->wanted[i] = is_active(s, &job->trials.items[i]);
    if (p->sanitizer || p->request.fence || p->run.device.kind != KZ_DEVICE_CPU)
        job->placement = p->choices.placement;
    runner->patience.deadline = p->sanitizer ? 0 : deadline;
    kz_status status = p->sanitizer ? kz_run_sanitized(p->sanitizer, job, s->schedule.source,
                                                       (kz_case_sink){take_sanitized, s})
                                    : kz_runner_run(runner, job, (kz_result_sink){take_result, s});
    runner->patience.deadline = 0;
    op->cases += status == KZ_OK;
    if (status != KZ_INTERRUPTED || *runner->patience.interrupted)
        return status;
    s->unreached += s->schedule.source != KZ_RANDOM;
    if (kz_seconds() < s->end) {
        char axes[KZ_CASE_TEXT_SIZE] = "";
        kz_case slow = kz_job_case(p->registry, job);
        kz_append_axes(&slow, UINT32_MAX, axes, sizeof axes);
        kz_tell(p->listener, "gave up a case that takes far longer than its cost says: %s %s",
                slow.op->name, axes);
    }
    return KZ_OK;
}

static void show_progress(const kz_device_sweep *s, double start) {
    static const char *const sources[] = {"past failures", "edge cases", "huge cases",
                                          "random cases"};
    int64_t cases = 0;
    for (int i = 0; i < s->schedule.edge->op_count; i++)
        cases += s->ops[i].cases;
    kz_word text =
        kz_format("seconds; %lld cases so far; %s", (long long)cases, sources[s->schedule.source]);
    kz_tell_progress(s->plan->listener, (int)(kz_seconds() - start), (int)ceil(s->end - start),
                     text.text);
}

kz_status kz_sweep_device(kz_device_sweep *sweep) {
    kz_device_sweep *s = sweep;
    double start = kz_seconds(), shown = 0, grace = (s->end - start) / 25;
    for (double now = start; now < s->end;) {
        kz_op_queue *queue = kz_next_queue(&s->schedule);
        if (!queue)
            break;
        if (*s->plan->harness->runner.patience.interrupted)
            return kz_fail(KZ_INTERRUPTED, "interrupted");
        if (now - shown > 0.2) {
            show_progress(s, start);
            shown = now;
        }
        kz_op_summary *op = &s->ops[queue - s->schedule.queues];
        double longest = s->schedule.source == KZ_RANDOM ? LONGEST_RANDOM_SECONDS : INFINITY;
        if (kz_take_job(&s->schedule, queue, &s->job) && has_active(s, &s->job.trials))
            KZ_TRY(run_job(s, op, fmin(s->end + grace, now + longest)));
        double spent = kz_seconds() - now;
        queue->seconds += spent;
        queue->closed = !has_active(s, &queue->edge->trials);
        op->seconds += spent;
        KZ_TRY(shrink_new_failures(s));
        now = kz_seconds();
    }
    if (s->plan->sanitizer)
        KZ_TRY(kz_settle_sanitized(s->plan->sanitizer, (kz_case_sink){take_sanitized, s}));
    KZ_TRY(shrink_new_failures(s));
    s->unreached += kz_count_unreached(&s->schedule);
    return KZ_OK;
}

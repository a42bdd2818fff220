/* Running a plan: each of its cases on each of its devices, into a sink. */
#include "handle/dumps.h"
#include "handle/plan.h"
#include "handle/results.h"
#include "model/results.h"
#include "support/listener.h"

#include <inttypes.h>
#include <stdlib.h>

kz_status kz_begin_run(kz_plan *plan, int device, const kz_sink *sink) {
    kz_runner *runner = &plan->harness->runner;
    kz_run *run = &plan->run;
    runner->patience.launch_seconds = plan->request.timeout;
    KZ_TRY(plan->sanitizer ? kz_open_sanitized_device(plan->sanitizer, device)
                           : kz_runner_open(runner, device));
    *run = (kz_run){runner->info, .revision = kz_main_origin(&plan->harness->loader.origins),
                    .sanitizer = kz_sanitizer_names[plan->choices.sanitizer],
                    .timer_version = KZ_TIMER_VERSION, .generator_version = KZ_GENERATOR_VERSION};
    /* The versions come from loading the libraries, which under a sanitizer is slow. */
    if (plan->request.recorded && !plan->sanitizer) {
        KZ_TRY(kz_runner_ask(runner, KZ_VERSIONS));
        kz_append(run->libraries, sizeof run->libraries, "%s", runner->reply.versions);
    }
    if (plan->request.energy) {
        KZ_TRY(kz_runner_ask(runner, KZ_IDLE_POWER));
        run->idle_power_w = runner->reply.idle_power_w;
        if (run->idle_power_w == 0)
            kz_tell(plan->listener, "energy is not measured: %s", kz_message());
    }
    if (plan->request.purpose == KZ_BENCH) {
        KZ_TRY(kz_runner_ask(runner, KZ_CEILINGS));
        run->ceilings = runner->ceilings;
    }
    return sink->begin_run ? sink->begin_run(sink->closure, run) : KZ_OK;
}

void kz_count_verdict(kz_totals *totals, kz_verdict verdict) {
    totals->passed += verdict == KZ_PASS;
    totals->failed += kz_is_failure(verdict);
    totals->skipped += verdict == KZ_SKIP;
    totals->unverified += verdict == KZ_UNVERIFIED;
}

kz_status kz_conclude(kz_plan *plan, const kz_totals *totals, kz_status status) {
    if (plan->sanitizer)
        kz_end_sanitizing(plan->sanitizer);
    memset(plan->dumped_failure, 0, sizeof plan->dumped_failure);
    if (status == KZ_FAILED)
        kz_tell(plan->listener, "%s", kz_message());
    KZ_TRY(status);
    if (totals->failed)
        return kz_fail(KZ_FAILED, "%" PRId64 " of %" PRId64 " trials failed", totals->failed,
                       kz_trial_count(totals));
    if (totals->passed == 0 && totals->unverified)
        return kz_fail(KZ_ENVIRONMENT, "nothing was verified: no case could show a wrong result");
    if (totals->passed == 0)
        return kz_fail(KZ_ENVIRONMENT, totals->skipped ? "every case was skipped"
                                                       : "nothing that was selected runs here");
    return KZ_OK;
}

typedef struct {
    kz_plan *plan;
    kz_sink sink;
    kz_totals totals;
    kz_job job;
    uint32_t shown_axes;
    bool explained; /* why kernels are missing */
    kz_result results[KZ_MAX_TRIALS];
} execution;

/* Once for each device. A crash is worth telling even to one who did not ask for kernels. */
static void explain_missing_kernels(execution *e, const kz_trial_result *found) {
    const kz_plan *p = e->plan;
    bool crashed = p->harness->runner.tracing_crashed && found->timing.count > 0;
    if (e->explained || !(crashed || (p->request.kernels && found->breakdown.no_kernels[0])))
        return;
    e->explained = true;
    kz_tell(p->listener, "kernels are not timed: %s",
            crashed ? "the worker crashed or hung while CUPTI traced it"
                    : found->breakdown.no_kernels);
}

static kz_status deliver(execution *e, const kz_job *job, const kz_trial_result *found,
                         uint32_t shown_axes) {
    kz_result *result = &e->results[found->trial];
    kz_describe_result(e->plan, job, found, shown_axes, result);
    explain_missing_kernels(e, found);
    kz_count_verdict(&e->totals, result->verdict);
    if (e->plan->observe)
        KZ_TRY(e->plan->observe(e->plan->closure, e->plan, job, found));
    if (e->sink.result)
        KZ_TRY(e->sink.result(e->sink.closure, result));
    return kz_finish_dump(e->plan, job, found);
}

static kz_status end_case(const execution *e, int count) {
    const kz_result *results[KZ_MAX_TRIALS];
    for (int i = 0; i < count; i++)
        results[i] = &e->results[i];
    return e->sink.end_case ? e->sink.end_case(e->sink.closure, results, count) : KZ_OK;
}

static kz_status take_result(void *closure, const kz_trial_result *found) {
    execution *e = closure;
    return deliver(e, &e->job, found, e->shown_axes);
}

static kz_status take_sanitized(void *e, const kz_job *job, const kz_trial_result *found,
                                uint64_t shown_axes) {
    for (int i = 0; i < job->trials.count; i++)
        KZ_TRY(deliver(e, job, &found[i], (uint32_t)shown_axes));
    return end_case(e, job->trials.count);
}

/* The axes that the case states. A benchmark's cases all show the same ones, to be compared. */
static uint32_t axes_to_show(const kz_op_plan *op, kz_purpose purpose, int index) {
    uint32_t shown = op->cases[index].stated;
    for (int i = 0; i < op->case_count && purpose == KZ_BENCH; i++)
        shown |= op->cases[i].stated;
    return shown ? shown : UINT32_MAX;
}

static kz_status run_op(execution *e, const kz_op_plan *op, int *done, int total) {
    kz_plan *p = e->plan;
    kz_job *job = &e->job;
    for (int i = 0; i < op->case_count; i++) {
        const kz_case *c = &op->cases[i].c;
        kz_make_job(op, c, job);
        job->purpose = p->request.purpose;
        job->mode = p->choices.mode;
        job->placement = p->choices.placement;
        job->lenient = i >= op->listed_count;
        job->inputs = p->files.words;
        job->entropy = p->request.entropy;
        job->entropy_is_known = job->entropy != 0;
        if (p->adjust)
            p->adjust(p->closure, p, job);
        job->breakdown = (kz_breakdown_order){true, p->run.idle_power_w > 0};
        kz_order_dump(p, job, op->case_count == 1);
        e->shown_axes = axes_to_show(op, job->purpose, i);
        char name[KZ_CASE_TEXT_SIZE] = "";
        kz_append(name, sizeof name, "%s ", c->op->name);
        kz_append_axes(c, e->shown_axes, name, sizeof name);
        kz_tell_progress(p->listener, (*done)++, total, name);
        if (p->sanitizer) {
            KZ_TRY(kz_run_sanitized(p->sanitizer, job, e->shown_axes,
                                    (kz_case_sink){take_sanitized, e}));
        } else {
            KZ_TRY(kz_runner_run(&p->harness->runner, job, (kz_result_sink){take_result, e}));
            KZ_TRY(end_case(e, job->trials.count));
        }
    }
    return KZ_OK;
}

static kz_status run_device(execution *e, int device) {
    kz_plan *p = e->plan;
    const kz_case_plan *cases = &p->cases[kz_kind_of(device)];
    if (cases->case_count == 0)
        return KZ_OK;
    e->explained = false;
    KZ_TRY(kz_begin_run(p, device, &e->sink));
    for (int i = 0, done = 0; i < cases->op_count; i++)
        KZ_TRY(run_op(e, &cases->ops[i], &done, cases->case_count));
    if (p->sanitizer)
        KZ_TRY(kz_settle_sanitized(p->sanitizer, (kz_case_sink){take_sanitized, e}));
    return e->sink.end_run ? e->sink.end_run(e->sink.closure, &p->run) : KZ_OK;
}

kz_status kz_harness_run(kz_plan *plan, const kz_sink *sink, kz_totals *totals) {
    execution *e = calloc(1, sizeof *e);
    if (!e)
        return kz_out_of_memory();
    e->plan = plan;
    e->sink = sink ? *sink : (kz_sink){0};
    kz_status status = KZ_OK;
    for (int device = plan->first_device; device <= plan->last_device && status == KZ_OK; device++)
        status = run_device(e, device);
    status = kz_conclude(plan, &e->totals, status);
    if (totals)
        *totals = e->totals;
    free(e);
    return status;
}

#include "run/runner.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static kz_activity *activity_of(kz_runner *runner) {
    return runner->in_process ? &runner->own_activity : runner->worker.activity;
}

static kz_status exchange(kz_runner *runner, kz_request_kind kind, kz_result_sink sink) {
    if (*runner->patience.interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (!runner->in_process && !runner->worker.pid)
        KZ_TRY(kz_start_worker(&runner->worker, &runner->recipe));
    runner->request.kind = kind;
    activity_of(runner)->phase = KZ_SETTING_UP;
    activity_of(runner)->dumped = false;
    activity_of(runner)->tracing = false;
    activity_of(runner)->inputs = (kz_input_set){KZ_OWN_SET};
    kz_set_activity(activity_of(runner), KZ_NOBODY);
    if (runner->in_process) {
        runner->service.registry = runner->registry;
        runner->service.activity = &runner->own_activity;
        kz_serve(&runner->service, &runner->request, sink, &runner->reply);
    } else {
        KZ_TRY(kz_ask_worker(&runner->worker, &runner->request, runner->patience, sink,
                             &runner->reply));
    }
    kz_set_message("%s", runner->reply.message);
    return runner->reply.status;
}

/* No variant runs in these requests, so any failure is the machine's. */
kz_status kz_runner_ask(kz_runner *runner, kz_request_kind kind) {
    kz_status status = exchange(runner, kind, (kz_result_sink){0});
    if (status == KZ_OK && kind == KZ_CEILINGS)
        runner->ceilings = runner->reply.ceilings;
    return status == KZ_OK || status == KZ_INTERRUPTED ? status : KZ_ENVIRONMENT;
}

kz_status kz_runner_count_gpus(kz_runner *runner, int *count) {
    kz_drop_stale_worker(&runner->worker);
    KZ_TRY(kz_runner_ask(runner, KZ_COUNT_GPUS));
    *count = runner->reply.gpu_count;
    return KZ_OK;
}

/* Loading imports modules, which takes long however short a launch may be. */
static kz_status ask_to_load(kz_runner *runner) {
    double launch_seconds = runner->patience.launch_seconds;
    runner->patience.launch_seconds = fmax(launch_seconds, KZ_DEFAULT_TIMEOUT);
    kz_status status = exchange(runner, KZ_LOAD, (kz_result_sink){0});
    runner->patience.launch_seconds = launch_seconds;
    return status;
}

kz_status kz_runner_load(kz_runner *runner) {
    runner->payload = (kz_word){""};
    KZ_TRY(ask_to_load(runner));
    runner->payload = runner->reply.fingerprint;
    return KZ_OK;
}

static kz_status load_again(kz_runner *runner) {
    kz_status status = ask_to_load(runner);
    if (status == KZ_OK && strcmp(runner->reply.fingerprint.text, runner->payload.text) != 0)
        status = kz_fail(KZ_ENVIRONMENT, "it has changed since the first worker loaded it");
    if (status == KZ_OK || status == KZ_INTERRUPTED)
        return status;
    kz_stop_worker(&runner->worker);
    return kz_fail(KZ_ENVIRONMENT, "a new worker cannot load the code: %s", kz_message());
}

kz_status kz_runner_open(kz_runner *runner, int device) {
    kz_drop_stale_worker(&runner->worker);
    if (runner->worker.has_device && device == runner->info.index)
        return KZ_OK;
    if (runner->worker.has_device)
        kz_stop_worker(&runner->worker);
    if (device != runner->info.index)
        runner->ceilings = (kz_ceilings){0};
    if (runner->service.device && device == runner->info.index)
        return KZ_OK;
    runner->request.device = device;
    KZ_TRY(kz_runner_ask(runner, KZ_OPEN));
    runner->info = runner->reply.info;
    runner->worker.has_device = !runner->in_process;
    return runner->payload.text[0] ? load_again(runner) : KZ_OK;
}

void kz_runner_close(kz_runner *runner) {
    kz_stop_worker(&runner->worker);
}

void kz_make_job(const kz_op_plan *op, const kz_case *c, kz_job *job) {
    *job = (kz_job){KZ_CHECK,        .lenient = true,      .op = op->op,
                    .seed = c->seed, .trials = op->trials, .input_hash = c->input_hash,
                    .moot = c->moot};
    memcpy(job->values, c->values, sizeof job->values);
    memset(job->wanted, true, (size_t)op->trials.count);
}

/* Passes results on, and takes their trials off the job. */
typedef struct {
    kz_job *job;
    kz_result_sink sink;
    kz_status of_sink; /* which ends the job, and is no variant's fault */
} tally;

static kz_status take(void *closure, const kz_trial_result *result) {
    tally *t = closure;
    t->job->wanted[result->trial] = false;
    t->of_sink = t->sink.take(t->sink.closure, result);
    return t->of_sink;
}

static int next_wanted(const bool *wanted, int from) {
    while (from < KZ_MAX_TRIALS && !wanted[from])
        from++;
    return from < KZ_MAX_TRIALS ? from : KZ_NOBODY;
}

/* The result for whoever caused the failure of the last exchange. */
static kz_trial_result fault_of(kz_runner *runner, kz_status status) {
    static const char *const when[] = {[KZ_SETTING_UP] = "while the case was set up",
                                       [KZ_VERIFYING] = "during verification",
                                       [KZ_TIMING] = "during timing",
                                       [KZ_VERIFYING_AGAIN] = "on new inputs",
                                       [KZ_PROBING] = "on a probe's inputs"};
    const kz_activity *activity = activity_of(runner);
    kz_verdict lost = runner->worker.timed_out ? KZ_TIMEOUT : KZ_CRASH;
    kz_trial_result result = {.trial = activity->trial,
                              .verdict = status == KZ_FAILED ? KZ_FAIL : lost,
                              .ended_in = (kz_phase)activity->phase,
                              .workspace_bytes = -1,
                              .resources = {-1, -1, -1},
                              .dumped = activity->dumped};
    kz_set_inputs_of(&result, &runner->request.job, activity->inputs);
    bool between = result.trial == KZ_NOBODY && status != KZ_FAILED;
    kz_append(result.findings.detail, sizeof result.findings.detail, "%s%s, %s",
              when[result.ended_in], between ? " (between launches)" : "", kz_message());
    return result;
}

/* The op's own code has ended the worker, and no variant answers for that. */
static kz_status blame_op(kz_runner *runner, tally *t) {
    kz_trial_result skip = {.verdict = KZ_SKIP, .workspace_bytes = -1, .resources = {-1, -1, -1}};
    kz_set_message("the op's reference or generator crashed, and not a variant: %s", kz_message());
    kz_append(skip.findings.detail, sizeof skip.findings.detail, "%s", kz_message());
    kz_stop_worker(&runner->worker);
    if (!t->job->lenient || runner->in_process)
        return kz_fail(KZ_BAD_INPUT, "%s: %s", runner->registry->ops[t->job->op]->name,
                       skip.findings.detail);
    while ((skip.trial = next_wanted(t->job->wanted, 0)) != KZ_NOBODY)
        KZ_TRY(take(t, &skip));
    return KZ_OK;
}

/* Runs the wanted trials until each has a result. If something goes wrong between launches,
 * with several of them in the job, it stops there, and leaves that as the `fault`. */
static kz_status run_together(kz_runner *runner, kz_result_sink sink, kz_trial_result *fault) {
    tally t = {&runner->request.job, sink};
    while (next_wanted(t.job->wanted, 0) != KZ_NOBODY) {
        if (!runner->in_process && !runner->worker.pid)
            KZ_TRY(kz_runner_open(runner, runner->info.index));
        /* A cache on disk outlives a worker, so each attempt has inputs of its own. */
        if (t.job->purpose == KZ_BENCH && !t.job->entropy_is_known)
            t.job->entropy = kz_draw_entropy();
        t.job->breakdown.kernels &= !runner->tracing_crashed;
        kz_status status = exchange(runner, KZ_JOB, (kz_result_sink){take, &t});
        if (t.of_sink != KZ_OK || (status != KZ_FAILED && status != KZ_DEVICE_LOST))
            return status;
        /* No variant answers for the tracer, so the job starts again without it. */
        if (status == KZ_DEVICE_LOST && activity_of(runner)->tracing && !runner->in_process) {
            runner->tracing_crashed = true;
            kz_stop_worker(&runner->worker);
            continue;
        }
        if (activity_of(runner)->in_op)
            return blame_op(runner, &t);
        *fault = fault_of(runner, status);
        runner->patience.deadline = 0; /* a fault that was seen must be traced and reported */
        int first = next_wanted(t.job->wanted, 0);
        if (fault->trial == KZ_NOBODY || !t.job->wanted[fault->trial])
            fault->trial = next_wanted(t.job->wanted, first + 1) == KZ_NOBODY ? first : KZ_NOBODY;
        if (fault->trial != KZ_NOBODY)
            KZ_TRY(take(&t, fault));
        if (status == KZ_DEVICE_LOST && runner->in_process)
            return kz_fail(KZ_FAILED, "the device cannot be used again with --in-process");
        kz_stop_worker(&runner->worker); /* its memory may be damaged even if it lives */
        if (fault->trial == KZ_NOBODY)
            break;
    }
    return KZ_OK;
}

static kz_status hold(void *results, const kz_trial_result *result) {
    ((kz_trial_result *)results)[result->trial] = *result;
    return KZ_OK;
}

/* Runs each suspect alone. If none fails then, the fault was still seen, and none gets a pass. */
static kz_status run_apart(kz_runner *runner, const bool *suspects, kz_trial_result *fault,
                           kz_trial_result *results, kz_result_sink sink) {
    bool explained = false;
    for (int i = next_wanted(suspects, 0); i != KZ_NOBODY; i = next_wanted(suspects, i + 1)) {
        kz_trial_result own_fault;
        runner->request.job.wanted[i] = true;
        KZ_TRY(run_together(runner, (kz_result_sink){hold, results}, &own_fault));
        explained |= kz_is_failure(results[i].verdict);
    }
    kz_append(fault->findings.detail, sizeof fault->findings.detail,
              "; this or another variant of the case did it, and none did it again alone");
    for (int i = next_wanted(suspects, 0); i != KZ_NOBODY; i = next_wanted(suspects, i + 1)) {
        fault->trial = i;
        KZ_TRY(sink.take(sink.closure, explained ? &results[i] : fault));
    }
    return KZ_OK;
}

kz_status kz_runner_run(kz_runner *runner, const kz_job *job, kz_result_sink sink) {
    bool *wanted = runner->request.job.wanted, suspects[KZ_MAX_TRIALS];
    kz_trial_result fault = {0};
    runner->request.job = *job;
    runner->request.job.ceilings = runner->ceilings;
    KZ_TRY(run_together(runner, sink, &fault));
    if (next_wanted(wanted, 0) == KZ_NOBODY)
        return KZ_OK;
    memcpy(suspects, wanted, sizeof suspects);
    memset(wanted, 0, sizeof suspects);
    kz_trial_result *results = calloc(KZ_MAX_TRIALS, sizeof *results);
    kz_status status =
        results ? run_apart(runner, suspects, &fault, results, sink) : kz_out_of_memory();
    free(results);
    return status;
}

#include "run/runner.h"

#include <string.h>

static kz_activity *activity_of(kz_runner *runner) {
    return runner->in_process ? &runner->own_activity : runner->worker.activity;
}

static kz_status exchange(kz_runner *runner, kz_request_kind kind, kz_result_sink sink) {
    if (kz_interrupted)
        return kz_fail(KZ_INTERRUPTED, "interrupted");
    if (!runner->in_process && !runner->worker.pid)
        KZ_TRY(kz_start_worker(&runner->worker));
    runner->request.kind = kind;
    activity_of(runner)->phase = KZ_SETTING_UP;
    kz_set_activity(activity_of(runner), KZ_NOBODY);
    if (runner->in_process) {
        runner->service.registry = runner->registry;
        runner->service.activity = &runner->own_activity;
        kz_serve(&runner->service, &runner->request, sink, &runner->reply);
    } else {
        KZ_TRY(kz_ask_worker(&runner->worker, &runner->request, runner->timeout_seconds, sink,
                             &runner->reply));
    }
    kz_set_message("%s", runner->reply.message);
    return runner->reply.status;
}

/* No variant runs in these requests, so any failure is the machine's. */
kz_status kz_runner_ask(kz_runner *runner, kz_request_kind kind) {
    kz_status status = exchange(runner, kind, (kz_result_sink){0});
    return status == KZ_OK || status == KZ_INTERRUPTED ? status : KZ_ENVIRONMENT;
}

kz_status kz_runner_count_gpus(kz_runner *runner, int *count) {
    KZ_TRY(kz_runner_ask(runner, KZ_COUNT_GPUS));
    *count = runner->reply.gpu_count;
    return KZ_OK;
}

kz_status kz_runner_open(kz_runner *runner, int device) {
    if (runner->info.name.text[0])
        kz_stop_worker(&runner->worker);
    runner->request.device = device;
    KZ_TRY(kz_runner_ask(runner, KZ_OPEN));
    runner->info = runner->reply.info;
    return KZ_OK;
}

void kz_runner_close(kz_runner *runner) {
    kz_stop_worker(&runner->worker);
}

/* Passes results on, and strikes their contenders from the job. */
typedef struct {
    kz_job *job;
    kz_result_sink sink;
} tally;

static kz_status take(void *closure, const kz_result *result) {
    tally *t = closure;
    t->job->wanted[result->contender] = false;
    return t->sink.take(t->sink.closure, result);
}

static int next_wanted(const bool *wanted, int from) {
    while (from < KZ_MAX_CONTENDERS && !wanted[from])
        from++;
    return from < KZ_MAX_CONTENDERS ? from : KZ_NOBODY;
}

static kz_status blame(kz_runner *runner, int contender, kz_status status, tally *t) {
    static const char *const when[] = {[KZ_SETTING_UP] = "while the case was set up",
                                       [KZ_VERIFYING] = "during verification",
                                       [KZ_TIMING] = "during timing",
                                       [KZ_VERIFYING_AGAIN] = "on new inputs"};
    const kz_activity *activity = activity_of(runner);
    kz_verdict lost = runner->worker.timed_out ? KZ_TIMEOUT : KZ_CRASH;
    kz_result result = {.contender = contender,
                        .verdict = status == KZ_FAILED ? KZ_FAIL : lost,
                        .ended_in = (kz_phase)activity->phase,
                        .workspace_bytes = -1,
                        .resources = {-1, -1, -1}};
    kz_append(result.findings.detail, sizeof result.findings.detail, "%s%s, %s",
              when[result.ended_in], activity->contender == KZ_NOBODY ? " (between launches)" : "",
              kz_message());
    return take(t, &result);
}

/* Runs the wanted contenders until each has a result. If something goes wrong between launches,
 * with several of them in the job, it stops: only running them apart can show whose fault it is. */
static kz_status run_together(kz_runner *runner, kz_result_sink sink) {
    tally t = {&runner->request.job, sink};
    while (next_wanted(t.job->wanted, 0) != KZ_NOBODY) {
        if (!runner->in_process && !runner->worker.pid)
            KZ_TRY(kz_runner_open(runner, runner->info.index));
        kz_status status = exchange(runner, KZ_JOB, (kz_result_sink){take, &t});
        if (status != KZ_FAILED && status != KZ_DEVICE_LOST)
            return status;
        int first = next_wanted(t.job->wanted, 0), culprit = activity_of(runner)->contender;
        if (culprit == KZ_NOBODY || !t.job->wanted[culprit])
            culprit = next_wanted(t.job->wanted, first + 1) == KZ_NOBODY ? first : KZ_NOBODY;
        if (culprit != KZ_NOBODY)
            KZ_TRY(blame(runner, culprit, status, &t));
        if (status == KZ_DEVICE_LOST && runner->in_process)
            return kz_fail(KZ_FAILED, "the device cannot be used again with --in-process");
        kz_stop_worker(&runner->worker); /* its memory may be damaged even if it lives */
        if (culprit == KZ_NOBODY)
            break;
    }
    return KZ_OK;
}

kz_status kz_runner_run(kz_runner *runner, const kz_job *job, kz_result_sink sink) {
    bool *wanted = runner->request.job.wanted, left[KZ_MAX_CONTENDERS];
    runner->request.job = *job;
    KZ_TRY(run_together(runner, sink));
    memcpy(left, wanted, sizeof left);
    memset(wanted, 0, sizeof left);
    for (int i = next_wanted(left, 0); i != KZ_NOBODY; i = next_wanted(left, i + 1)) {
        wanted[i] = true;
        KZ_TRY(run_together(runner, sink));
    }
    return KZ_OK;
}

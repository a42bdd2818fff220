#include "verify/trial.h"

#include "cases/adapter.h"
#include "support/trace.h"

#include <kzoo/tuned.h>
#include <string.h>

void kz_set_activity(kz_activity *activity, int trial) {
    activity->trial = trial;
    activity->changes++;
}

void kz_bind(kz_job_state *state, const kz_case *c, const kz_buffers *buffers) {
    memset(state->args, 0, sizeof state->args);
    memcpy(state->args, &c->op->args_size, sizeof c->op->args_size);
    kz_adapter_of(c->op).bind(c, buffers, state->args);
    state->bound_case = *c;
    state->bound_buffers = *buffers;
}

kz_context kz_trial_context(const kz_trial *trial) {
    kz_context context = trial->state->device->context;
    context.knobs = trial->knobs;
    kz_lend_knobs(trial->knobs);
    context.workspace = trial->state->guarded.workspace;
    context.workspace_bytes = trial->workspace_bytes;
    return context;
}

kz_status kz_trial_applies(const kz_trial *trial, const kz_context *context) {
    return trial->adapter && trial->adapter->applies
               ? trial->adapter->applies(trial, context)
               : kz_variant_applies(trial->variant, trial->state->args, context);
}

kz_status kz_launch_trial(void *trial) {
    const kz_trial *t = trial;
    kz_context context = kz_trial_context(t);
    kz_trace_push(t->variant->name);
    kz_trace_push(t->state->activity->phase == KZ_TIMING ? "time" : "verify");
    kz_status status =
        t->adapter ? t->adapter->launch(t, &context) : t->variant->run(t->state->args, &context);
    kz_trace_pop();
    kz_trace_pop();
    return status;
}

void kz_end_trial(kz_trial *trial, kz_verdict verdict) {
    if (trial->verdict != KZ_PASS)
        return;
    trial->verdict = verdict;
    trial->dumped = false;
    trial->ended_in = (kz_phase)trial->state->activity->phase;
    trial->ended_on = trial->state->activity->inputs;
    trial->findings.detail[0] = '\0';
    kz_append(trial->findings.detail, sizeof trial->findings.detail, "%s", kz_message());
}

/* A job's steps: ask the variants, see what fits, verify, time, and verify on new inputs. */
#include "run/job.h"

#include "run/allclose.h"
#include "run/timing.h"
#include "support/host.h"
#include "support/trace.h"
#include "verify/verifier.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const kz_registry *registry;
    const kz_job *job;
    kz_result_sink sink;
    kz_job_state state;
    kz_verifier verifier;
    kz_trial trials[KZ_MAX_TRIALS];
    bool reported[KZ_MAX_TRIALS];
    kz_cost cost;
    int64_t workspace_bytes; /* the most that a trial needs */
    kz_timing_state timing_state;
} progress;

kz_case kz_job_case(const kz_registry *registry, const kz_job *job) {
    kz_case c = {.op = registry->ops[job->op],
                 .seed = job->seed,
                 .input_hash = job->input_hash,
                 .moot = job->moot};
    memcpy(c.values, job->values, sizeof c.values);
    return c;
}

kz_precision kz_job_precision(const kz_registry *registry, const kz_job *job, int trial) {
    kz_precision declared = registry->variants[job->trials.items[trial].variant].variant->precision;
    kz_case c = kz_job_case(registry, job);
    kz_layout layout;
    return kz_case_layout(&c, &layout) == KZ_OK ? kz_precision_on(declared, &layout) : declared;
}

/* A failure on further new inputs gives their entropy, so that a repeat meets them first. */
void kz_set_inputs_of(kz_trial_result *result, const kz_job *job, kz_input_set ended_on) {
    result->ended_on = ended_on;
    result->entropy = ended_on.entropy ? ended_on.entropy : job->entropy;
}

static int passing(const kz_job_state *state) {
    int count = 0;
    for (int t = 0; t < state->trial_count; t++)
        count += state->trials[t].verdict == KZ_PASS;
    return count;
}

static void end_all(kz_job_state *state, kz_verdict verdict) {
    for (int t = 0; t < state->trial_count; t++)
        kz_end_trial(&state->trials[t], verdict);
}

static kz_status report(const progress *p, const kz_trial *trial) {
    kz_trial_result result = {trial->index,     trial->verdict, trial->ended_in,
                              trial->findings,  trial->judged,  trial->workspace_bytes,
                              trial->resources, trial->dumped};
    kz_set_inputs_of(&result, p->job, trial->ended_on);
    const kz_timing_state *timing_state = &p->timing_state;
    for (int i = 0; i < timing_state->launch_count && trial->verdict == KZ_PASS; i++)
        if (timing_state->launches[i].closure == trial) {
            result.timing = timing_state->launches[i].timing;
            result.copy_us = timing_state->copy_us;
            result.readings = timing_state->readings;
            result.breakdown = timing_state->breakdowns[i];
        }
    for (int i = 0; i < timing_state->launch_count; i++)
        if (timing_state->launches[i].closure == trial)
            result.dropped_us = timing_state->launches[i].dropped_us;
    return p->sink.take(p->sink.closure, &result);
}

/* A pass is final only when the job is. */
static kz_status report_final(progress *p, bool finished) {
    for (int t = 0; t < p->state.trial_count; t++)
        if (!p->reported[t] && (finished || p->trials[t].verdict != KZ_PASS)) {
            p->reported[t] = true;
            KZ_TRY(report(p, &p->trials[t]));
        }
    return KZ_OK;
}

static kz_status ask_variant(kz_job_state *state, kz_trial *trial, uint32_t spared) {
    const kz_variant *variant = trial->variant;
    kz_device *device = state->device;
    uint32_t optional = spared ? spared & kz_optional_axes(&state->c) : 0;
    if (optional)
        return kz_fail(KZ_UNSUPPORTED,
                       "this value of %s is optional, and it does not declare `all_forms`",
                       kz_axis_at(state->c.op, __builtin_ctz(optional))->name);
    KZ_TRY(kz_require_bound(state->c.op, trial->precision));
    if (variant->libraries && variant->device == device->info.kind && device->load_libraries)
        KZ_TRY(device->load_libraries(device, variant->libraries));
    kz_context context = kz_trial_context(trial);
    kz_set_activity(state->activity, trial->index);
    KZ_TRY(kz_trial_applies(trial, &context));
    int64_t bytes = variant->workspace ? variant->workspace(state->args, &context) : 0;
    if (bytes < 0 || bytes > (int64_t)KZ_MAX_SIZE)
        return kz_fail(KZ_FAILED, "asks for a workspace of %" PRId64 " bytes", bytes);
    trial->workspace_bytes = bytes;
    return KZ_OK;
}

static void make_trials(progress *p, const kz_registry *registry) {
    kz_job_state *state = &p->state;
    kz_buffers stand_ins = kz_stand_in_buffers(&state->layout, state->positioning);
    kz_bind(state, &state->c, &stand_ins);
    for (int i = 0; i < p->job->trials.count; i++) {
        if (!p->job->wanted[i])
            continue;
        const kz_planned_trial *planned = &p->job->trials.items[i];
        kz_trial *trial = &state->trials[state->trial_count++];
        *trial = (kz_trial){state,
                            i,
                            registry->variants[planned->variant].variant,
                            planned->knobs,
                            .workspace_bytes = -1,
                            .adapter = registry->variants[planned->variant].adapter,
                            .precision = kz_job_precision(registry, p->job, i),
                            .resources = {-1, -1, -1}};
        kz_status status = ask_variant(state, trial, planned->spared);
        kz_set_activity(state->activity, KZ_NOBODY);
        if (status != KZ_OK)
            kz_end_trial(trial, status == KZ_UNSUPPORTED ? KZ_SKIP : KZ_FAIL);
    }
}

static kz_status require_memory(const char *memory, int64_t needed, int64_t available) {
    if (needed <= available)
        return KZ_OK;
    return kz_fail(KZ_NO_MEMORY,
                   "needs %s of %s memory (%" PRId64 " bytes), and %s is free (%" PRId64 " bytes)",
                   kz_bytes_text((double)needed).text, memory, needed,
                   kz_bytes_text((double)available).text, available);
}

/* An op's answer that lies on the device is kept there for each precision. */
static int64_t answer_bytes(const kz_job_state *state) {
    kz_op_adapter adapter = kz_adapter_of(state->c.op);
    unsigned precisions = 0;
    for (int t = 0; t < state->trial_count; t++)
        if (state->trials[t].verdict == KZ_PASS)
            precisions |= 1U << state->trials[t].precision;
    return adapter.device_bytes ? __builtin_popcount(precisions) * adapter.device_bytes(&state->c)
                                : 0;
}

/* Skips the trials that do not fit, and gives the host memory left over by the others. */
static int64_t skip_what_does_not_fit(progress *p) {
    kz_job_state *state = &p->state;
    kz_device *device = state->device;
    int64_t dense = kz_dense_bytes(&state->layout, KZ_IN) + kz_dense_bytes(&state->layout, KZ_OUT);
    int64_t on_host = dense + kz_expected_bytes(state->c.op, &state->layout) + p->cost.host_bytes;
    /* The timer needs a copy's buffers, and on the CPU one to flush the cache with. */
    int64_t flush = device->upload ? 0 : 2 * device->info.cache_bytes;
    int64_t copies = p->job->purpose == KZ_BENCH ? p->cost.bytes + flush : 0;
    int64_t answers = answer_bytes(state);
    int64_t host_free = kz_host_free_bytes(), spare = host_free;
    int64_t device_free = device->upload ? device->free_bytes(device) : 0;
    for (int t = 0; t < state->trial_count; t++) {
        kz_trial *trial = &state->trials[t];
        int64_t on_device =
            copies + answers +
            kz_guarded_bytes(&state->layout, state->positioning, trial->workspace_bytes);
        int64_t host_needed = device->upload ? on_host : on_host + on_device;
        if ((device->upload && require_memory("GPU", on_device + dense, device_free) != KZ_OK) ||
            require_memory("host", host_needed, host_free) != KZ_OK)
            kz_end_trial(trial, KZ_SKIP);
        if (trial->verdict == KZ_PASS) {
            p->workspace_bytes = kz_max(p->workspace_bytes, trial->workspace_bytes);
            spare = kz_min(spare, host_free - host_needed);
        }
    }
    return spare;
}

static kz_status dump_trial(void *closure, const kz_trial *trial, const kz_buffers *outputs) {
    const progress *p = closure;
    kz_dump_folder folder =
        kz_dump_folder_of(&p->job->dump, p->registry, &p->job->trials, trial->index);
    return kz_dump(folder.path, &p->state.guarded.inputs, outputs);
}

static kz_status run_phases(progress *p) {
    kz_job_state *state = &p->state;
    kz_verifier *verifier = state->verifier;
    bool timed = p->job->purpose == KZ_BENCH;
    state->activity->phase = KZ_VERIFYING;
    if (p->job->by_allclose)
        return kz_try_allclose(state);
    if (p->job->purpose == KZ_PROFILE)
        return kz_verify(
            verifier,
            (kz_round){.launches = 1, .for_profiler = true, .hot = p->job->mode == KZ_HOT});
    /* With no poison, a second launch would find the first one's outputs, and show nothing. */
    if (state->positioning.placement == KZ_BARE)
        return kz_verify(verifier, (kz_round){.launches = 1, .for_profiler = true, .hot = true});
    KZ_TRY(kz_verify(verifier, (kz_round){.launches = 2, .before_timing = timed}));
    KZ_TRY(report_final(p, false));
    if (passing(state) == 0)
        return KZ_OK;
    if (timed) {
        state->activity->phase = KZ_TIMING;
        p->timing_state = (kz_timing_state){state,
                                            p->job->mode,
                                            p->cost.bytes,
                                            p->workspace_bytes,
                                            p->job->ceilings,
                                            p->job->entropy,
                                            p->job->entropy_is_known,
                                            p->job->effort,
                                            p->job->breakdown};
        KZ_TRY(kz_time_trials(&p->timing_state));
        if (passing(state) == 0)
            return KZ_OK;
    }
    state->activity->phase = KZ_VERIFYING_AGAIN;
    KZ_TRY(kz_verify(
        verifier,
        (kz_round){{KZ_LAST_SET, .entropy = p->job->entropy}, .first_pattern = 2, .launches = 1}));
    if (passing(state) == 0)
        return KZ_OK;
    KZ_TRY(kz_verify_mixed(verifier, p->job->entropy));
    state->activity->phase = KZ_PROBING;
    return kz_probe(verifier);
}

static kz_status run_steps(progress *p, const kz_registry *registry) {
    kz_job_state *state = &p->state;
    KZ_TRY(kz_case_layout(&state->c, &state->layout));
    p->cost = state->c.op->cost(&state->c);
    make_trials(p, registry);
    int64_t spare_bytes = skip_what_does_not_fit(p);
    KZ_TRY(report_final(p, false));
    if (passing(state) == 0)
        return KZ_OK;

    kz_status status = kz_open_guarded(&state->guarded, state->device, &state->layout,
                                       state->positioning, p->workspace_bytes);
    if (status == KZ_OK)
        status = kz_open_verifier(&p->verifier, state, spare_bytes);
    if (status == KZ_OK)
        status = run_phases(p);
    kz_close_verifier(&p->verifier);
    kz_close_guarded(&state->guarded);
    if (status == KZ_NO_MEMORY || status == KZ_UNSUPPORTED ||
        (status == KZ_BAD_INPUT && p->job->lenient))
        end_all(state, KZ_SKIP);
    else if (status != KZ_OK)
        return status;
    return report_final(p, true);
}

kz_status kz_run_job(const kz_registry *registry, kz_device *device, const kz_job *job,
                     kz_activity *activity, kz_result_sink sink) {
    progress *p = calloc(1, sizeof *p);
    if (!p)
        return kz_out_of_memory();
    p->registry = registry;
    p->job = job;
    p->sink = sink;
    p->state.device = device;
    p->state.activity = activity;
    p->state.c = kz_job_case(registry, job);
    p->state.positioning = (kz_positioning){job->placement, kz_integer(&p->state.c, "offset")};
    p->state.input_words = &job->inputs;
    p->state.dumper = (kz_dumper){job->dump.wanted, job->dump.passes, dump_trial, p};
    p->state.trials = p->trials;
    p->state.verifier = &p->verifier;
    kz_trace_push(p->state.c.op->name);
    kz_status status = run_steps(p, registry);
    kz_trace_pop();
    free(p->timing_state.launches);
    free(p->timing_state.breakdowns);
    free(p);
    return status;
}

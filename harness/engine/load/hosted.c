#include "load/hosted.h"

#include "load/binding.h"
#include "load/handover.h"
#include "load/python_ops.h"
#include "support/arrays.h"
#include "support/host.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* A trial of the current case, from its first launch. */
typedef struct {
    const kz_trial *trial;
    kz_python_launch launch;
    kz_object *argument; /* its kzoo.Trial, for the inputs of this seed and probe */
    uint64_t seed;
    int probe;
    kz_object *spent, *returned; /* the argument before, and the result of the last launch */
    int outlasted;               /* launches in a row that a GPU's other streams outlasted */
} hosted_trial;

static hosted_trial *hosted_trials;
static int hosted_count;
static kz_python_outcome outcome;

static kz_status call(const kz_trial *trial, kz_python_outcome *prepared) {
    const kz_hosted *hosted = (const kz_hosted *)trial->variant;
    if (!hosted->call)
        return kz_fail(KZ_UNSUPPORTED, "is written in Python, which this process is not");
    const kz_job_state *state = trial->state;
    char *binding = NULL;
    kz_status status =
        kz_describe_binding(&state->bound_case, &state->bound_buffers, state->device->info.index,
                            state->device->context.stream, &binding);
    if (status == KZ_OK)
        status = hosted->call(hosted->index, binding, trial->knobs, prepared);
    free(binding);
    return status;
}

void kz_forget_hosted_trials(void) {
    for (hosted_trial *h = hosted_trials; h && h < hosted_trials + hosted_count; h++) {
        kz_drop_object(&h->returned);
        kz_drop_object(&h->spent);
        kz_drop_object(&h->argument);
        kz_drop_object(&h->launch.function);
        kz_drop_object(&h->launch.settle);
        kz_drop_object(&h->launch.trial_type);
        kz_drop_object(&h->launch.trial_fields);
    }
    free(hosted_trials);
    hosted_trials = NULL;
    hosted_count = 0;
}

/* A case's buffers stay where they are, so its views are made once, whatever inputs follow. */
static kz_status find_trial(const kz_trial *trial, hosted_trial **found) {
    for (int i = 0; i < hosted_count; i++)
        if (hosted_trials[i].trial == trial) {
            *found = &hosted_trials[i];
            return KZ_OK;
        }
    KZ_TRY(kz_grow(&hosted_trials, hosted_count, sizeof *hosted_trials));
    KZ_TRY(call(trial, &outcome));
    kz_python_launch launch = outcome.prepared;
    launch.trial_fields = kz_copy_dict(launch.trial_fields);
    if (!launch.trial_fields)
        return kz_case_out_of_memory();
    kz_keep_object(launch.function);
    kz_keep_object(launch.settle);
    kz_keep_object(launch.trial_type);
    *found = &hosted_trials[hosted_count++];
    **found = (hosted_trial){trial, launch};
    return KZ_OK;
}

/* Every trial of a case is asked before the first is launched. */
static kz_status applies(const kz_trial *trial, const kz_context *context) {
    kz_hosted here = *(const kz_hosted *)trial->variant;
    if (here.on_any_device)
        here.variant.device = context->device;
    if (here.variant.device == KZ_DEVICE_CPU)
        here.variant.min_capability = 0;
    kz_forget_hosted_trials();
    KZ_TRY(kz_variant_applies(&here.variant, trial->state->args, context));
    return call(trial, NULL);
}

/* New inputs get a new kzoo.Trial, since a variant may keep what it derives from one. That stays
 * outside the clock, or such a launch would seem to miss a cache. */
static kz_status renew_argument(hosted_trial *h) {
    const kz_trial *trial = h->trial;
    const kz_case *c = &trial->state->bound_case;
    kz_device *device = trial->state->device;
    if (h->argument && c->seed == h->seed && c->probe == h->probe)
        return KZ_OK;
    h->seed = c->seed;
    h->probe = c->probe;
    h->spent = h->argument;
    KZ_TRY(kz_make_instance(h->launch.trial_type, h->launch.trial_fields, h->seed, &h->argument));
    bool is_ungated = trial->variant->blocks || trial->outlasts_gate;
    return device->close_gate && is_ungated ? device->stamp(device, 0) : KZ_OK;
}

/* Everything here is inside the clock. */
static kz_status run(hosted_trial *h, bool *has_threads) {
    kz_drop_object(&h->spent);
    kz_drop_object(&h->returned);
    kz_object *result;
    bool answered = kz_call_object(h->launch.function, h->argument, &result);
    if (result)
        answered = kz_call_object(h->launch.settle, result, &h->returned);
    kz_drop_object(&result);
    *has_threads = kz_note_threads();
    if (!answered)
        return kz_fail(KZ_FAILED, "raised an exception that could not be shown");
    if (outcome.status == KZ_OK)
        return KZ_OK;
    return outcome.status == KZ_UNSUPPORTED ? KZ_UNSUPPORTED : KZ_FAILED;
}

/* Threads get a turn after the first launch alone, since it takes milliseconds. One with work left
 * then fails its own variant, and does not finish during another's launch. */
static kz_status launch_on_cpu(hosted_trial *h) {
    const kz_guarded *guarded = &h->trial->state->guarded;
    bool has_threads;
    /* A reference in Python leaves its answer in freed memory. So for the first launch, malloc
     * fills each block with the complement of this setting's low byte. */
    bool poisons = !h->trial->launched && kz_is_python_op(h->trial->state->c.op);
    if (poisons)
        mallopt(M_PERTURB, 0x100);
    double start = kz_rehearse();
    kz_status status = run(h, &has_threads);
    double end = kz_seconds();
    if (poisons)
        mallopt(M_PERTURB, 0);
    if (kz_await_threads())
        end = kz_seconds();
    KZ_TRY(status);
    KZ_TRY(kz_copy_returned(&h->trial->state->c, guarded, &outcome));
    bool run_threads = has_threads && !h->trial->launched;
    if (h->returned || run_threads)
        KZ_TRY(kz_let_go(guarded, &h->returned, run_threads));
    kz_set_cpu_interval(end - start);
    return KZ_OK;
}

/* Stands in for the capture that finds a forked stream in a variant in C. Only a suspect is watched
 * after its first launch, until it is cleared or fails. */
static kz_status watch_streams(hosted_trial *h) {
    enum { MOST_OUTLASTED = 3 }; /* `check` launches every variant that often */
    bool outlasts;
    if (h->trial->launched && h->outlasted == 0)
        return KZ_OK;
    KZ_TRY(kz_outlasts_stream(&h->trial->state->guarded, &outlasts));
    h->outlasted = outlasts ? h->outlasted + 1 : 0;
    if (h->outlasted == MOST_OUTLASTED)
        return kz_fail(KZ_FAILED, "leaves work on another stream, and never joins it to its own");
    return KZ_OK;
}

/* The harness has stamped the start. Nothing can wait for the GPU behind the gate, so what a later
 * launch returns is kept until the next one, whose clock then holds any finaliser. */
static kz_status launch_on_gpu(hosted_trial *h) {
    const kz_guarded *guarded = &h->trial->state->guarded;
    bool has_threads;
    kz_status status = run(h, &has_threads);
    kz_await_threads();
    KZ_TRY(status);
    KZ_TRY(guarded->device->stamp(guarded->device, 1));
    KZ_TRY(watch_streams(h));
    KZ_TRY(kz_copy_returned(&h->trial->state->c, guarded, &outcome));
    if (!h->trial->launched && (h->returned || has_threads))
        return kz_let_go(guarded, &h->returned, has_threads);
    return KZ_OK;
}

static kz_status launch(const kz_trial *trial, const kz_context *context) {
    hosted_trial *h;
    KZ_TRY(find_trial(trial, &h));
    KZ_TRY(renew_argument(h));
    memset(&outcome, 0, sizeof outcome);
    kz_status status = context->device == KZ_DEVICE_CPU ? launch_on_cpu(h) : launch_on_gpu(h);
    /* A kernel that faulted did launch. The harness's next wait finds it, as for any variant. */
    return status == KZ_DEVICE_LOST ? KZ_OK : status;
}

/* A capture that PyTorch does not know of would leave its allocator, its generators and any cache
 * of the variant's believing in work that never ran. */
const kz_adapter kz_hosted_adapter = {launch, applies, .uncapturable = true};

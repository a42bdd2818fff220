#include "run/timing.h"

#include "measure/disturbance.h"
#include "run/unseen.h"
#include "verify/audit.h"
#include "verify/launch.h"

#include <stdlib.h>

/* A timed launch starts from the same state as a verified one, and its outputs are checked too. */
static kz_status prepare_trial(void *closure) {
    kz_trial *trial = closure;
    KZ_TRY(kz_restore_changes(&trial->state->guarded));
    KZ_TRY(kz_poison_guarded(&trial->state->guarded, trial->workspace_bytes));
    kz_set_activity(trial->state->activity, trial->index);
    return KZ_OK;
}

/* On a GPU, kernels that are queued behind the clock's end lengthen the sample by up to 2 us. The
 * gate and the spot check find work on other streams there. */
static kz_status copy_points(void *closure) {
    kz_job_state *state = ((kz_trial *)closure)->state;
    return state->device->info.kind == KZ_DEVICE_CPU ? kz_copy_points(&state->guarded) : KZ_OK;
}

/* Late writes are checked last, which leaves stray work the most time to show. */
static kz_status finish_trial(void *closure) {
    kz_trial *trial = closure;
    kz_set_activity(trial->state->activity, KZ_NOBODY);
    kz_status status = kz_audit(trial->state->auditor, trial);
    if (status == KZ_OK)
        status = kz_check_late_writes(&trial->state->guarded);
    if (status == KZ_FAILED)
        kz_set_activity(trial->state->activity, trial->index);
    return status;
}

/* What no single launch's audit looks at. Any harm stays until the buffers are reset. */
static kz_status inspect(kz_guarded *guarded) {
    KZ_TRY(kz_inspect_unchanged(guarded));
    return kz_inspect_guarded(guarded);
}

static kz_status take_sample_on(const kz_timing_state *t, kz_set_kind kind) {
    return kz_verify(
        t->state->verifier,
        (kz_round){{kind, .entropy = t->entropy}, .as_sample = true, .hot = t->mode == KZ_HOT});
}

/* One sample on other inputs, which arrive behind the gate. The rest are on the case's own.
 * Generated inputs say nothing of the time on a user's, and some generators ignore the seed. There
 * a second sample, on nudged inputs, gives the time. */
static kz_status spot_check(void *closure) {
    kz_timing_state *t = closure;
    kz_job_state *state = t->state;
    uint64_t own, other;
    KZ_TRY(inspect(&state->guarded));
    KZ_TRY(kz_digest_inputs(&state->guarded, &own));
    KZ_TRY(take_sample_on(t, KZ_SAMPLE_SET));
    KZ_TRY(kz_digest_inputs(&state->guarded, &other));
    t->unseen = state->c.input_hash || own == other ? KZ_NUDGED_SET : KZ_SAMPLE_SET;
    if (t->unseen == KZ_NUDGED_SET)
        KZ_TRY(take_sample_on(t, KZ_NUDGED_SET));
    for (int i = KZ_COPY_METHODS; i < t->launch_count; i++) {
        const kz_trial *trial = t->launches[i].closure;
        t->launches[i].withdrawn = trial->verdict != KZ_PASS;
    }
    KZ_TRY(kz_present_inputs(state->verifier, (kz_input_set){KZ_OWN_SET}));
    return kz_reset_guarded(&state->guarded, 0, t->workspace_bytes);
}

/* Variants may share a cache, and then only the first of them misses in the spot check. */
static kz_status look_for_caches(kz_timing_state *t) {
    bool suspect_all = t->entropy_is_known;
    for (int i = KZ_COPY_METHODS; i < t->launch_count; i++) {
        kz_trial *trial = t->launches[i].closure;
        kz_timing *timing = &t->launches[i].timing;
        bool remembers = false;
        double median_us = timing->summary.median;
        if (trial->verdict == KZ_PASS && (suspect_all || kz_seems_to_remember(trial, timing)))
            KZ_TRY(kz_time_on_unseen(trial, t->mode, t->unseen, timing, &remembers));
        if (timing->summary.median != median_us) /* it was of launches that had less to do */
            t->breakdowns[i] = (kz_breakdown){0};
        suspect_all |= remembers;
    }
    return KZ_OK;
}

/* Cold inputs must come from memory, but outputs can wait in the cache. Traffic beyond the buffers'
 * own size is a second visit, which the cache may serve too. */
static int64_t bytes_through_memory(const kz_timing_state *t) {
    const kz_layout *layout = &t->state->layout;
    int64_t outputs = kz_dense_bytes(layout, KZ_OUT);
    return kz_min(t->copy_bytes, kz_dense_bytes(layout, KZ_IN) + outputs) -
           kz_min(outputs, t->state->device->info.cache_bytes);
}

static void refuse_impossible_times(kz_timing_state *t) {
    const double clock_error_us = 1;
    double bytes = (double)bytes_through_memory(t);
    double gbps =
        kz_unreachable_gbps(&t->state->device->info, &t->ceilings, t->launches, t->copy_bytes);
    for (int i = KZ_COPY_METHODS; i < t->launch_count; i++) {
        double median_us = t->launches[i].timing.summary.median;
        if (bytes <= (median_us + clock_error_us) * gbps * 1e3)
            continue;
        kz_set_message("is faster than memory: it takes %.1f us with a cold cache, and the %s that "
                       "the op says must move take at least %.1f us",
                       median_us, kz_bytes_text(bytes).text, bytes / gbps / 1e3);
        kz_end_trial(t->launches[i].closure, KZ_FAIL);
    }
}

static kz_status take_turns(kz_timing_state *t, kz_timer_options options) {
    kz_device *device = t->state->device;
    int left = t->launch_count - KZ_COPY_METHODS;
    if (t->effort.best_us > 0)
        KZ_TRY(kz_drop_slow(device, t->launches, KZ_COPY_METHODS, t->launch_count, t->mode,
                            t->effort.best_us));
    for (int i = KZ_COPY_METHODS; i < t->launch_count; i++)
        if (t->launches[i].withdrawn) {
            kz_set_message("dropped, as far slower than the best");
            kz_end_trial(t->launches[i].closure, KZ_SKIP);
            left--;
        }
    options.least_samples = t->effort.least_samples;
    if (t->effort.budget_seconds > 0)
        options.budget_seconds = t->effort.budget_seconds;
    return left ? kz_time_in_turns(device, t->launches, t->launch_count, options, &t->readings)
                : KZ_OK;
}

static kz_status time_beside_copies(kz_timing_state *t, kz_copier *copier) {
    kz_job_state *state = t->state;
    kz_timed *launches = calloc((size_t)state->trial_count + KZ_COPY_METHODS, sizeof *launches);
    t->launches = launches;
    t->breakdowns = calloc((size_t)state->trial_count + KZ_COPY_METHODS, sizeof *t->breakdowns);
    if (!launches || !t->breakdowns)
        return kz_case_out_of_memory();
    kz_timed_copies(copier, launches);
    t->launch_count = KZ_COPY_METHODS;
    for (int i = 0; i < state->trial_count; i++)
        if (state->trials[i].verdict == KZ_PASS)
            launches[t->launch_count++] = (kz_timed){prepare_trial,
                                                     kz_launch_trial,
                                                     finish_trial,
                                                     &state->trials[i],
                                                     state->trials[i].variant->blocks,
                                                     copy_points};
    /* A CPU is too noisy to settle, so it would always spend a GPU's budget in full. */
    kz_timer_options options = {t->mode, state->device->info.kind == KZ_DEVICE_CPU ? 0.08 : 0.25,
                                spot_check, t};
    KZ_TRY(kz_reset_guarded(&state->guarded, 0, t->workspace_bytes));
    KZ_TRY(kz_allocate_points(&state->guarded));
    kz_auditor auditor = {state->verifier};
    state->auditor = &auditor;
    kz_status status = take_turns(t, options);
    if (status == KZ_OK)
        status = kz_break_down(state, t->order, t->mode, t->launches + KZ_COPY_METHODS,
                               t->launch_count - KZ_COPY_METHODS, t->breakdowns + KZ_COPY_METHODS);
    state->auditor = NULL;
    kz_close_auditor(&auditor);
    KZ_TRY(status);
    t->copy_us = kz_fastest_copy(launches);
    t->readings.copies_unsteady =
        kz_were_copies_unsteady(&state->device->info, &t->ceilings, launches, t->copy_bytes);
    KZ_TRY(inspect(&state->guarded));
    KZ_TRY(look_for_caches(t));
    if (t->mode == KZ_COLD && !(state->c.input_hash && state->c.op->traffic_follows_data))
        refuse_impossible_times(t);
    return KZ_OK;
}

kz_status kz_time_trials(kz_timing_state *t) {
    kz_copier copier;
    kz_status status = kz_open_copier(&copier, t->state->device, t->copy_bytes);
    if (status == KZ_OK)
        status = time_beside_copies(t, &copier);
    if (status != KZ_DEVICE_LOST)
        kz_close_copier(&copier);
    /* Whatever a verified variant now returns in place of KZ_OK is a failure. */
    bool by_variant = t->state->activity->trial != KZ_NOBODY && status != KZ_DEVICE_LOST;
    return status != KZ_OK && by_variant ? KZ_FAILED : status;
}

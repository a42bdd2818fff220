#include "run/breakdown.h"

#include "measure/ceilings.h"

#include <math.h>

/* ---- Kernels ---- */

static void note_reason(kz_breakdown *breakdown) {
    kz_append(breakdown->no_kernels, sizeof breakdown->no_kernels, "%s", kz_message());
}

static kz_status trace_each(kz_device *device, kz_mode mode, const kz_timed *launches, int count,
                            kz_breakdown *breakdowns) {
    for (int i = 0; i < count; i++) {
        if (launches[i].withdrawn)
            continue;
        const kz_trial *trial = launches[i].closure;
        kz_status status = kz_time_kernels(device, &launches[i], mode, &breakdowns[i].kernels);
        if (status == KZ_UNSUPPORTED && trial->state->activity->trial == KZ_NOBODY)
            note_reason(&breakdowns[i]);
        else
            KZ_TRY(status);
    }
    return KZ_OK;
}

static kz_status trace(kz_job_state *state, kz_mode mode, const kz_timed *launches, int count,
                       kz_breakdown *breakdowns) {
    kz_device *device = state->device;
    state->activity->tracing = true;
    kz_status status = device->begin_trace ? device->begin_trace(device)
                                           : kz_fail(KZ_UNSUPPORTED, "only a GPU has kernels");
    if (status == KZ_UNSUPPORTED) {
        for (int i = 0; i < count; i++)
            note_reason(&breakdowns[i]);
        status = KZ_OK;
    } else if (status == KZ_OK) {
        status = trace_each(device, mode, launches, count, breakdowns);
        if (status != KZ_DEVICE_LOST)
            device->end_trace(device);
    }
    state->activity->tracing = status == KZ_DEVICE_LOST;
    return status;
}

/* ---- Energy ---- */

static kz_status restore(void *trial) {
    return kz_restore_changes(&((kz_trial *)trial)->state->guarded);
}

static kz_status restore_and_launch(void *closure) {
    kz_trial *trial = closure;
    KZ_TRY(restore(trial));
    kz_set_activity(trial->state->activity, trial->index);
    return kz_launch_trial(trial);
}

static bool overwrites_inputs(const kz_layout *layout) {
    for (int v = 0; v < layout->view_count; v++)
        if (layout->views[v].access & KZ_OUT && layout->views[v].initial >= 0)
            return true;
    return false;
}

/* Inputs that a launch overwrites must be put back, and a loop of that alone says what it costs. */
static kz_status measure_energy(kz_job_state *state, const kz_timed *timed, kz_energy *energy) {
    double step_us = fmax(timed->timing.summary.median, timed->timing.enqueue_us);
    kz_energy restoring = {0};
    KZ_TRY(timed->prepare(timed->closure));
    KZ_TRY(kz_measure_energy(state->device, restore_and_launch, timed->closure, step_us, energy));
    KZ_TRY(timed->finish(timed->closure));
    if (overwrites_inputs(&state->layout))
        KZ_TRY(kz_measure_energy(state->device, restore, timed->closure, step_us, &restoring));
    energy->joules = fmax(energy->joules - restoring.joules, 0);
    return KZ_OK;
}

kz_status kz_break_down(kz_job_state *state, kz_breakdown_order order, kz_mode mode,
                        const kz_timed *launches, int count, kz_breakdown *breakdowns) {
    if (order.kernels)
        KZ_TRY(trace(state, mode, launches, count, breakdowns));
    if (!order.energy)
        return KZ_OK;
    for (int i = 0; i < count; i++) {
        kz_status status = launches[i].withdrawn
                               ? KZ_OK
                               : measure_energy(state, &launches[i], &breakdowns[i].energy);
        if (status != KZ_UNSUPPORTED)
            KZ_TRY(status);
        else /* the counter has failed, and not the variant */
            breakdowns[i].energy = (kz_energy){0};
        kz_set_activity(state->activity, KZ_NOBODY);
    }
    kz_cool_down(state->device);
    return KZ_OK;
}

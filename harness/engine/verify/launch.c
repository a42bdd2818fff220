/* After a variant's first launch, its inputs and the poison wait behind the gate. Work that it puts
 * on another stream then runs too early, and is found wrong; in the timer it would have been free.
 * The first launch is never gated, since loading its kernels may wait for the device. */
#include "verify/launch.h"

#include <time.h>

kz_status kz_blame_trial(kz_trial *trial, kz_status status) {
    if (status != KZ_FAILED)
        return status;
    kz_end_trial(trial, KZ_FAIL);
    return KZ_OK;
}

static kz_status set_up(const kz_trial *trial, kz_launch_plan plan) {
    kz_job_state *state = trial->state;
    KZ_TRY(kz_reset_guarded(&state->guarded, plan.pattern, trial->workspace_bytes));
    KZ_TRY(kz_poison_guarded(&state->guarded, plan.on_used_workspace ? 0 : trial->workspace_bytes));
    return plan.cold ? state->device->evict(state->device) : KZ_OK;
}

static kz_status queue(kz_trial *trial, kz_launch_plan plan) {
    kz_job_state *state = trial->state;
    kz_set_activity(state->activity, trial->index);
    kz_set_message("no reason given");
    if (plan.clock_us)
        KZ_TRY(state->device->stamp(state->device, 0));
    kz_status status = kz_launch_trial(trial);
    if (status != KZ_OK) {
        bool declined = status == KZ_UNSUPPORTED && plan.may_decline;
        kz_set_message("%s%s", declined ? "" : "did not launch: ", kz_message());
        kz_end_trial(trial, declined ? KZ_SKIP : KZ_FAIL);
        return KZ_OK;
    }
    if (plan.clock_us)
        KZ_TRY(state->device->stamp(state->device, 1));
    return plan.snapshot ? kz_gather_outputs(&state->guarded, plan.snapshot) : KZ_OK;
}

kz_status kz_launch_poisoned(kz_trial *trial, kz_launch_plan plan) {
    static const struct timespec head_start = {.tv_nsec = 100000};
    kz_device *device = trial->state->device;
    bool gated =
        device->close_gate && trial->launched && !trial->variant->blocks && !trial->outlasts_gate;
    if (device->unpin && (plan.cold || plan.clock_us))
        KZ_TRY(device->unpin(device));
    if (gated)
        KZ_TRY(device->close_gate(device));
    kz_status status = set_up(trial, plan);
    if (status == KZ_OK)
        status = queue(trial, plan);
    if (gated) {
        nanosleep(&head_start, NULL);
        trial->outlasts_gate = !device->open_gate(device);
    }
    trial->launched = true;
    if (status == KZ_OK)
        status = device->wait(device);
    if (status == KZ_FAILED)
        kz_set_message("did not launch: %s", kz_message());
    KZ_TRY(kz_blame_trial(trial, status));
    kz_set_activity(trial->state->activity, KZ_NOBODY);
    return plan.clock_us && trial->verdict == KZ_PASS ? device->elapsed(device, plan.clock_us)
                                                      : KZ_OK;
}

#include "run/allclose.h"

#include "cases/elements.h"
#include "support/host.h"
#include "verify/compare.h"
#include "verify/verifier.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

double kz_least_tolerance(kz_type type, const void *got, const void *want, int64_t count) {
    if (count == 0 || memcmp(got, want, (size_t)(count * kz_type_size(type))) == 0)
        return 0;
    if (!kz_is_float(type))
        return KZ_HOPELESS;
    double worst = 0, a[KZ_CHUNK], b[KZ_CHUNK];
    for (int64_t first = 0; first < count; first += KZ_CHUNK) {
        int64_t length = kz_min(KZ_CHUNK, count - first);
        kz_widen(type, got, first, length, a);
        kz_widen(type, want, first, length, b);
        /* fmin turns a NaN into its other argument. */
        for (int64_t i = 0; i < length; i++)
            if (a[i] != b[i] && !(isnan(a[i]) && isnan(b[i])))
                worst = fmax(worst, fmin(fabs(a[i] - b[i]) / (1 + fabs(b[i])), KZ_HOPELESS));
    }
    return worst;
}

/* As memory fresh from the system: the guard zones, which keep a stray write harmless, too. */
static kz_status zero_buffers(kz_guarded *guarded, int64_t workspace_bytes) {
    const kz_layout *layout = guarded->layout;
    kz_device *device = guarded->device;
    KZ_TRY(kz_reset_guarded(guarded, 0, workspace_bytes));
    KZ_TRY(
        device->fill(device, kz_span(guarded->workspace_block, guarded->workspace_block_bytes), 0));
    for (int a = 0; a < layout->allocation_count; a++) {
        const kz_allocation *allocation = &layout->allocations[a];
        kz_extent extent =
            kz_extent_of(guarded->positioning, allocation->bytes, kz_type_size(allocation->type));
        KZ_TRY(device->fill(device, kz_span(guarded->blocks[a], kz_extent_bytes(extent)), 0));
    }
    for (int v = 0; v < layout->view_count; v++)
        if (layout->views[v].access & KZ_IN)
            KZ_TRY(device->copy(device, kz_live_region(guarded, v),
                                kz_dense_region(&guarded->pristine, v)));
    return device->wait(device);
}

/* Ends the trial if it does not launch, and otherwise leaves its outputs in the host's block. */
static kz_status launch(kz_job_state *state, kz_trial *trial, void *block) {
    kz_device *device = state->device;
    KZ_TRY(zero_buffers(&state->guarded, trial->workspace_bytes));
    kz_set_activity(state->activity, trial->index);
    kz_set_message("no reason given");
    kz_status status = kz_launch_trial(trial);
    if (status != KZ_OK)
        kz_end_trial(trial, status == KZ_UNSUPPORTED ? KZ_SKIP : KZ_FAIL);
    KZ_TRY(device->wait(device));
    kz_set_activity(state->activity, KZ_NOBODY);

    void *gathered = device->download ? state->verifier->snapshot_block : block;
    kz_buffers outputs = kz_dense_buffers(&state->layout, KZ_OUT, gathered);
    KZ_TRY(kz_gather_outputs(&state->guarded, &outputs));
    return device->download
               ? device->download(device, block, gathered, kz_dense_bytes(&state->layout, KZ_OUT))
               : KZ_OK;
}

static void compare(kz_trial *trial, const kz_buffers *got, const kz_buffers *want) {
    const kz_trial *first = trial->state->trials;
    for (int v = 0; v < got->layout->view_count; v++) {
        const kz_view *view = &got->layout->views[v];
        if (view->access & KZ_OUT && view->check == KZ_PROPERTY) {
            if (first->variant->role == KZ_MUTANT || first->verdict != KZ_PASS) {
                kz_set_message("no right variant gave a `%s` to compare with", view->name);
                kz_end_trial(trial, KZ_SKIP);
                return;
            }
            if (trial == first)
                kz_host_copy(want->data[v], got->data[v], kz_view_bytes(view));
        }
        if (view->access & KZ_OUT)
            trial->findings.error_ratio =
                fmax(trial->findings.error_ratio,
                     kz_least_tolerance(view->type, got->data[v], want->data[v], view->count));
    }
    trial->judged = true;
}

static kz_status try_all(kz_job_state *state, void *got_block, void *want_block) {
    kz_buffers got = kz_dense_buffers(&state->layout, KZ_OUT, got_block);
    kz_buffers want = kz_dense_buffers(&state->layout, KZ_OUT, want_block);
    KZ_TRY(kz_present_inputs(state->verifier, (kz_input_set){KZ_OWN_SET}));
    KZ_TRY(kz_round_expected(&state->verifier->oracle, &want));
    for (kz_trial *trial = state->trials; trial < state->trials + state->trial_count; trial++) {
        if (trial->verdict == KZ_PASS)
            KZ_TRY(launch(state, trial, got_block));
        if (trial->verdict == KZ_PASS)
            compare(trial, &got, &want);
    }
    return KZ_OK;
}

kz_status kz_try_allclose(kz_job_state *state) {
    size_t bytes = (size_t)kz_dense_bytes(&state->layout, KZ_OUT) + 1;
    void *got = calloc(bytes, 1), *want = calloc(bytes, 1);
    kz_status status = got && want ? try_all(state, got, want) : kz_case_out_of_memory();
    free(got);
    free(want);
    return status;
}

#include "run/timing.h"

#include "measure/disturbance.h"
#include "run/unseen.h"
#include "verify/audit.h"
#include "verify/launch.h"

#include <stdlib.h>

/* A timed launch starts from the same state as a verified one, and its outputs are checked too. */
static kz_status prepare_trial(void *closure) {
    kz_trial *trial = closure;
    KZ_TRY(kz_restore_changes(&trial->rig->stage));
    KZ_TRY(kz_poison_stage(&trial->rig->stage, trial->workspace_bytes));
    kz_set_activity(trial->rig->activity, trial->contender);
    return KZ_OK;
}

/* On a GPU, kernels that are queued behind the clock's end lengthen the sample by up to 2 us. The
 * gate and the spot check find work on other streams there. */
static kz_status glance_at_trial(void *closure) {
    kz_rig *rig = ((kz_trial *)closure)->rig;
    return rig->device->info.kind == KZ_DEVICE_CPU ? kz_glance(&rig->stage) : KZ_OK;
}

/* The glance is checked last, which leaves stray work the most time to show. */
static kz_status finish_trial(void *closure) {
    kz_trial *trial = closure;
    kz_set_activity(trial->rig->activity, KZ_NOBODY);
    kz_status status = kz_audit(trial->rig->auditor, trial);
    if (status == KZ_OK)
        status = kz_check_glance(&trial->rig->stage);
    if (status == KZ_FAILED)
        kz_set_activity(trial->rig->activity, trial->contender);
    return status;
}

/* What no single launch's audit looks at. Any harm stays until the stage is reset. */
static kz_status inspect(kz_stage *stage) {
    KZ_TRY(kz_inspect_unchanged(stage));
    return kz_inspect_stage(stage);
}

static kz_status take_sample_on(const kz_contest *contest, kz_set_kind kind) {
    return kz_verify(contest->rig->verifier, (kz_round){{kind, .entropy = contest->entropy},
                                                        .as_sample = true,
                                                        .hot = contest->mode == KZ_HOT});
}

/* One sample on other inputs, which arrive behind the gate. The rest are on the case's own.
 * Generated inputs say nothing of the time on a user's, and some generators ignore the seed. There
 * a second sample, on nudged inputs, gives the time. */
static kz_status spot_check(void *closure) {
    kz_contest *contest = closure;
    kz_rig *rig = contest->rig;
    uint64_t own, other;
    KZ_TRY(inspect(&rig->stage));
    KZ_TRY(kz_digest_inputs(&rig->stage, &own));
    KZ_TRY(take_sample_on(contest, KZ_SAMPLE_SET));
    KZ_TRY(kz_digest_inputs(&rig->stage, &other));
    contest->unseen = rig->c.input_hash || own == other ? KZ_NUDGED_SET : KZ_SAMPLE_SET;
    if (contest->unseen == KZ_NUDGED_SET)
        KZ_TRY(take_sample_on(contest, KZ_NUDGED_SET));
    for (int i = KZ_COPY_METHODS; i < contest->entrant_count; i++) {
        const kz_trial *trial = contest->entrants[i].closure;
        contest->entrants[i].withdrawn = trial->verdict != KZ_PASS;
    }
    KZ_TRY(kz_present_inputs(rig->verifier, (kz_input_set){KZ_OWN_SET}));
    return kz_reset_stage(&rig->stage, 0, contest->workspace_bytes);
}

/* Variants may share a cache, and then only the first of them misses in the spot check. */
static kz_status look_for_caches(kz_contest *contest) {
    bool suspect_all = contest->entropy_is_known;
    for (int i = KZ_COPY_METHODS; i < contest->entrant_count; i++) {
        kz_trial *trial = contest->entrants[i].closure;
        kz_timing *timing = &contest->entrants[i].timing;
        bool remembers = false;
        if (trial->verdict == KZ_PASS && (suspect_all || kz_seems_to_remember(trial, timing)))
            KZ_TRY(kz_time_on_unseen(trial, contest->mode, contest->unseen, timing, &remembers));
        suspect_all |= remembers;
    }
    return KZ_OK;
}

/* Cold inputs must come from memory, but outputs can wait in the cache. Traffic beyond the buffers'
 * own size is a second visit, which the cache may serve too. */
static int64_t bytes_through_memory(const kz_contest *contest) {
    const kz_layout *layout = &contest->rig->layout;
    int64_t outputs = kz_dense_bytes(layout, KZ_OUT);
    return kz_min(contest->copy_bytes, kz_dense_bytes(layout, KZ_IN) + outputs) -
           kz_min(outputs, contest->rig->device->info.cache_bytes);
}

static void refuse_impossible_times(kz_contest *contest) {
    const double clock_error_us = 1;
    double bytes = (double)bytes_through_memory(contest);
    double gbps = kz_unreachable_gbps(&contest->rig->device->info, &contest->ceilings,
                                      contest->entrants, contest->copy_bytes);
    for (int i = KZ_COPY_METHODS; i < contest->entrant_count; i++) {
        double median_us = contest->entrants[i].timing.summary.median;
        if (bytes <= (median_us + clock_error_us) * gbps * 1e3)
            continue;
        kz_set_message("is faster than memory: it takes %.1f us with a cold cache, and the %s that "
                       "the op says must move take at least %.1f us",
                       median_us, kz_bytes_text(bytes).text, bytes / gbps / 1e3);
        kz_end_trial(contest->entrants[i].closure, KZ_FAIL);
    }
}

static kz_status race(kz_contest *contest, kz_copier *copier) {
    kz_rig *rig = contest->rig;
    kz_entrant *entrants = calloc((size_t)rig->trial_count + KZ_COPY_METHODS, sizeof *entrants);
    if (!entrants)
        return kz_case_out_of_memory();
    contest->entrants = entrants;
    kz_enter_copies(copier, entrants);
    contest->entrant_count = KZ_COPY_METHODS;
    for (int t = 0; t < rig->trial_count; t++)
        if (rig->trials[t].verdict == KZ_PASS)
            entrants[contest->entrant_count++] = (kz_entrant){prepare_trial,
                                                              kz_launch_trial,
                                                              finish_trial,
                                                              &rig->trials[t],
                                                              rig->trials[t].variant->blocks,
                                                              glance_at_trial};
    /* A CPU is too noisy to settle, so it would always spend a GPU's budget in full. */
    kz_rules rules = {contest->mode, rig->device->info.kind == KZ_DEVICE_CPU ? 0.08 : 0.25,
                      spot_check, contest};
    KZ_TRY(kz_reset_stage(&rig->stage, 0, contest->workspace_bytes));
    KZ_TRY(kz_prepare_glances(&rig->stage));
    kz_auditor auditor = {rig->verifier};
    rig->auditor = &auditor;
    kz_status status =
        kz_race(rig->device, entrants, contest->entrant_count, rules, &contest->readings);
    rig->auditor = NULL;
    kz_close_auditor(&auditor);
    KZ_TRY(status);
    contest->copy_us = kz_fastest_copy(entrants);
    contest->readings.copies_unsteady = kz_were_copies_unsteady(
        &rig->device->info, &contest->ceilings, entrants, contest->copy_bytes);
    KZ_TRY(inspect(&rig->stage));
    KZ_TRY(look_for_caches(contest));
    if (contest->mode == KZ_COLD && !(rig->c.input_hash && rig->c.op->traffic_follows_data))
        refuse_impossible_times(contest);
    return KZ_OK;
}

kz_status kz_time_trials(kz_contest *contest) {
    kz_copier copier;
    kz_status status = kz_open_copier(&copier, contest->rig->device, contest->copy_bytes);
    if (status == KZ_OK)
        status = race(contest, &copier);
    if (status != KZ_DEVICE_LOST)
        kz_close_copier(&copier);
    /* Whatever a verified variant now returns in place of KZ_OK is a failure. */
    bool by_variant = contest->rig->activity->contender != KZ_NOBODY && status != KZ_DEVICE_LOST;
    return status != KZ_OK && by_variant ? KZ_FAILED : status;
}

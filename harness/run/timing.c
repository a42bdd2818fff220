#include "run/timing.h"

#include "measure/ceilings.h"
#include "verify/launch.h"
#include "verify/verifier.h"

#include <stdlib.h>

/* Input sets. The first belongs to the check after the timing. */
enum { SPOT_CHECK_SET = 2, FIRST_UNSEEN_SET = 3 };

/* A timed launch starts from the same state as a verified one, and its outputs are checked too. */
static kz_status prepare_trial(void *closure) {
    kz_trial *trial = closure;
    KZ_TRY(kz_restore_changes(&trial->rig->stage));
    KZ_TRY(kz_poison_stage(&trial->rig->stage, trial->workspace_bytes));
    kz_set_activity(trial->rig->activity, trial->contender);
    return KZ_OK;
}

static kz_status finish_trial(void *closure) {
    kz_trial *trial = closure;
    kz_set_activity(trial->rig->activity, KZ_NOBODY);
    kz_status status = kz_audit(trial->rig->verifier, trial);
    if (status == KZ_FAILED)
        kz_set_activity(trial->rig->activity, trial->contender);
    return status;
}

/* One sample on other inputs, which arrive behind the gate. The rest are on the case's own. */
static kz_status spot_check(void *closure) {
    kz_contest *contest = closure;
    kz_rig *rig = contest->rig;
    KZ_TRY(kz_inspect_stage(&rig->stage));
    KZ_TRY(kz_verify(rig->verifier, (kz_round){SPOT_CHECK_SET, .as_sample = true,
                                               .hot = contest->mode == KZ_HOT}));
    for (int i = KZ_COPY_METHODS; i < contest->entrant_count; i++) {
        const kz_trial *trial = contest->entrants[i].closure;
        contest->entrants[i].withdrawn = trial->verdict != KZ_PASS;
    }
    KZ_TRY(kz_present_inputs(rig->verifier, 0, 0));
    return kz_reset_stage(&rig->stage, 0, contest->workspace_bytes);
}

/* The margin is what a CPU's branch predictor can gain by learning a small input. */
static bool is_much_longer(double us, double than_us) {
    return us > 2 * than_us + 50;
}

/* A cache that is keyed on the inputs' values gives right answers, but only its misses take the
 * real time. Both launches of a pair follow the same steps, so for an honest variant noise alone
 * can tell them apart, and would have to fall the same way every time. */
static kz_status look_for_memory(const kz_contest *contest, kz_trial *trial) {
    enum { PAIRS = 16 };
    double us[2] = {0}; /* on the first sight of some inputs, and on the second */
    for (int pair = 0; pair < PAIRS; pair++) {
        for (int sight = 0; sight < 2; sight++) {
            KZ_TRY(kz_present_inputs(contest->rig->verifier, FIRST_UNSEEN_SET + pair, 0));
            KZ_TRY(kz_launch_poisoned(trial, (kz_launch_plan){.may_decline = true,
                                                              .cold = contest->mode == KZ_COLD,
                                                              .clock_us = &us[sight]}));
            if (trial->verdict != KZ_PASS)
                return KZ_OK;
        }
        if (!is_much_longer(us[0], us[1]))
            return KZ_OK;
    }
    return kz_charge(trial, kz_fail(KZ_FAILED,
                                    "remembers its results: it takes %.1f us on new inputs, and "
                                    "%.1f us when they come again",
                                    us[0], us[1]));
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
            entrants[contest->entrant_count++] =
                (kz_entrant){prepare_trial, kz_launch_trial, finish_trial, &rig->trials[t],
                             rig->trials[t].variant->blocks};
    /* A CPU is too noisy to settle, so it would always spend a GPU's budget in full. */
    kz_rules rules = {contest->mode, rig->device->info.kind == KZ_DEVICE_CPU ? 0.08 : 0.25,
                      spot_check, contest};
    KZ_TRY(kz_reset_stage(&rig->stage, 0, contest->workspace_bytes));
    KZ_TRY(kz_race(rig->device, entrants, contest->entrant_count, rules, &contest->readings));
    contest->copy_us = kz_fastest_copy(entrants);
    KZ_TRY(kz_inspect_stage(&rig->stage));
    for (int i = KZ_COPY_METHODS; i < contest->entrant_count; i++) {
        kz_trial *trial = entrants[i].closure;
        if (trial->verdict == KZ_PASS &&
            is_much_longer(trial->new_inputs_us, entrants[i].timing.summary.median))
            KZ_TRY(look_for_memory(contest, trial));
    }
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

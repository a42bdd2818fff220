#include "verify/audit.h"

#include <math.h>

static kz_envelope *envelope_for(kz_auditor *auditor, const kz_trial *trial) {
    bool is_own = auditor->verifier->oracle.adapter.properties;
    return &auditor->envelopes[is_own ? trial->index : (int)trial->precision];
}

static kz_status fail(const kz_trial *trial, const kz_output_set *output_set) {
    const kz_dumper *dumper = &trial->state->dumper;
    if (dumper->wanted[trial->index]) {
        KZ_TRY(dumper->dump(dumper->closure, trial, &output_set->outputs));
        trial->state->activity->dumped = true;
    }
    return kz_fail(KZ_FAILED, "%s", output_set->findings.detail);
}

/* The same pass of the reference draws an envelope, if one is asked for and there is room. Outputs
 * that stay on the device need none, since judging them costs no more. */
static kz_status judge_in_full(kz_verifier *verifier, kz_trial *trial, kz_envelope *missing) {
    kz_output_set output_set;
    kz_envelope drawn = {0};
    KZ_TRY(kz_fetch_outputs(verifier, trial->precision, &output_set));
    if (missing && output_set.outputs.layout &&
        kz_begin_envelope(&drawn, trial->state->c.op, &output_set.outputs) == KZ_OK)
        output_set.envelope = &drawn;
    kz_status status = kz_judge(&verifier->oracle, (kz_output_set *[]){&output_set}, 1);
    trial->findings.error_ratio =
        fmax(trial->findings.error_ratio, output_set.findings.error_ratio);
    if (status == KZ_OK && output_set.findings.error_ratio > 1)
        status = fail(trial, &output_set);
    if (status != KZ_OK || !missing || !drawn.block) {
        kz_drop_envelope(&drawn, NULL);
        return status;
    }
    *missing = drawn;
    return kz_place_envelope(missing, trial->state->device);
}

kz_status kz_audit(kz_auditor *auditor, kz_trial *trial) {
    kz_guarded *guarded = &trial->state->guarded;
    uint64_t digest;
    KZ_TRY(kz_digest_outputs(guarded, &digest));
    if (digest == trial->digest)
        return KZ_OK;
    /* One change is allowed even so, since a later variant may have widened what is hashed. */
    if (trial->variant->deterministic && trial->changes++ > 0)
        return kz_fail(KZ_FAILED, "declares itself deterministic, but its bits keep changing");
    kz_envelope *envelope = envelope_for(auditor, trial);
    bool within = false;
    if (envelope->block)
        KZ_TRY(kz_is_enveloped(envelope, guarded, &within));
    bool needs_one = !envelope->block && !trial->variant->deterministic;
    if (!within)
        KZ_TRY(judge_in_full(auditor->verifier, trial, needs_one ? envelope : NULL));
    if (!within || trial->variant->deterministic)
        trial->digest = digest;
    return KZ_OK;
}

void kz_close_auditor(kz_auditor *auditor) {
    for (int i = 0; i < KZ_COUNT(auditor->envelopes); i++)
        kz_drop_envelope(&auditor->envelopes[i], auditor->verifier->state->device);
}

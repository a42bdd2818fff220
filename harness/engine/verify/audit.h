/* Judging every launch that the timer makes, at little more than the cost of reading it. */
#ifndef KZOO_AUDIT_H
#define KZOO_AUDIT_H

#include "verify/verifier.h"

/* Set the verifier, and zero the rest. It serves the case's own inputs alone. */
typedef struct kz_auditor {
    kz_verifier *verifier;
    /* Variants of one precision share their bounds. Properties give each trial its own launch to
     * stay close to. */
    kz_envelope envelopes[KZ_MAX_TRIALS];
} kz_auditor;

/* Checks the outputs that a launch has just left. Bits that have passed before need only a hash,
 * and others must lie within an envelope, or are judged in full. KZ_FAILED if they are wrong, or
 * keep changing under a variant that declares itself deterministic. */
kz_status kz_audit(kz_auditor *auditor, kz_trial *trial);

void kz_close_auditor(kz_auditor *auditor);

#endif

/* A round of verification: one set of inputs, and each variant launched on poisoned buffers.
 *
 * Outputs are compared on the device with the last ones that were kept. Only those that differ go
 * to the host, where they wait to be judged together. If the op's answer lies on the device, they
 * are judged there first, and go to the host only if something there needs them. */
#ifndef KZOO_VERIFIER_H
#define KZOO_VERIFIER_H

#include "verify/judge.h"
#include "verify/trial.h"

typedef struct {
    kz_input_set inputs;
    int first_pattern, launches; /* after two, a variant with a workspace also gets it back used */
    bool before_timing;          /* learns what the timer must restore, and what kz_audit expects */
    bool for_profiler; /* after a cache flush, and with no call that a profiler need not see */
    bool as_sample; /* one launch, flushed and clocked, and judged by what it had written by then */
    bool hot;       /* leaves the flush out */
    const kz_trial *only; /* optional */
} kz_round;

typedef struct kz_verifier {
    kz_job_state *state;
    void *snapshot_block;            /* on a GPU; the CPU compares with the latest slot itself */
    void *slots[KZ_MAX_OUTPUT_SETS]; /* room on the host for one output set each */
    int slot_limit;
    kz_oracle oracle;
} kz_verifier;

/* `spare_bytes` is host memory that is free once the case has what it needs. */
kz_status kz_open_verifier(kz_verifier *verifier, kz_job_state *state, int64_t spare_bytes);
void kz_close_verifier(kz_verifier *verifier);

/* Generates a set of inputs, which the buffers' next reset brings in. */
kz_status kz_present_inputs(kz_verifier *verifier, kz_input_set inputs);

/* Ends the trials that fail. Its own failure is the device's, or the op's. */
kz_status kz_verify(kz_verifier *verifier, kz_round round);

/* The same for the mixed set, which follows the last one, and for each of the op's probes. A case
 * need have neither. */
kz_status kz_verify_mixed(kz_verifier *verifier, uint64_t entropy);
kz_status kz_probe(kz_verifier *verifier);

/* Outside a round: makes the buffers' outputs a set for kz_judge. It lasts until the next call. */
kz_status kz_fetch_outputs(kz_verifier *verifier, kz_precision precision,
                           kz_output_set *output_set);

#endif

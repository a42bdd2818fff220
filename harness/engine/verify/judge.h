/* Judging outputs against what their op expects.
 *
 * On the host, one pass of the reference serves all the outputs at hand. For an elementwise op it
 * goes chunk by chunk, and so takes no memory to speak of. Where the op's answer lies on the
 * device, outputs are judged there, and the host only describes those that fail. */
#ifndef KZOO_JUDGE_H
#define KZOO_JUDGE_H

#include "verify/envelope.h"
#include "verify/expected.h"

/* The outputs of one launch, or of several that gave the same bits. */
typedef struct {
    kz_buffers outputs; /* dense, on the host; with no layout if nothing there needs them */
    kz_precision precision;
    uint8_t poison;
    kz_findings findings;
    kz_envelope *envelope; /* optional; it is widened to the bounds */
    double device_ratio;   /* from kz_judge_on_device, if the op's adapter is `on_device` */
} kz_output_set;

enum { KZ_MAX_OUTPUT_SETS = 8 };

/* The worst error ratio of dense outputs on the device, for an adapter that is `on_device`. */
kz_status kz_judge_on_device(kz_oracle *oracle, const kz_buffers *outputs, kz_precision precision,
                             double *ratio);

/* Fills in each output set's findings. A wrong output is a finding, not a failure of this call. */
kz_status kz_judge(kz_oracle *oracle, kz_output_set *const *output_sets, int count);

/* Writes what the op expects in float32 into dense outputs on the host, rounded to their types. */
kz_status kz_round_expected(kz_oracle *oracle, const kz_buffers *outputs);

#endif

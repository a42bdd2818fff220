/* Judging outputs on the host. One pass of the reference serves all the outputs at hand. For an
 * elementwise op it goes chunk by chunk, and so takes no memory to speak of. */
#ifndef KZOO_JUDGE_H
#define KZOO_JUDGE_H

#include "verify/envelope.h"

/* The outputs of one launch, or of several that gave the same bits. */
typedef struct {
    kz_buffers outputs; /* dense, on the host */
    kz_precision precision;
    uint8_t poison;
    kz_findings findings;
    kz_envelope *envelope; /* optional; it is widened to the bounds */
} kz_output_set;

enum { KZ_MAX_OUTPUT_SETS = 8 };

/* The host memory that the reference's results take. */
int64_t kz_judging_bytes(const kz_op *op, const kz_layout *layout);

/* Fills in each output set's findings. A wrong output is a finding, not a failure of this call. */
kz_status kz_judge(const kz_case *c, const kz_buffers *inputs, const void *facts,
                   kz_output_set *const *output_sets, int count);

#endif

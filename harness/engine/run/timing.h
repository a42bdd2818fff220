/* Timing a case's verified variants beside a copy, so that none gets work for free. */
#ifndef KZOO_TIMING_H
#define KZOO_TIMING_H

#include "measure/ceilings.h"
#include "run/breakdown.h"

/* Set the fields down to `order`, and zero the rest. Free `launches` and `breakdowns` at the end.
 */
typedef struct {
    kz_job_state *state;
    kz_mode mode;
    int64_t copy_bytes;
    int64_t workspace_bytes; /* the most that a trial needs */
    kz_ceilings ceilings;
    uint64_t entropy;
    bool entropy_is_known; /* so a variant may have met its inputs before */
    kz_effort effort;
    kz_breakdown_order order;

    kz_timed *launches; /* the copies, and then the trials, whose closures are their kz_trial */
    kz_breakdown *breakdowns; /* one for each launch */
    int launch_count;
    kz_set_kind unseen; /* of the inputs that are as much work as the case's own */
    double copy_us;
    kz_readings readings;
} kz_timing_state;

/* Ends the trials that fail. With KZ_FAILED, the activity names the culprit if there is one. */
kz_status kz_time_trials(kz_timing_state *t);

#endif

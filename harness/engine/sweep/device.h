/* A sweep of one device, and what it has found. */
#ifndef KZOO_SWEEP_DEVICE_H
#define KZOO_SWEEP_DEVICE_H

#include "handle/plan.h"
#include "sweep/schedule.h"

typedef struct {
    kz_op_summary *op;
    kz_variant_summary *summary;
    double share;     /* of its op's trials */
    int lost_workers; /* with too many, it gets no more cases */
    /* Its first failure, by itself in a job; and once that is `shrunk`, the smallest. */
    kz_job job;
    kz_trial_result found;
    bool shrunk;
    kz_result result; /* the same; or, until it fails, its last skip */
} kz_variant_sweep;

/* Set the fields before `ops`, and zero the rest. Close it whatever happens. */
typedef struct {
    kz_plan *plan;
    const kz_sweep_sink *sink;
    kz_totals *totals;
    kz_schedule schedule;
    double end; /* of the budget, which moves on by the time spent shrinking */
    bool tallies;

    kz_op_summary *ops; /* one for each op of the schedule */
    kz_variant_sweep *variants;
    int variant_count;
    int place_of[KZ_MOST_VARIANTS]; /* in those, of each variant of the registry */
    int64_t unreached;
    kz_job job;
} kz_device_sweep;

kz_status kz_open_device_sweep(kz_device_sweep *sweep);
void kz_close_device_sweep(kz_device_sweep *sweep);

/* Runs cases on the plan's open device until the schedule or the time ends. */
kz_status kz_sweep_device(kz_device_sweep *sweep);

/* Shrinks the variant's failure, and gives that to the sink. */
kz_status kz_shrink_failure(kz_plan *plan, const kz_sweep_sink *sink, kz_variant_sweep *variant);

#endif

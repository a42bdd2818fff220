/* Stored failures, as jobs to run again. */
#ifndef KZOO_PAST_H
#define KZOO_PAST_H

#include "cases/plan.h"
#include "run/job.h"
#include "sweep/sweep.h"

typedef struct {
    kz_case c;
    kz_planned_trial trial;
    kz_placement placement;
} kz_past_failure;

enum { KZ_FAILURES_A_VARIANT = 16 };

typedef struct {
    kz_past_failure *failures; /* release with free */
    int count;
} kz_past;

/* Each planned variant's latest failures, from any device and label, the shrunk ones first. Those
 * that the op no longer accepts, or that lie outside the query's axes and knobs, are left out. */
kz_status kz_read_past(const kz_sweep_sink *from, const kz_registry *registry,
                       const kz_query *query, const kz_op_plan *op, kz_past *past);

#endif

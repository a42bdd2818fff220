/* Where a timed trial's time and energy go. Both are measured after the timing, in launches of
 * their own, whose outputs are judged too. */
#ifndef KZOO_BREAKDOWN_H
#define KZOO_BREAKDOWN_H

#include "measure/energy.h"
#include "measure/kernels.h"
#include "verify/trial.h"

typedef struct {
    bool kernels, energy;
} kz_breakdown_order;

/* What is unknown is zero. */
typedef struct {
    kz_kernel_list kernels;
    kz_energy energy;
    char no_kernels[160]; /* the reason, if they were ordered */
} kz_breakdown;

/* Fills in one breakdown for each launch, whose closure is its trial. */
kz_status kz_break_down(kz_job_state *state, kz_breakdown_order order, kz_mode mode,
                        const kz_timed *launches, int count, kz_breakdown *breakdowns);

#endif

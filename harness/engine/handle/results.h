/* From what a worker found to the public result. */
#ifndef KZOO_HANDLE_RESULTS_H
#define KZOO_HANDLE_RESULTS_H

#include "handle/plan.h"

/* `shown_axes` has a bit for each axis that goes into the result's `axes`. */
void kz_describe_result(const kz_plan *plan, const kz_job *job, const kz_trial_result *found,
                        uint32_t shown_axes, kz_result *result);

#endif

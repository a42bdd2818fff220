/* The parent's part of --dump: which results are dumped, and the inputs of launches that left no
 * outputs. A worker writes the rest. */
#ifndef KZOO_DUMPS_H
#define KZOO_DUMPS_H

#include "handle/plan.h"

/* Makes the folder, which may be NULL, so that a bad one is refused at once. */
kz_status kz_prepare_dumps(const char *folder);

/* Has the job dump each variant that fails in it for the first time; and, if this is the op's only
 * case, those that pass. Does nothing without --dump. */
void kz_order_dump(const kz_plan *plan, kz_job *job, bool is_only_case);

/* Takes each result of such a job. */
kz_status kz_finish_dump(kz_plan *plan, const kz_job *job, const kz_trial_result *result);

#endif

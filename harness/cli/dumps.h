/* The parent's part of --dump: which results are dumped, and the inputs of launches that left no
 * outputs. A worker writes the rest. */
#ifndef KZOO_DUMPS_H
#define KZOO_DUMPS_H

#include "cli/options.h"

typedef struct {
    const kz_options *options;
    bool *failed; /* for each variant of the registry; NULL without --dump */
} kz_dumps;

/* Makes the folder, so that a bad one is refused at once. Close them whatever this returns. */
kz_status kz_open_dumps(kz_dumps *dumps, const kz_options *options);
void kz_close_dumps(kz_dumps *dumps);

/* Has the job dump each variant that fails in it for the first time; and, if this is the op's only
 * case, those that pass. Does nothing without --dump. */
void kz_order_dump(const kz_dumps *dumps, kz_job *job, bool is_only_case);

/* Takes each result of such a job. */
kz_status kz_finish_dump(kz_dumps *dumps, const kz_job *job, const kz_trial_result *result);

#endif

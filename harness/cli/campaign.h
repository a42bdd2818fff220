/* What `check`, `bench`, `profile` and `sweep` share: a run on each chosen device, whose results
 * are counted, stored and printed as JSON. */
#ifndef KZOO_CAMPAIGN_H
#define KZOO_CAMPAIGN_H

#include "cli/dumps.h"
#include "cli/outcome.h"
#include "store/record.h"

/* Set the first three fields, and zero the rest. Close it whatever happens. */
typedef struct {
    const kz_options *options;
    kz_purpose purpose;
    bool stores;

    double start;
    kz_database db; /* in memory if it serves --json alone; closed if nothing needs it */
    kz_runner runner;
    kz_sanitizer *sanitizer; /* or NULL */
    kz_dumps dumps;
    int first_device, last_device;
    int64_t run_id;
    int64_t counts[KZ_VERDICTS];
} kz_campaign;

/* Chooses the devices, by the options and the plan for a GPU, and opens the store. */
kz_status kz_open_campaign(kz_campaign *campaign, const kz_case_plan *gpu_plan);
void kz_close_campaign(kz_campaign *campaign);

/* Opens the device, and begins its run. `run` holds what only a sweep knows, or is zeros. */
kz_status kz_begin_device(kz_campaign *campaign, int device, kz_stored_run run);

/* Where the options put the buffers. */
kz_placement kz_chosen_placement(const kz_options *options);

/* Counts and stores a result, and finishes its dump. With --json, prints it too if `shown`. */
kz_status kz_keep_result(kz_campaign *campaign, const kz_job *job, const kz_trial_result *result,
                         bool shown);

/* Prints the counts, and gives the command's status. */
kz_status kz_conclude(const kz_campaign *campaign, kz_status status);

#endif

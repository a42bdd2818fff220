/* Writing runs and results, and reading a result back as JSON. */
#ifndef KZOO_RECORD_H
#define KZOO_RECORD_H

#include "measure/ceilings.h"
#include "run/job.h"
#include "store/database.h"
#include "support/revision.h"

#include <stdio.h>

typedef struct {
    const char *command, *label, *commit_id;
    const kz_device_info *device;
    const char *versions; /* of the device's libraries: JSON members, each after a comma */
    kz_ceilings ceilings;
    const char *sanitizer, *shard; /* or NULL */
    const uint64_t *sweep_seed;    /* likewise */
} kz_stored_run;

kz_status kz_begin_run(const kz_database *db, const kz_stored_run *run, int64_t *id);
kz_status kz_finish_run(const kz_database *db, int64_t id);

/* Records how many of an op's results were counted, but given no row. */
kz_status kz_store_tally(const kz_database *db, int64_t run, const char *op,
                         const int64_t counts[KZ_VERDICTS]);

typedef struct {
    int64_t run;
    const kz_registry *registry;
    const kz_job *job;
    const kz_trial_result *result;
    const char *detail;
    const kz_revision *revision;
    int64_t id; /* set when it is stored */
} kz_stored_result;

/* Commits one result. */
kz_status kz_store_result(const kz_database *db, kz_stored_result *stored);

/* Prints its row of the `results` view as one line of JSON. */
kz_status kz_print_result(const kz_database *db, int64_t id, FILE *out);

/* Gives the cases already stored the defaults of axes that their op has gained since. */
kz_status kz_add_new_axes(const kz_database *db, const kz_registry *registry);

#endif

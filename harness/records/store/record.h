/* Writing runs and results, and reading a result back as JSON. */
#ifndef KZOO_RECORD_H
#define KZOO_RECORD_H

#include "model/results.h"
#include "store/open.h"

#include <stdio.h>

/* A random UUID, of version 4. */
kz_word kz_new_id(void);

/* With milliseconds, so that runs in a row sort in their order. */
kz_word kz_now_in_utc(void);

/* What the command line adds to a run. */
typedef struct {
    const char *shard;          /* or NULL */
    const uint64_t *sweep_seed; /* likewise */
    const char *command, *label;
} kz_run_tags;

kz_status kz_store_run(const kz_database *db, const kz_run *run, const kz_run_tags *tags,
                       int64_t *id);
kz_status kz_finish_run(const kz_database *db, int64_t id);

/* Records how many of an op's results were counted, but given no row. */
kz_status kz_store_tally(const kz_database *db, int64_t run, const char *op,
                         const int64_t counts[KZ_VERDICTS]);

/* Commits one result. */
kz_status kz_store_result(const kz_database *db, int64_t run, const kz_result *result, int64_t *id);

/* A kz_failure_source, whose store is a kz_database. */
kz_status kz_read_failures(void *db, const kz_variant *variant, int most, kz_failure_visitor visit,
                           void *closure);

/* Prints its row of the `results` view as one line of JSON. */
kz_status kz_print_result(const kz_database *db, int64_t id, FILE *out);

/* Gives the cases already stored the defaults of axes that their op has gained since. */
kz_status kz_add_new_axes(const kz_database *db, const kz_registry *registry);

#endif

/* Databases of format 1 hold imported results under names that could merge different benchmarks.
 * A reader stores that former name beside each result, so that importing the file again does not
 * add the result a second time. */
#ifndef KZOO_FORMER_NAMES_H
#define KZOO_FORMER_NAMES_H

#include "store/database.h"

typedef struct {
    const char *op, *variant, *params;
    const char *device, *device_uuid; /* if `device` is NULL, the result's own */
    bool was_pooled;                  /* with another benchmark's times, in one result */
} kz_former_name;

/* Makes the table temp.former in a scratch database. */
kz_status kz_prepare_former_names(const kz_database *scratch);

/* Records the former name of a result there, and the id that its run had. */
kz_status kz_store_former_name(const kz_database *scratch, int64_t result, const char *run_id,
                               const kz_former_name *name);

/* Removes from the source the results that `into` holds under their former names, and counts them.
 */
kz_status kz_drop_formerly_named(const kz_database *into, const kz_database *source,
                                 int64_t *count);

#endif

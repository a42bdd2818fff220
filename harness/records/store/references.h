/* The rows that go with a result: its case, its commit and its samples. */
#ifndef KZOO_STORE_REFERENCES_H
#define KZOO_STORE_REFERENCES_H

#include "store/database.h"

/* The id of a case, which is added if it is new. */
kz_status kz_store_point(const kz_database *db, const char *op, const char *params, int64_t *id);

/* `times_us` is a JSON array, or NULL if there are no samples. */
kz_status kz_store_samples(const kz_database *db, int64_t result, const char *times_us);

/* The columns of `revision`, which the view `results` has under the same names. */
#define KZ_REVISION_COLUMNS "commit_id, repository, committed_at, commit_subject, commit_depth"
enum { KZ_REVISION_FIELDS = 5 };

/* To follow `FROM result`. */
#define KZ_JOIN_REVISION " LEFT JOIN revision ON revision.id = result.revision"

/* Finds or adds the row with these fields, which are in the order of the columns. `reference` is
 * the field `revision` of a result, and is null if there is no commit_id. */
kz_status kz_store_revision(const kz_database *db, const kz_field fields[KZ_REVISION_FIELDS],
                            kz_field *reference);

#endif

/* The table of commits that results point to. */
#ifndef KZOO_STORE_REVISIONS_H
#define KZOO_STORE_REVISIONS_H

#include "store/database.h"

/* Its columns, which the view `results` has under the same names. */
#define KZ_REVISION_COLUMNS "commit_id, repository, committed_at, commit_subject, commit_depth"
enum { KZ_REVISION_FIELDS = 5 };

/* To follow `FROM result`. */
#define KZ_JOIN_REVISION " LEFT JOIN revision ON revision.id = result.revision"

/* Finds or adds the row with these fields, which are in the order of the columns. `reference` is
 * the field `revision` of a result, and is null if there is no commit_id. */
kz_status kz_store_revision(const kz_database *db, const kz_field fields[KZ_REVISION_FIELDS],
                            kz_field *reference);

#endif

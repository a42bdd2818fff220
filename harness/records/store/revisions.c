#include "store/revisions.h"

#define VALUES "(?1, ?2, ?3, ?4, ?5)"

kz_status kz_store_revision(const kz_database *db, const kz_field fields[KZ_REVISION_FIELDS],
                            kz_field *reference) {
    *reference = kz_integer_field("revision", fields[0].present, 0);
    if (!reference->present)
        return KZ_OK;
    KZ_TRY(kz_query_often(db, "SELECT id FROM revision WHERE (" KZ_REVISION_COLUMNS ") IS " VALUES,
                          fields, KZ_REVISION_FIELDS, kz_keep_integer, &reference->integer));
    if (reference->integer)
        return KZ_OK;
    KZ_TRY(kz_query_often(db, "INSERT INTO revision (" KZ_REVISION_COLUMNS ") VALUES " VALUES,
                          fields, KZ_REVISION_FIELDS, NULL, NULL));
    reference->integer = sqlite3_last_insert_rowid(db->sql);
    return KZ_OK;
}

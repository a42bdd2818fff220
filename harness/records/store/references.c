#include "store/references.h"

kz_status kz_store_point(const kz_database *db, const char *op, const char *params, int64_t *id) {
    const kz_field fields[] = {{"op", true, SQLITE_TEXT, .text = op},
                               kz_text_field("params", params)};
    *id = 0;
    KZ_TRY(
        kz_query_integer(db, "SELECT id FROM point WHERE op = ?1 AND params = ?2", fields, 2, id));
    return *id ? KZ_OK : kz_insert(db, "point", fields, 2, id);
}

kz_status kz_store_samples(const kz_database *db, int64_t result, const char *times_us) {
    const kz_field fields[] = {kz_integer_field("result", true, result),
                               kz_text_field("times_us", times_us)};
    return times_us ? kz_insert(db, "series", fields, 2, NULL) : KZ_OK;
}

#define VALUES "(?1, ?2, ?3, ?4, ?5)"

kz_status kz_store_revision(const kz_database *db, const kz_field fields[KZ_REVISION_FIELDS],
                            kz_field *reference) {
    *reference = kz_integer_field("revision", fields[0].present, 0);
    if (!reference->present)
        return KZ_OK;
    KZ_TRY(kz_query_integer(db,
                            "SELECT id FROM revision WHERE (" KZ_REVISION_COLUMNS ") IS " VALUES,
                            fields, KZ_REVISION_FIELDS, &reference->integer));
    if (reference->integer)
        return KZ_OK;
    KZ_TRY(kz_query_rows(db, "INSERT INTO revision (" KZ_REVISION_COLUMNS ") VALUES " VALUES,
                         fields, KZ_REVISION_FIELDS, NULL, NULL));
    reference->integer = sqlite3_last_insert_rowid(db->sql);
    return KZ_OK;
}

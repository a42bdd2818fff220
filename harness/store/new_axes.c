/* An axis added later reads as its default in older rows, so that a case keeps one history. */
#include "store/record.h"

typedef struct {
    const kz_database *db;
    const kz_registry *registry;
    kz_member added;
    kz_member members[KZ_MAX_AXES + 1];
    int count;
} rewrite;

/* SQLite would spell a real its own way, and equal cases must have equal text. */
static kz_status keep_member(void *closure, sqlite3_stmt *row) {
    static const kz_axis real = {.kind = KZ_REAL};
    rewrite *r = closure;
    if (r->count == KZ_COUNT(r->members))
        return kz_fail(KZ_BAD_INPUT, "%s holds a case with too many axes", r->db->path);
    r->members[r->count++] = (kz_member){kz_format("%s", kz_column_text(row, 0)),
                                         sqlite3_column_type(row, 1) == SQLITE_FLOAT
                                             ? kz_value_json(&real, sqlite3_column_double(row, 1))
                                             : kz_format("%s", kz_column_text(row, 2))};
    return KZ_OK;
}

static kz_status rewrite_point(void *closure, sqlite3_stmt *row) {
    rewrite *r = closure;
    r->members[0] = r->added;
    r->count = 1;
    kz_field old = kz_text_field("", kz_column_text(row, 1));
    KZ_TRY(kz_query_rows(r->db, "SELECT key, value, json_quote(value) FROM json_each(?1)", &old, 1,
                         keep_member, r));
    char params[2 * KZ_CASE_TEXT_SIZE];
    kz_object_json(r->members, r->count, params, sizeof params);
    const kz_field fields[] = {kz_text_field("", params),
                               kz_integer_field("", true, sqlite3_column_int64(row, 0))};
    return kz_query_rows(r->db, "UPDATE point SET params = ?1 WHERE id = ?2", fields, 2, NULL,
                         NULL);
}

static kz_status add_axes(const kz_database *db, void *closure) {
    /* A scan of the table, not of the index, which the updates reorder. */
    static const char lacking[] = "SELECT id, params FROM point NOT INDEXED"
                                  " WHERE op = ?1 AND json_type(params, '$.' || ?2) IS NULL";
    rewrite *r = closure;
    for (int o = 0; o < r->registry->op_count; o++) {
        const kz_op *op = r->registry->ops[o];
        kz_case defaults;
        KZ_TRY(kz_default_case(op, 0, &defaults));
        for (int a = 0; a < kz_axis_count(op); a++) {
            const kz_axis *axis = kz_axis_at(op, a);
            const kz_field fields[] = {kz_text_field("", op->name), kz_text_field("", axis->name)};
            r->added =
                (kz_member){kz_format("%s", axis->name), kz_value_json(axis, defaults.values[a])};
            KZ_TRY(kz_query_rows(db, lacking, fields, 2, rewrite_point, r));
        }
    }
    return KZ_OK;
}

kz_status kz_add_new_axes(const kz_database *db, const kz_registry *registry) {
    rewrite r = {db, registry};
    return kz_transact(db, add_axes, &r);
}

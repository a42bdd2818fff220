/* An axis added later reads as its default in older rows, so that a case keeps one history. */
#include "model/axes.h"
#include "store/members.h"
#include "store/record.h"

#include <string.h>

static kz_status add_defaults(const kz_op *op, kz_members *members) {
    kz_case defaults;
    KZ_TRY(kz_default_case(op, 0, &defaults));
    for (int a = 0; a < kz_axis_count(op); a++) {
        const kz_axis *axis = kz_axis_at(op, a);
        bool is_word = kz_value_json(axis, defaults.values[a]).text[0] == '"';
        if (!kz_find_member(members, axis->name))
            KZ_TRY(kz_add_member(members, is_word ? KZ_JSON_TEXT : KZ_JSON_NUMBER, axis->name,
                                 kz_value_text(axis, defaults.values[a]).text));
    }
    return KZ_OK;
}

kz_status kz_complete_params(const kz_registry *registry, const char *op, const char *params,
                             char **completed) {
    kz_members members = {0};
    *completed = NULL;
    kz_status status = kz_read_members(params, &members);
    int given = members.count;
    const kz_op *known = kz_find_op(registry, op);
    if (status == KZ_OK && known)
        status = add_defaults(known, &members);
    if (status == KZ_OK && members.count > given)
        status = kz_sorted_object(&members, completed);
    kz_free_members(&members);
    return status == KZ_UNSUPPORTED ? KZ_OK : status;
}

typedef struct {
    const kz_database *db;
    const kz_registry *registry;
} rewrite;

static kz_status rewrite_point(void *closure, sqlite3_stmt *row) {
    const rewrite *r = closure;
    char *params;
    KZ_TRY(
        kz_complete_params(r->registry, kz_column_text(row, 1), kz_column_text(row, 2), &params));
    const kz_field fields[] = {kz_text_field("", params), kz_column_field(row, 0)};
    kz_status status = params ? kz_query_rows(r->db, "UPDATE point SET params = ?1 WHERE id = ?2",
                                              fields, 2, NULL, NULL)
                              : KZ_OK;
    sqlite3_free(params);
    return status;
}

static kz_status add_axes(const kz_database *db, void *closure) {
    /* A scan of the table, not of the index, which the updates reorder. */
    static const char lacking[] = "SELECT id, op, params FROM point NOT INDEXED"
                                  " WHERE op = ?1 AND json_type(params, '$.' || ?2) IS NULL";
    const rewrite *r = closure;
    for (int o = 0; o < r->registry->op_count; o++) {
        const kz_op *op = r->registry->ops[o];
        for (int a = 0; a < kz_axis_count(op); a++) {
            const kz_field fields[] = {kz_text_field("", op->name),
                                       kz_text_field("", kz_axis_at(op, a)->name)};
            KZ_TRY(kz_query_rows(db, lacking, fields, 2, rewrite_point, closure));
        }
    }
    return KZ_OK;
}

kz_status kz_add_new_axes(const kz_database *db, const kz_registry *registry) {
    rewrite r = {db, registry};
    return kz_transact(db, add_axes, &r);
}

/* Reading stored failures back, for a sweep to try again. */
#include "store/record.h"

#include "store/database.h"

typedef struct {
    kz_member *members;
    int count, most;
} member_list;

static kz_status take_member(void *closure, sqlite3_stmt *row) {
    member_list *list = closure;
    if (list->count == list->most)
        return KZ_UNSUPPORTED;
    list->members[list->count++] =
        (kz_member){kz_format("%s", kz_column_text(row, 0)),
                    sqlite3_column_type(row, 1) == SQLITE_FLOAT
                        ? kz_format("%.17g", sqlite3_column_double(row, 1))
                        : kz_format("%s", kz_column_text(row, 1))};
    return KZ_OK;
}

static kz_status read_members(const kz_database *db, const char *json, member_list *list) {
    kz_field field = kz_text_field("", json);
    return kz_query_rows(db, "SELECT key, value FROM json_each(?1) WHERE json_valid(?1)", &field, 1,
                         take_member, list);
}

typedef struct {
    const kz_database *db;
    kz_failure_visitor visit;
    void *closure;
} reader;

/* One with more axes or knobs than any op has is another tool's, and is passed over. */
static kz_status take_failure(void *closure, sqlite3_stmt *row) {
    const reader *r = closure;
    kz_stored_failure failure = {.seed = (uint64_t)sqlite3_column_int64(row, 2),
                                 .detail = kz_column_text(row, 3)};
    member_list axes = {failure.axes, 0, KZ_MAX_AXES}, knobs = {failure.knobs, 0, KZ_MAX_KNOBS};
    kz_status status = read_members(r->db, kz_column_text(row, 0), &axes);
    if (status == KZ_OK)
        status = read_members(r->db, kz_column_text(row, 1), &knobs);
    if (status != KZ_OK)
        return status == KZ_UNSUPPORTED ? KZ_OK : status;
    failure.axis_count = axes.count;
    failure.knob_count = knobs.count;
    return r->visit(r->closure, &failure);
}

/* The detail is that of the row with the highest rank. */
static const char failures_sql[] =
    "SELECT params, knobs, seed, detail, max((detail LIKE 'shrunk: %') || started_at) AS rank "
    "FROM result INDEXED BY failure_by_run "
    "JOIN run ON run.id = result.run JOIN point ON point.id = result.point "
    "WHERE status IN ('fail', 'crash', 'timeout') AND op = ?1 AND variant = ?2 "
    "AND seed BETWEEN 0 AND (1 << 53) - 1 "
    "GROUP BY params, knobs, seed ORDER BY rank DESC, params, knobs, seed LIMIT ?3";

kz_status kz_read_failures(void *db, const kz_variant *variant, int most, kz_failure_visitor visit,
                           void *closure) {
    const kz_field fields[] = {kz_text_field("", variant->op), kz_text_field("", variant->name),
                               kz_integer_field("", true, most)};
    return kz_query_rows(db, failures_sql, fields, KZ_COUNT(fields), take_failure,
                         &(reader){db, visit, closure});
}

/* Reading stored failures back, for a sweep to try again. */
#include "store/record.h"

#include "store/members.h"

typedef struct {
    kz_failure_visitor visit;
    void *closure;
} reader;

/* One whose axes or knobs cannot be read is another tool's, and is passed over. */
static kz_status take_failure(void *closure, sqlite3_stmt *row) {
    const reader *r = closure;
    kz_stored_failure failure = {.seed = (uint64_t)sqlite3_column_int64(row, 2),
                                 .detail = kz_column_text(row, 3)};
    kz_status status = kz_read_members(kz_column_text(row, 0), &failure.axes);
    if (status == KZ_OK)
        status = kz_read_members(kz_column_text(row, 1), &failure.knobs);
    if (status == KZ_OK)
        status = r->visit(r->closure, &failure);
    else if (status != KZ_ENVIRONMENT)
        status = KZ_OK;
    kz_free_members(&failure.axes);
    kz_free_members(&failure.knobs);
    return status;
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
                         &(reader){visit, closure});
}

#include "exchange/former_names.h"

#include "exchange/known_results.h"

#include <stdlib.h>

kz_status kz_prepare_former_names(const kz_database *scratch) {
    return kz_execute(scratch, "CREATE TEMP TABLE former (uuid, result, op, variant, params,"
                               " was_pooled, PRIMARY KEY (uuid, result)) WITHOUT ROWID");
}

kz_status kz_store_former_name(const kz_database *scratch, int64_t result, const char *run_id,
                               const kz_former_name *name) {
    const kz_field fields[] = {kz_integer_field("result", true, result),
                               kz_text_field("uuid", run_id),
                               kz_text_field("op", name->op),
                               kz_text_field("variant", name->variant),
                               kz_text_field("params", name->params),
                               kz_integer_field("was_pooled", true, name->was_pooled ? 1 : 0)};
    return kz_insert(scratch, "temp.former", fields, KZ_COUNT(fields), NULL);
}

static const char formerly_named[] =
    "SELECT id, " KZ_RESULT_KEY ", params, op, variant, uuid, was_pooled"
    " FROM (SELECT id, op, former.variant, params, uuid, was_pooled, '{}' AS knobs, seed, mode,"
    "  status, median_us FROM former JOIN result ON result.id = former.result WHERE uuid = ?1)";
enum { ID, KEY, PARAMS, OP, VARIANT, UUID, WAS_POOLED };

/* The readers now add their format's name to `command`, so this finds none of their results. */
#define OF_FORMER_RUN " WHERE run = (SELECT id FROM run WHERE uuid = ?1 AND command = 'import')"
static const char known[] = KZ_SELECT_KNOWN OF_FORMER_RUN;
static const char pooled[] =
    KZ_SELECT_KNOWN OF_FORMER_RUN " AND op = ?2 AND variant = ?3 AND params = ?4";

typedef struct {
    const kz_database *into, *source;
    kz_known_results known;
    int64_t count;
} search;

static kz_status drop_if_known(void *closure, sqlite3_stmt *row) {
    search *s = closure;
    const kz_field name[] = {kz_column_field(row, UUID), kz_column_field(row, OP),
                             kz_column_field(row, VARIANT), kz_column_field(row, PARAMS)};
    int64_t pool = 0;
    if (sqlite3_column_int(row, WAS_POOLED))
        KZ_TRY(kz_query_integer(s->into, pooled, name, KZ_COUNT(name), &pool));
    if (!pool &&
        !kz_take_known_result(&s->known, kz_column_text(row, KEY), kz_column_text(row, PARAMS)))
        return KZ_OK;
    kz_field id = kz_column_field(row, ID);
    s->count++;
    return kz_query_rows(s->source, "DELETE FROM result WHERE id = ?1", &id, 1, NULL, NULL);
}

static kz_status search_run(void *closure, sqlite3_stmt *row) {
    search *s = closure;
    kz_field uuid = kz_column_field(row, 0);
    KZ_TRY(kz_read_known_results(s->into, known, &uuid, 1, &s->known));
    return s->known.count ? kz_query_rows(s->source, formerly_named, &uuid, 1, drop_if_known, s)
                          : KZ_OK;
}

kz_status kz_drop_formerly_named(const kz_database *into, const kz_database *source,
                                 int64_t *count) {
    int64_t has_names = false;
    KZ_TRY(kz_query_integer(source, "SELECT 1 FROM sqlite_temp_master WHERE name = 'former'", NULL,
                            0, &has_names));
    search s = {into, source, {.by_params = true}};
    kz_status status = has_names ? kz_query_rows(source, "SELECT DISTINCT uuid FROM temp.former",
                                                 NULL, 0, search_run, &s)
                                 : KZ_OK;
    free(s.known.items);
    *count = s.count;
    if (status != KZ_OK || s.count == 0)
        return status;
    return kz_execute(source, "DELETE FROM run WHERE id NOT IN (SELECT run FROM result)");
}

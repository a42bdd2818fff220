/* Runs are matched by their ids, and results by what they say, so a run may arrive in parts.
 * Every column of the source is copied, by its name. */
#include "exchange/merge.h"

#include "exchange/former_names.h"
#include "exchange/known_results.h"
#include "store/members.h"
#include "store/references.h"
#include "store/winners.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_COLUMNS = 128 };

typedef struct {
    const kz_database *into, *source;
    const kz_registry *registry;
    kz_merged *merged;
    kz_status own_fault; /* a failure of `into`, as opposed to one of the source */
    sqlite3_stmt *source_run;
    int64_t run; /* its id in `into`, or 0 while it is not there */
    bool was_unfinished;
    int64_t tally_length; /* of its `unstored`, which only grows */
    kz_known_results known;
} merger;

/* The columns that come before the table's own in each query of the source. */
enum {
    RUN_ID,
    RUN_IMPORTED,
    RUN_FINISHED,
    RUN_TALLY,
    RUN_UUID,
    RUN_OWN = RUN_UUID + 1 + KZ_RUN_IDENTITY_COUNT
};
enum {
    RESULT_ID,
    RESULT_KEY,
    RESULT_OP,
    RESULT_PARAMS,
    ACCEPTED_AT,
    ACCEPTED_BECAUSE,
    RESULT_REVISION
};
enum { RESULT_OWN = RESULT_REVISION + KZ_REVISION_FIELDS };

static const char source_runs[] =
    "SELECT id, " KZ_IS_IMPORTED
    ", finished_at IS NOT NULL, length(unstored), uuid, " KZ_RUN_IDENTITY ", *"
    " FROM run ORDER BY id";
static const char source_results[] =
    "SELECT result.id, " KZ_RESULT_KEY ", op, params, accepted_at, accepted_because,"
    " " KZ_REVISION_COLUMNS ", result.*"
    " FROM result JOIN point ON point.id = result.point" KZ_JOIN_REVISION
    " WHERE run = ?1 ORDER BY result.id";

/* The uuid is ?1, and the commit ?7. Rows of CSV come back as one run for each of their commits,
 * so a measured run's copy may have the commit of any of its results. */
#define SAME_BUT_FOR_COMMIT "(" KZ_RUN_IDENTITY ") IS (?2, ?3, ?4, ?5, ?6, commit_id, ?8, ?9)"
#define COMMITS_OF(RUN)                                                                            \
    "(SELECT revision.commit_id FROM result" KZ_JOIN_REVISION " WHERE result.run = " RUN ")"
#define IS_ORIGINAL SAME_BUT_FOR_COMMIT " AND (commit_id IS ?7 OR ?7 IN " COMMITS_OF("run.id") ")"
#define IS_COPY                                                                                    \
    KZ_IS_IMPORTED " AND " SAME_BUT_FOR_COMMIT                                                     \
                   " AND (commit_id IS ?7 OR commit_id IN " COMMITS_OF(                            \
                       "(SELECT id FROM run WHERE uuid = ?1)") ")"

static kz_status wrote(merger *m, kz_status status) {
    int code = sqlite3_errcode(m->into->sql);
    if (status != KZ_OK && (code == SQLITE_CONSTRAINT || code == SQLITE_ERROR))
        return kz_fail(KZ_BAD_INPUT, "%s does not fit %s", m->source->path, kz_message());
    return m->own_fault = status;
}

static kz_status change(merger *m, const char *sql, const kz_field *fields, int count) {
    return wrote(m, kz_query_rows(m->into, sql, fields, count, NULL, NULL));
}

/* The table's own columns, but for its id. */
static kz_status own_fields(const merger *m, sqlite3_stmt *row, int first, kz_field *fields,
                            int *count) {
    *count = 0;
    for (int i = first; i < sqlite3_column_count(row); i++) {
        kz_field field = kz_column_field(row, i);
        /* The name goes into SQL. */
        if (*count == MAX_COLUMNS ||
            field.name[strspn(field.name, "abcdefghijklmnopqrstuvwxyz0123456789_")])
            return kz_fail(KZ_BAD_INPUT, "%s has a column that kzoo does not know: '%.60s'",
                           m->source->path, field.name);
        if (strcmp(field.name, "id") != 0)
            fields[(*count)++] = field;
    }
    return KZ_OK;
}

static kz_status insert_run(merger *m) {
    kz_field fields[MAX_COLUMNS];
    int count;
    KZ_TRY(own_fields(m, m->source_run, RUN_OWN, fields, &count));
    m->merged->runs++;
    return wrote(m, kz_insert(m->into, "run", fields, count, &m->run));
}

static kz_status update_run(merger *m) {
    kz_field fields[MAX_COLUMNS];
    int count;
    KZ_TRY(own_fields(m, m->source_run, RUN_OWN, fields, &count));
    for (int i = 0; i < count; i++) {
        char sql[256] = "";
        const kz_field pair[] = {fields[i], kz_integer_field("", true, m->run)};
        kz_append(sql, sizeof sql, "UPDATE run SET %s = ?1 WHERE id = ?2", fields[i].name);
        KZ_TRY(wrote(m, kz_query_rows(m->into, sql, pair, 2, NULL, NULL)));
    }
    return KZ_OK;
}

typedef struct {
    merger *m;
    int64_t result;
} samples_copy;

static kz_status insert_samples(void *closure, sqlite3_stmt *row) {
    const samples_copy *copy = closure;
    kz_field fields[MAX_COLUMNS];
    int count;
    KZ_TRY(own_fields(copy->m, row, 0, fields, &count));
    for (int i = 0; i < count; i++)
        if (strcmp(fields[i].name, "result") == 0)
            fields[i] = kz_integer_field("result", true, copy->result);
    return wrote(copy->m, kz_insert(copy->m->into, "series", fields, count, NULL));
}

static kz_status copy_samples(merger *m, sqlite3_stmt *row, int64_t result) {
    kz_field from = kz_column_field(row, RESULT_ID);
    return kz_query_rows(m->source, "SELECT * FROM series WHERE result = ?1", &from, 1,
                         insert_samples, &(samples_copy){m, result});
}

static kz_status copy_revision(merger *m, sqlite3_stmt *row, kz_field *reference) {
    kz_field fields[KZ_REVISION_FIELDS];
    for (int i = 0; i < KZ_REVISION_FIELDS; i++)
        fields[i] = kz_column_field(row, RESULT_REVISION + i);
    if (reference->present && !fields[0].present)
        return kz_fail(KZ_BAD_INPUT, "%s is damaged: a result lacks its commit", m->source->path);
    return wrote(m, kz_store_revision(m->into, fields, reference));
}

static kz_status insert_result(merger *m, sqlite3_stmt *row, const char *params) {
    kz_field fields[MAX_COLUMNS];
    int count;
    int64_t point = 0, id;
    if (!m->run)
        KZ_TRY(insert_run(m));
    KZ_TRY(wrote(m, kz_store_point(m->into, kz_column_text(row, RESULT_OP), params, &point)));
    KZ_TRY(own_fields(m, row, RESULT_OWN, fields, &count));
    for (int i = 0; i < count; i++)
        if (strcmp(fields[i].name, "run") == 0)
            fields[i] = kz_integer_field("run", true, m->run);
        else if (strcmp(fields[i].name, "point") == 0)
            fields[i] = kz_integer_field("point", true, point);
        else if (strcmp(fields[i].name, "revision") == 0)
            KZ_TRY(copy_revision(m, row, &fields[i]));
    KZ_TRY(wrote(m, kz_insert(m->into, "result", fields, count, &id)));
    m->merged->results++;
    return copy_samples(m, row, id);
}

/* The later acceptance wins, so that the order of merges does not matter. */
static kz_status update_result(merger *m, sqlite3_stmt *row, const kz_known_result *known) {
    const kz_field fields[] = {kz_column_field(row, ACCEPTED_AT),
                               kz_column_field(row, ACCEPTED_BECAUSE),
                               kz_integer_field("", true, known->id)};
    if (fields[0].present) {
        KZ_TRY(change(m,
                      "UPDATE result SET accepted_at = ?1, accepted_because = ?2"
                      " WHERE id = ?3 AND ?1 > coalesce(accepted_at, '')",
                      fields, 3));
        m->merged->accepted += sqlite3_changes(m->into->sql);
    }
    m->merged->known++;
    return known->has_samples ? KZ_OK : copy_samples(m, row, known->id);
}

static kz_status complete_params(const merger *m, const char *op, const char *params,
                                 char **completed) {
    if (kz_complete_params(m->registry, op, params, completed) == KZ_OK)
        return KZ_OK;
    return kz_fail(KZ_BAD_INPUT, "%s has a case with bad params: %s", m->source->path,
                   kz_message());
}

static kz_status merge_result(void *closure, sqlite3_stmt *row) {
    merger *m = closure;
    const char *params = kz_column_text(row, RESULT_PARAMS);
    char *completed;
    KZ_TRY(complete_params(m, kz_column_text(row, RESULT_OP), params, &completed));
    params = completed ? completed : params;
    const kz_known_result *known =
        kz_take_known_result(&m->known, kz_column_text(row, RESULT_KEY), params);
    kz_status status = known ? update_result(m, row, known) : insert_result(m, row, params);
    sqlite3_free(completed);
    return status;
}

/* Removes an imported result if the run that it was copied from holds it. */
static kz_status drop_copy(void *closure, sqlite3_stmt *row) {
    merger *m = closure;
    const kz_known_result *known =
        kz_take_known_result(&m->known, kz_column_text(row, 1), kz_column_text(row, 2));
    if (!known)
        return KZ_OK;
    const kz_field ids[] = {kz_column_field(row, 0), kz_integer_field("", true, known->id)};
    KZ_TRY(change(m,
                  "UPDATE result SET (accepted_at, accepted_because) ="
                  " (SELECT accepted_at, accepted_because FROM result WHERE id = ?1)"
                  " WHERE id = ?2 AND accepted_at IS NULL",
                  ids, 2));
    KZ_TRY(change(m, "DELETE FROM series WHERE result = ?1", ids, 1));
    return change(m, "DELETE FROM result WHERE id = ?1", ids, 1);
}

/* A run may have come first as CSV, unverified. The original then takes that copy's place. */
static kz_status drop_copies(void *closure, sqlite3_stmt *imported) {
    merger *m = closure;
    kz_field original = kz_integer_field("", true, m->run), copy = kz_column_field(imported, 0);
    m->known.by_params = true;
    KZ_TRY(
        kz_read_known_results(m->into, KZ_SELECT_KNOWN " WHERE run = ?1", &original, 1, &m->known));
    KZ_TRY(kz_query_rows(m->into, KZ_SELECT_KNOWN " WHERE run = ?1", &copy, 1, drop_copy, m));
    return change(
        m, "DELETE FROM run WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM result WHERE run = ?1)",
        &copy, 1);
}

static kz_status keep_run(void *closure, sqlite3_stmt *row) {
    merger *m = closure;
    m->run = sqlite3_column_int64(row, 0);
    m->was_unfinished = sqlite3_column_int(row, 1);
    m->tally_length = sqlite3_column_int64(row, 2);
    return KZ_OK;
}

/* A measured run only grows at its end, so order tells its results apart where params might not:
 * one copy may have gained an axis that this kzoo does not know. Imported rows come in any order,
 * and may be copies of a run that is here under another id. */
static kz_status read_known(merger *m, bool imported, const kz_field *identity) {
    static const char measured[] =
        KZ_SELECT_KNOWN " WHERE run = (SELECT id FROM run WHERE uuid = ?1)";
    static const char alike[] = KZ_SELECT_KNOWN " WHERE run IN (SELECT id FROM run WHERE uuid = ?1"
                                                " UNION SELECT id FROM run WHERE " IS_ORIGINAL ")";
    m->known.by_params = imported;
    m->run = 0;
    m->was_unfinished = false;
    KZ_TRY(kz_query_rows(
        m->into, "SELECT id, finished_at IS NULL, length(unstored) FROM run WHERE uuid = ?1",
        identity, 1, keep_run, m));
    return kz_read_known_results(m->into, imported ? alike : measured, identity,
                                 imported ? RUN_OWN - RUN_UUID : 1, &m->known);
}

static kz_status merge_run(void *closure, sqlite3_stmt *row) {
    merger *m = closure;
    bool imported = sqlite3_column_int(row, RUN_IMPORTED);
    kz_field identity[RUN_OWN - RUN_UUID], id = kz_column_field(row, RUN_ID);
    for (int i = 0; i < KZ_COUNT(identity); i++)
        identity[i] = kz_column_field(row, RUN_UUID + i);
    m->source_run = row;
    KZ_TRY(wrote(m, read_known(m, imported, identity)));
    kz_merged before = *m->merged;
    KZ_TRY(kz_query_rows(m->source, source_results, &id, 1, merge_result, m));
    bool grew = m->merged->results > before.results;
    if (!m->run && (!imported || m->merged->known == before.known))
        return insert_run(m);
    if (m->was_unfinished && (grew || sqlite3_column_int(row, RUN_FINISHED) ||
                              sqlite3_column_int64(row, RUN_TALLY) > m->tally_length))
        KZ_TRY(update_run(m));
    if (imported || !grew)
        return KZ_OK;
    return wrote(m, kz_query_rows(m->into, "SELECT id FROM run WHERE " IS_COPY, identity,
                                  KZ_COUNT(identity), drop_copies, m));
}

static kz_status merge_winner(void *closure, sqlite3_stmt *row) {
    merger *m = closure;
    kz_field fields[MAX_COLUMNS], uuid = kz_column_field(row, 2);
    int count;
    int64_t point, known = false;
    KZ_TRY(wrote(m, kz_query_integer(m->into, "SELECT 1 FROM winner WHERE winner_id = ?1", &uuid, 1,
                                     &known)));
    if (known)
        return KZ_OK;
    const char *op = kz_column_text(row, 0), *params = kz_column_text(row, 1);
    char *completed;
    KZ_TRY(complete_params(m, op, params, &completed));
    kz_status status = kz_store_point(m->into, op, completed ? completed : params, &point);
    sqlite3_free(completed);
    KZ_TRY(wrote(m, status));
    KZ_TRY(own_fields(m, row, 2, fields, &count));
    for (int i = 0; i < count; i++)
        if (strcmp(fields[i].name, "point") == 0)
            fields[i] = kz_integer_field("point", true, point);
    m->merged->winners++;
    return wrote(m, kz_insert(m->into, "winner", fields, count, NULL));
}

static kz_status merge_runs(merger *m) {
    int64_t results = 0, dropped = 0;
    KZ_TRY(wrote(m, kz_drop_formerly_named(m->into, m->source, &dropped)));
    KZ_TRY(kz_query_rows(m->source, source_runs, NULL, 0, merge_run, m));
    KZ_TRY(kz_query_integer(m->source, "SELECT count(*) FROM result", NULL, 0, &results));
    if (results != m->merged->results + m->merged->known)
        return kz_fail(KZ_BAD_INPUT, "%s is damaged: %" PRId64 " results lack their run or case",
                       m->source->path, results - m->merged->results - m->merged->known);
    m->merged->known += dropped;
    return kz_query_rows(m->source, KZ_EVERY_WINNER, NULL, 0, merge_winner, m);
}

/* The source is read at one moment, whoever is writing to it. */
static kz_status merge_snapshot(const kz_database *into, void *closure) {
    merger *m = closure;
    KZ_TRY(kz_execute(m->source, "BEGIN"));
    kz_status status = merge_runs(m);
    sqlite3_exec(m->source->sql, "ROLLBACK", NULL, NULL, NULL);
    return status == KZ_OK || m->own_fault != KZ_OK ? status : KZ_BAD_INPUT;
}

kz_status kz_merge(const kz_database *into, const kz_database *source, const kz_registry *registry,
                   kz_merged *merged) {
    merger m = {into, source, registry, merged};
    *merged = (kz_merged){0};
    kz_status status = kz_transact(into, merge_snapshot, &m);
    free(m.known.items);
    return status;
}

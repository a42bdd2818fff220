/* The cases that passed when they last ran, and are now skipped or unverified. A skip is no
 * failure, so without this a GPU short of memory, or a lost library, would keep a night green. */
#include "history/night.h"

#include "store/database.h"
#include "store/record.h"

#define NIGHT_SQL "WITH night (start) AS (SELECT ?1) "

/* Cards of one model count as one, since a scheduler may give a job any of them. */
static const char new_skips_sql[] = NIGHT_SQL
    "SELECT max(now.id), run.device, op, now.variant, params, now.detail "
    "FROM night, run CROSS JOIN result AS now ON now.run = run.id JOIN point ON point.id = "
    "now.point "
    "WHERE run.started_at >= start AND (?2 IS NULL OR run.label = ?2) AND "
    "    now.status IN ('skip', 'unverified') AND now.median_us IS NULL "
    "AND 'pass' = (SELECT earlier.status "
    "    FROM result AS earlier CROSS JOIN run AS past ON past.id = earlier.run "
    "    WHERE earlier.point = now.point AND earlier.variant = now.variant "
    "    AND earlier.knobs = now.knobs AND past.started_at < start AND past.label = run.label "
    "    AND past.device = run.device AND past.command IS run.command "
    "    AND past.sanitizer IS run.sanitizer "
    "    ORDER BY past.started_at DESC, earlier.id DESC LIMIT 1) "
    "GROUP BY run.device, op, now.variant, params, now.knobs";

/* A variant whose file is left out has no result at all, not even a skip. Only benchmarks run the
 * same cases every night. */
static const char left_out_sql[] = NIGHT_SQL
    ", tonight AS (SELECT DISTINCT label, device, point, variant "
    "    FROM night, run CROSS JOIN result ON result.run = run.id "
    "    WHERE started_at >= start AND (?2 IS NULL OR label = ?2) AND command = 'bench') "
    "SELECT max(gone.id), device, op, variant, params, 'left out of the benchmark' "
    "FROM night, (SELECT DISTINCT label, device, point FROM tonight) AS now "
    "CROSS JOIN result AS gone INDEXED BY result_by_run JOIN point ON point.id = now.point "
    "WHERE gone.run = (SELECT id FROM run AS past INDEXED BY run_by_start "
    "    WHERE started_at < start AND label = now.label AND device = now.device "
    "    AND command = 'bench' AND EXISTS (SELECT 1 FROM result INDEXED BY result_by_run "
    "        WHERE run = past.id AND point = now.point) "
    "    ORDER BY started_at DESC LIMIT 1) "
    "AND gone.point = now.point AND status = 'pass' "
    "AND (label, device, now.point, variant) NOT IN tonight "
    "GROUP BY device, op, variant, params";

typedef struct {
    const kz_database *db;
    const kz_streams *streams;
    int count;
} listing;

static kz_status write_skip(void *closure, sqlite3_stmt *row) {
    listing *l = closure;
    l->count++;
    if (l->streams->format == KZ_AS_JSON)
        return kz_print_result(l->db, sqlite3_column_int64(row, 0), l->streams->out);
    fprintf(l->streams->out, "%s: %s/%s %s\n    %s\n", kz_column_text(row, 1),
            kz_column_text(row, 2), kz_column_text(row, 3), kz_column_text(row, 4),
            kz_column_text(row, 5));
    return KZ_OK;
}

kz_status kz_find_new_skips(const kz_night *night, const kz_streams *streams) {
    listing l = {&night->db, streams};
    const kz_field fields[] = {kz_text_value(night->start.text), kz_text_value(night->label)};
    KZ_TRY(kz_query_rows(l.db, new_skips_sql, fields, KZ_COUNT(fields), write_skip, &l));
    KZ_TRY(kz_query_rows(l.db, left_out_sql, fields, KZ_COUNT(fields), write_skip, &l));
    fprintf(streams->summary, "%d case%s passed before, and %s now skipped\n", l.count,
            kz_plural(l.count), l.count == 1 ? "is" : "are");
    return l.count > 0 ? KZ_FAILED : KZ_OK;
}

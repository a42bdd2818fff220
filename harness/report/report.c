/* Each plot gets three data blocks, which plots/common.gp describes. */
#include "report/report.h"

#include "cases/case.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

/* SQLite takes the other columns from the row that has the maximum. */
static const char latest_runs[] =
    "SELECT run_id, op, device, max(started_at), mode, commit_id FROM results"
    " WHERE status = 'pass' AND median_us > 0 AND copy_us > 0 AND bytes > 0"
    " AND (?1 IS NULL OR label = ?1) GROUP BY device, op ORDER BY device, op";

/* One op's timed results in one run, with its cases and its series numbered from 1. */
#define TIMED                                                                                      \
    "WITH timed AS (SELECT *, min(result_id) OVER (PARTITION BY params) AS case_order,"            \
    "  min(result_id) OVER (PARTITION BY variant, knobs) AS series_order"                          \
    "  FROM results WHERE run_id = ?1 AND op = ?2 AND median_us > 0 AND bytes > 0),"               \
    " numbered AS (SELECT *, dense_rank() OVER (ORDER BY case_order) AS case_number,"              \
    "  dense_rank() OVER (ORDER BY series_order) AS series FROM timed) "

static const char series_rows[] =
    TIMED "SELECT variant || coalesce((SELECT ' ' || group_concat(key || '=' || value, ' ')"
          "  FROM json_each(knobs)), ''), role FROM numbered GROUP BY series ORDER BY series";

/* A case is named by the axes that vary among the cases, or by all if it is alone. */
static const char point_rows[] =
    TIMED ", varying AS (SELECT key FROM numbered, json_each(params) GROUP BY key"
          "  HAVING count(DISTINCT value) > 1 OR max(case_number) = 1) "
          "SELECT case_number, series, bytes, median_us, ci_low_us, ci_high_us, copy_us,"
          " (SELECT group_concat(key || '=' || value, ' ') FROM"
          "  (SELECT key, value FROM json_each(params) WHERE key IN varying"
          "   ORDER BY axis_position(?2, key), key)) FROM numbered ORDER BY bytes, case_number";

/* For an op that records a `residual_ratio`. Cases that differ in `iters` alone are one problem,
 * and if some problems have several, only those are drawn. A problem is named as a case is. */
static const char residual_rows[] = TIMED
    ", measured AS (SELECT *, json_remove(params, '$.iters') AS problem,"
    "  json_extract(metrics, '$.residual_ratio') AS ratio FROM numbered WHERE ratio > 0),"
    " problems AS (SELECT problem, min(case_order) AS problem_order,"
    "  count(DISTINCT params) > 1 AS swept FROM measured GROUP BY problem),"
    " varying AS (SELECT key FROM problems, json_each(problem) GROUP BY key"
    "  HAVING count(DISTINCT value) > 1 OR count(*) = 1) "
    "SELECT dense_rank() OVER (ORDER BY problem_order), series, median_us, ratio,"
    " CAST(json_extract(params, '$.iters') AS TEXT),"
    " (SELECT group_concat(key || '=' || value, ' ') FROM"
    "  (SELECT key, value FROM json_each(problem) WHERE key IN varying"
    "   ORDER BY axis_position(?2, key), key))"
    " FROM measured JOIN problems USING (problem) WHERE swept = (SELECT max(swept) FROM problems)"
    " ORDER BY problem_order, series, median_us";

/* A plot with no points is left out. */
static const struct {
    const char *name, *script, *points;
} plots[] = {{"ceiling", "ceiling.gp", point_rows},
             {"bandwidth", "bandwidth.gp", point_rows},
             {"residual", "residual.gp", residual_rows}};

/* So that a case's name follows the op's own order of axes, where this build has the op. */
static void axis_position(sqlite3_context *call, int count, sqlite3_value **arguments) {
    const kz_registry *registry = sqlite3_user_data(call);
    const char *op = (const char *)sqlite3_value_text(arguments[0]);
    const char *axis = (const char *)sqlite3_value_text(arguments[1]);
    for (int o = 0; op && axis && o < registry->op_count; o++)
        if (strcmp(registry->ops[o]->name, op) == 0)
            sqlite3_result_int(call, kz_axis_index(registry->ops[o], axis));
}

static kz_status write_row(void *input, sqlite3_stmt *row) {
    for (int column = 0; column < sqlite3_column_count(row); column++) {
        int type = sqlite3_column_type(row, column);
        if (type == SQLITE_INTEGER || type == SQLITE_FLOAT)
            fprintf(input, "%.17g\t", sqlite3_column_double(row, column));
        else
            kz_write_cell(input, kz_column_text(row, column));
    }
    fputc('\n', input);
    return KZ_OK;
}

enum { RUN, OP, DEVICE, STARTED, MODE, COMMIT };

static kz_status query_run(const kz_report *report, sqlite3_stmt *run, const char *query,
                           kz_status (*take)(void *, sqlite3_stmt *), void *closure) {
    const kz_field key[] = {kz_text_field("", kz_column_text(run, RUN)),
                            kz_text_field("", kz_column_text(run, OP))};
    return kz_query_rows(report->db, query, key, 2, take, closure);
}

static kz_status count_row(void *count, sqlite3_stmt *row) {
    ++*(int *)count;
    return KZ_OK;
}

static kz_status write_blocks(const kz_report *report, sqlite3_stmt *run, int plot, FILE *input) {
    const char *commit = kz_column_text(run, COMMIT);
    char title[512] = "", subtitle[512] = "";
    kz_append(title, sizeof title, "%s on %s", kz_column_text(run, OP),
              kz_column_text(run, DEVICE));
    kz_append(subtitle, sizeof subtitle, "%s cache, %.10s, commit %.10s%s",
              kz_column_text(run, MODE), kz_column_text(run, STARTED), commit,
              strstr(commit, "-dirty") ? "-dirty" : "");
    fputs("$run << EOD\n", input);
    kz_write_cell(input, title);
    kz_write_cell(input, subtitle);
    fputs("\nEOD\n$series << EOD\n", input);
    KZ_TRY(query_run(report, run, series_rows, write_row, input));
    fputs("EOD\n$points << EOD\n", input);
    KZ_TRY(query_run(report, run, plots[plot].points, write_row, input));
    fputs("EOD\n", input);
    return KZ_OK;
}

/* Lower-case letters, digits and underscores, with one hyphen for each run of anything else. */
static kz_word file_word(const char *text) {
    kz_word word = {""};
    for (const char *at = text; *at; at++) {
        bool kept = isalnum((unsigned char)*at) || *at == '_';
        bool after_gap = at > text && !isalnum((unsigned char)at[-1]) && at[-1] != '_';
        if (kept)
            kz_append(word.text, sizeof word.text, "%s%c", after_gap && word.text[0] ? "-" : "",
                      tolower((unsigned char)*at));
    }
    return word.text[0] ? word : kz_format("unnamed");
}

static kz_status draw_plot(const kz_report *report, sqlite3_stmt *run, int plot,
                           const char *format) {
    char path[PATH_MAX] = "";
    kz_append(path, sizeof path, "%s/%s.%s.%s.%s", report->folder,
              file_word(kz_column_text(run, DEVICE)).text, file_word(kz_column_text(run, OP)).text,
              plots[plot].name, format);
    FILE *input;
    KZ_TRY(kz_begin_plot(&input));
    kz_status status = write_blocks(report, run, plot, input);
    if (status != KZ_OK) {
        fclose(input);
        return status;
    }
    KZ_TRY(kz_draw(input, plots[plot].script, path));
    report->announce(report->closure, path);
    return KZ_OK;
}

static kz_status make_folders(const char *folder) {
    for (size_t end = 1; end <= strlen(folder); end++) {
        if (folder[end] != '/' && folder[end] != '\0')
            continue;
        char path[PATH_MAX] = "";
        kz_append(path, sizeof path, "%.*s", (int)end, folder);
        if (mkdir(path, 0777) != 0 && errno != EEXIST)
            return kz_fail(KZ_ENVIRONMENT, "cannot make %s: %s", path, strerror(errno));
    }
    return KZ_OK;
}

typedef struct {
    const kz_report *report;
    int drawn;
} drawing;

static kz_status draw_run(void *closure, sqlite3_stmt *run) {
    drawing *d = closure;
    if (d->drawn++ == 0)
        KZ_TRY(make_folders(d->report->folder));
    for (int plot = 0; plot < KZ_COUNT(plots); plot++) {
        int points = 0;
        KZ_TRY(query_run(d->report, run, plots[plot].points, count_row, &points));
        if (points == 0)
            continue;
        KZ_TRY(draw_plot(d->report, run, plot, "svg"));
        if (d->report->png)
            KZ_TRY(draw_plot(d->report, run, plot, "png"));
    }
    return KZ_OK;
}

kz_status kz_draw_report(const kz_report *report) {
    sqlite3_create_function(report->db->sql, "axis_position", 2, SQLITE_UTF8,
                            (void *)report->registry, axis_position, NULL, NULL);
    drawing d = {report, 0};
    kz_field label = kz_text_field("", report->label);
    KZ_TRY(kz_query_rows(report->db, latest_runs, &label, 1, draw_run, &d));
    if (d.drawn == 0)
        return kz_fail(KZ_UNSUPPORTED, "%s holds no times to draw%s", report->db->path,
                       report->label ? " under that label" : "");
    return KZ_OK;
}
